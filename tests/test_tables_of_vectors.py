"""Vectors in CSV, with the other columns and rows that people keep beside them."""

from pathlib import Path

import numpy as np
import pytest
from support import refused

import spkrec

VALUES = np.random.default_rng(0).normal(size=(8, 3)).round(3)


def load(header, row, last=""):
    lines = [row.format(k=k, seconds=k + 1.5, v=",".join(map(str, values))) for k, values in enumerate(VALUES)]
    Path("v.csv").write_text("\n".join([header, *lines, last]))
    return spkrec.load_vectors("v.csv")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "u{k},{v}"),
        ("id,x,y,z", "u{k},{v}"),
        ("```csv\nid,age,v1,v2,v3\n-,years,-,-,-", "u{k},4{k},{v}"),
        ("v1,v2,v3", "u{k},{v}"),
        ("id,speaker,x,y,z", "u{k},{k},{v}"),
        (",utt_id,spk_id,0,1,2", "{k},u{k},10{k},{v}"),
        ("My vectors\nid,emb_0,emb_1,emb_2,age,snr1", "u{k},{v},4{k},7"),
        ("speaker,file,text,d1,d2,d3", 'anna,u{k},"two\nlines",{v}'),
    ],
)
def test_only_the_vector_is_taken(header, row):
    vectors = load(header, row)
    np.testing.assert_array_equal(vectors.values, VALUES)
    assert vectors.ids == [f"u{k}" for k in range(8)] and vectors.durations is None


@pytest.mark.parametrize("name", ["duration", "duration_secs", "Seconds", "Duration (s)"])
def test_a_duration_is_kept_as_one(name):
    vectors = load(f"id,{name},v0,v1,v2", "u{k},{seconds},{v}")
    np.testing.assert_array_equal(vectors.values, VALUES)
    np.testing.assert_array_equal(vectors.durations, np.arange(8) + 1.5)


@pytest.mark.parametrize(("name", "summary"), [("Total", np.sum), ("Summe", np.sum), ("Average", np.mean)])
def test_a_row_that_sums_up_is_no_vector(name, summary):
    assert len(load("id,v0,v1,v2", "u{k},{v}", ",".join([name, *map(str, summary(VALUES, axis=0).round(4))]))) == 8


def test_what_is_ambiguous_is_refused():
    Path("total.csv").write_text("a,1.5,2\nb,3,4\nTotal,9,9\n")
    refused("info total.csv", naming=["line 3", "Total"])
    Path("two.csv").write_text("id,a1,a2,a3,b1,b2\nu,1.5,2,3,4,5\n")
    refused("info two.csv", naming=["a1", "b1"])


def test_a_subset_holds_only_its_own_rows(simulated_system):
    vectors = spkrec.Vectors(["a", "b"], np.random.default_rng(0).normal(size=(2, 48)), left_out={"c": "silence"})
    assert simulated_system.compare(vectors.subset([0]), vectors.subset([1])).llr is not None
