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


def test_kaldis_other_chains(vector_files):
    needs_kaldi()
    for name in ("ood", "eval"):
        ok(f"copy {name}.npz {name}.ark")
    Path("pairs").write_text(
        "".join(" ".join(line.split()[:2]) + "\n" for line in Path("trials").read_text().splitlines())
    )
    Path("by-speaker").write_text("eval000 eval001-0007\neval001 eval001-0007\n")
    script = """
        for set in ood eval; do
          awk '{ u[$2] = u[$2] " " $1 } END { for (s in u) print s u[s] }' $set.utt2spk | sort >$set.spk2utt
        done
        norm() { ivector-normalize-length ark:- ark:-; }
        norm <ood.ark | ivector-mean ark:- mean.vec
        sre10() { norm | ivector-subtract-global-mean mean.vec ark:- ark:- | norm; }
        sre10 <ood.ark | ivector-compute-plda ark:ood.spk2utt ark:- plda
        ivector-plda-scoring plda ark:<(sre10 <eval.ark) ark:<(sre10 <eval.ark) pairs sre10.kaldi
        norm <eval.ark | ivector-mean ark:eval.spk2utt ark:- ark:means.ark ark,t:counts
        ivector-plda-scoring --num-utts=ark:counts plda ark:<(sre10 <means.ark) ark:<(sre10 <eval.ark) \
          by-speaker means.kaldi
        ivector-compute-lda --dim=8 ark:ood.ark ark:ood.utt2spk lda.mat
        affine() { transform-vec lda.mat ark:- ark:- | norm; }
        affine <ood.ark | ivector-compute-plda ark:ood.spk2utt ark:- plda8
        ivector-plda-scoring plda8 ark:<(affine <eval.ark) ark:<(affine <eval.ark) pairs affine.kaldi
    """
    shell("bash", "-ec", script)
    ok("import-kaldi --length-norm-first --mean mean.vec plda sre10.h5")
    ok("import-kaldi --transform lda.mat plda8 affine.h5")
    ok("score sre10.h5 eval.ark eval.ark pairs sre10")
    ok("score --num-utts ark:counts sre10.h5 means.ark eval.ark by-speaker means")
    ok("score affine.h5 eval.ark eval.ark pairs affine")
    for name in ("sre10", "means", "affine"):
        np.testing.assert_allclose(score_column(name), score_column(f"{name}.kaldi"), atol=1e-3)
