"""Archives that each released format wrote must open, whole, and give the same results."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from support import ROOT, ok, refused, score_column, stored, voice, write_recordings

from spkrec.store.archive import FORMAT_VERSION, KINDS


@pytest.fixture(params=[int(folder.name[1:]) for folder in sorted(ROOT.glob("tests/formats/v*"))], autouse=True)
def released(request):
    shutil.copytree(ROOT / f"tests/formats/v{request.param}", ".", dirs_exist_ok=True)
    return request.param


def test_every_kind_opens(released):
    kinds = set(KINDS) - ({"system", "gallery"} if released == 1 else set())
    assert {ok("info", path).stdout.split()[1] for path in Path().rglob("*.h5")} == kinds


def test_each_stage_gives_what_it_gave():
    ok("accumulate-stats ubm.h5 features new-statistics.h5")
    np.testing.assert_allclose(
        stored("new-statistics.h5", "statistics"), stored("statistics.h5", "statistics"), atol=1e-2
    )
    ok("extract-ivectors tvm.h5 statistics.h5 new-vectors.h5")
    np.testing.assert_allclose(stored("new-vectors.h5", "vectors"), stored("vectors.h5", "vectors"), atol=1e-4)
    ok("score backend.h5 vectors.h5 vectors.h5 trials new-scores")
    np.testing.assert_allclose(score_column("new-scores"), stored("scores.h5", "scores"), atol=1e-6)
    ok("calibrate apply calibration.h5 scores.h5 new-llr")
    np.testing.assert_allclose(score_column("new-llr"), score_column("llr"), atol=1e-6)
    ok("plot-sweep sweep.h5 figures")
    assert Path("figures/figure3.tsv").read_text() == Path("figure3.tsv").read_text()


@pytest.mark.parametrize("released", [2, 3, 4], indirect=True)
def test_a_system_and_its_gallery_give_the_answer_that_they_gave():
    soundfile.write("query.wav", voice(0, 9), 8000)
    (found,), (expected,) = (
        json.loads(ok("identify --json system.h5 gallery.h5 query.wav").stdout),
        json.loads(Path("answer.json").read_text()),
    )
    kept = ("audio", "accept", "name", "llr")  # how much evidence a yes needs may change between releases
    assert [found[name] for name in kept] == pytest.approx([expected[name] for name in kept], abs=0.01)


@pytest.mark.parametrize("released", [2], indirect=True)
def test_one_step_frees_a_gallery_from_its_system():
    write_recordings(Path("audio"), range(10), 4)
    ok("build-system --extractor tvm.h5 audio new.h5")
    refused("identify new.h5 gallery.h5", Path("audio/speaker 0/take 0.wav"), naming=["upgrade-gallery"])
    before = {name: stored("gallery.h5", name) for name in ("names", "vectors", "seconds")}
    ok("upgrade-gallery system.h5 gallery.h5")
    for name, values in before.items():
        np.testing.assert_array_equal(stored("gallery.h5", name), values)
    for name in ("new.h5", "system.h5"):
        ok("identify", name, "gallery.h5", Path("audio/speaker 0/take 0.wav"))


@pytest.mark.parametrize("released", [1], indirect=True)
def test_an_extractor_without_its_front_end_asks_for_features(audio_files):
    shutil.copy(ROOT / "tests/formats/v1/tvm.h5", "old.h5")
    refused("extract-ivectors old.h5 data out.h5", naming=["format 1", "extract-mfcc"])


def test_a_stored_ubm_takes_new_features_of_the_same_front_end(audio_files):
    with h5py.File("features/1.h5") as old:
        settings = json.loads(old.attrs["settings"])
    Path("mfcc.conf").write_text("".join(f"--{name}={value}\n" for name, value in settings.items()))
    ok("extract-mfcc --config mfcc.conf data new.h5")
    with h5py.File("new.h5") as new, h5py.File("features/1.h5") as old:
        assert new.attrs["lineage"] == old.attrs["lineage"]


def test_a_newer_format_is_refused():
    with h5py.File("backend.h5", "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1
    refused("score backend.h5 vectors.h5 vectors.h5 trials out", naming=["backend.h5", "Upgrade spkrec"])
