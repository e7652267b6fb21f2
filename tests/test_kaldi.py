"""Vector formats, and agreement with files that Kaldi wrote and with its programs."""

from pathlib import Path

import numpy as np
import pytest
from support import needs_kaldi, ok, score_column, shell, stored

from spkrec.io.vectors import read_vectors


@pytest.fixture
def reference(real_data):
    for path in (real_data / "kaldi/reference").iterdir():
        Path(path.name).symlink_to(path)
    ok("import-kaldi --mean mean.vec --transform transform.mat plda model.h5")


@pytest.mark.parametrize("suffix", ["h5", "ark", "scp", "txt", "npz"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_formats_round_trip(suffix, dtype):
    ids, vectors = ["007", "a/b.wav", "说话人"], np.random.default_rng(0).standard_normal((3, 5)).astype(dtype)
    np.savez("in.npz", ids=ids, vectors=vectors)
    ok("copy in.npz", path := Path(f"with space/out.{suffix}"))
    found = read_vectors(path)
    assert found.ids == ids
    np.testing.assert_array_equal(found.values.astype(dtype), vectors)


@pytest.mark.parametrize(("name", "dataset"), [("feats", "features"), ("stats", "statistics"), ("ivectors", "vectors")])
def test_subsets_merge_back(name, dataset, audio_files):
    lines = Path("data/utt2spk").read_text().splitlines(keepends=True)
    for part, chosen in {"a": lines[:7], "b": lines[7:]}.items():
        Path(part).write_text("".join(chosen))
        ok(f"copy --subset {part} {name}.h5 {part}.h5")
    ok("copy a.h5 b.h5 merged.h5")
    assert len(stored("a.h5", "ids")) == 7
    for part in (dataset, "ids", "offsets"):
        np.testing.assert_array_equal(stored("merged.h5", part), stored(f"{name}.h5", part))


def test_kaldis_archives_are_read(reference):
    whole, indexed, text = (read_vectors(Path(name)) for name in ("test.ark", "test.scp", "test20.txt.ark"))
    assert whole.values.shape == (640, 100) and whole.ids == indexed.ids and whole.ids[:20] == text.ids
    np.testing.assert_array_equal(indexed.values, whole.values)
    np.testing.assert_allclose(text.values, whole.values[:20], rtol=1e-5)


@pytest.mark.parametrize(
    ("plda", "options", "trials", "expected"),
    [
        ("plda", "", "trials", "scores.plda"),
        ("plda.txt", "", "trials", "scores.plda"),
        ("plda_adapted", "", "trials", "scores.plda_adapted"),
        ("plda", "--enroll-map enroll.spk2utt", "trials.multi", "scores.multi"),
    ],
)
def test_imported_models_give_kaldis_scores(plda, options, trials, expected, reference):
    ok("import-kaldi --mean mean.vec --transform transform.mat", plda, "model.h5")
    ok("score", options, "model.h5 enroll.scp test.ark", trials, "out")
    np.testing.assert_allclose(score_column("out"), score_column(expected), atol=1e-3)


def test_kaldis_adaptation(reference):
    ok("adapt-plda --method kaldi model.h5 ind.ark adapted.h5")
    ok("score adapted.h5 enroll.ark test.ark trials out")
    np.testing.assert_allclose(score_column("out"), score_column("scores.plda_adapted"), atol=1e-3)


@pytest.mark.parametrize(
    "command",
    [
        "train-plda ood.ark ood.utt2spk",
        "train-plda --model full --lda-dim 40 --no-length-norm ood.ark ood.utt2spk",
        "train-plda --model cosine --lda --wccn ood.ark ood.utt2spk",
        "adapt-plda --utt2spk ind.utt2spk model.h5 ind.ark",
    ],
)
def test_kaldi_reproduces_exported_models(command, reference):
    needs_kaldi()
    ok(command, "ours.h5")
    ok("score ours.h5 enroll.ark test.ark trials ours")
    shell("bash", "-ec", ok("export-kaldi ours.h5", Path("it's $here")).stdout)
    np.testing.assert_allclose(score_column("scores.kaldi"), score_column("ours"), atol=1e-3, rtol=1e-5)
