"""The one clusterer, on simulated speakers."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from support import Voices, ok, refused

import spkrec
from spkrec.arrays import unit_length
from spkrec.speakers import clustering, partitions


def clusters(vectors, **bounds):
    return list(spkrec.cluster(vectors, **bounds).values())


@pytest.mark.parametrize("most", [5000, 400])
def test_clusters_are_the_speakers(most, monkeypatch):
    monkeypatch.setattr(clustering, "MAX_VECTORS", most)
    vectors, speakers = Voices(noise=0.4).draw(50, 16)
    spkrec.save_vectors("v.npz", vectors)
    ok("cluster v.npz utt2spk")
    found = dict(map(str.split, Path("utt2spk").read_text().splitlines()))
    assert adjusted_rand_score(speakers, [found[name] for name in vectors.ids]) > 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("num_speakers", "utterances"), [(1, 60), (2, 15), (4, 13), (60, 1)])
def test_it_can_answer_one_and_four_and_everybody(num_speakers, utterances, seed):
    vectors, speakers = Voices(seed, noise=0.7, dim=192).draw(num_speakers, utterances, 1.5)
    found = clusters(vectors)
    assert len(set(found)) == num_speakers and adjusted_rand_score(speakers, found) > 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("counts", [8 * [2], 8 * [2] + 7 * [1], [3, 1]], ids=["16 of 8", "23 of 15", "4 of 2"])
def test_a_few_clean_voices_are_counted_rightly(counts, seed):
    vectors, speakers = Voices(seed, noise=0.5, dim=192).draw(len(counts), counts, 20)
    assert adjusted_rand_score(speakers, clusters(vectors)) == 1


def test_strangers_with_only_positive_numbers_are_not_one_voice():
    vectors, _ = Voices(dim=192).draw(60, 1)
    assert len(set(clusters(np.abs(vectors.values)))) == 60


@pytest.mark.parametrize("most_vectors", [5000, 100])
@pytest.mark.parametrize(("fewest", "most"), [(1, 1), (1, 3), (6, 6), (9, 20), (30, None)])
def test_the_bounds_hold(fewest, most, most_vectors, monkeypatch):
    monkeypatch.setattr(clustering, "MAX_VECTORS", most_vectors)
    vectors, speakers = Voices(noise=0.4).draw(6, 25)
    found = clusters(vectors, min_speakers=fewest, max_speakers=most)
    assert fewest <= len(set(found)) <= (most or 150)
    assert (fewest, most, most_vectors) != (6, 6, 5000) or adjusted_rand_score(speakers, found) == 1


def test_bounds_that_cannot_hold_are_refused():
    spkrec.save_vectors("v.npz", Voices().draw(2, 3)[0])
    refused("cluster --min-speakers 3 --max-speakers 2 v.npz out", naming=["--min-speakers"])
    refused("cluster --min-speakers 7 --max-speakers 9 v.npz out", naming=["6 vectors"])
    assert "found 2 speakers" in ok("cluster --min-speakers 2 --max-speakers 2 v.npz out").stderr


def test_the_silhouette_is_scikit_learns():
    from sklearn.metrics import silhouette_score

    vectors, speakers = Voices().draw(7, 5)
    points = unit_length(vectors.values)
    expected = silhouette_score(points, speakers, metric="cosine")
    assert partitions.Fit.of(points, speakers).silhouette == pytest.approx(expected, abs=1e-5)
