"""The names that `import spkrec` offers, and those that the released manual named."""

import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from support import Domain, metrics, ok, score_column, shell, stored, voice

import spkrec
from spkrec.backend import tuning
from spkrec.backend.training import Design
from spkrec.evaluation.metrics import Detection


def test_importing_is_lazy():
    assert "numpy" not in shell(sys.executable, "-c", "import spkrec, sys; print(list(sys.modules))").stdout
    assert all(getattr(spkrec, name).__doc__ for name in spkrec.__all__)


def test_python_gives_what_the_commands_give(vector_files):
    model = spkrec.train("ood.npz", Path("ood.utt2spk"), model="two-cov", shrink=0)
    np.testing.assert_allclose(
        spkrec.score(model, "eval.npz", "eval.npz", "trials").scores, score_column("scores"), 1e-6
    )
    spkrec.adapt(model, "ind.npz", "ind.utt2spk").save("ours.h5")
    ok("adapt-plda --utt2spk ind.utt2spk plda.h5 ind.npz theirs.h5")
    np.testing.assert_array_equal(stored("ours.h5", "within_cov"), stored("theirs.h5", "within_cov"))
    scores = spkrec.score("ours.h5", "eval.npz", "eval.npz", "trials")
    spkrec.save_scores("out", scores)
    assert spkrec.evaluate(scores).eer == spkrec.evaluate("trials", "out").eer == metrics("trials out")[0]["eer"]


def test_arrays_and_lists_serve_as_inputs():
    domain = Domain(6, 0, spread=4)
    (vectors, speakers), (test, who) = domain.draw(40, 5), domain.draw(30, 2)
    model = spkrec.train(vectors.tolist(), [f"name {k}" for k in speakers], shrink=0)
    trials = [(a, b, who[a] == who[b]) for a in range(60) for b in range(a)]
    scores = spkrec.score(model, test, test, trials).scores
    assert spkrec.evaluate([int(t[2]) for t in trials], scores).eer == spkrec.evaluate(trials, scores).eer < 0.3


def test_labels_of_0_and_1_are_labels():
    assert Detection(np.array([3.0, 1, 2, 0]), np.array([1, 1, 0, 0])).eer == 0.5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Design("cosin"), "cosine"),
        (lambda: Detection(np.arange(3.0), np.array([0, 1, 2])), "neither"),
        (
            lambda: tuning.adapt(
                spkrec.Model.load("plda.h5").backend, Domain(12, 0).labelled(9, 3), tuning.Request(alpha=2)
            ),
            "from 0 to 1",
        ),
        (lambda: spkrec.adapt("plda.h5", "ind.npz", method="coral"), "coral-plus"),
        (lambda: spkrec.train("absent.npz", "ood.utt2spk"), "absent.npz"),
        (lambda: spkrec.train("ood.npz", [1, 2]), "2 labels for 360"),
        (lambda: spkrec.train([[1.0, np.nan]], ["a"]), "NaN"),
        (lambda: spkrec.score("plda.h5", np.ones((2, 3)), "eval.npz", [(0, 1)]), "3 dimensions"),
        (lambda: spkrec.score("plda.h5", "eval.npz", "eval.npz", ["ab"]), "every trial"),
        (lambda: spkrec.evaluate("trials", [0.5]), "3,600 trials"),
        (lambda: spkrec.Model.load("plda.h5").save("ood.npz"), "force"),
    ],
)
def test_input_is_checked(call, cause, vector_files):
    with pytest.raises(spkrec.SpkrecError, match=cause):
        call()


def test_models_hold_no_path_or_command_line(audio_files, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["host", "--password=secret"])
    spkrec.train("ivectors.h5", "data", shrink=0).save("api.h5")
    ok("make-trials data trials")
    ok("score api.h5 ivectors.h5 ivectors.h5 trials secret")
    ok("calibrate train trials secret calibration.h5")
    for name in ("api.h5", "ubm.h5", "tvm.h5", "calibration.h5"):
        with h5py.File(name) as file:
            attributes = str(dict(file.attrs))
        assert not any(word in attributes for word in ("secret", "/", ".h5"))


def test_an_extractor_carries_its_front_end(audio_files):
    assert "front end --num-ceps=20" in ok("info tvm.h5").stdout
    ok("extract-ivectors tvm.h5 data direct.h5")
    np.testing.assert_allclose(stored("direct.h5", "vectors"), stored("ivectors.h5", "vectors"), atol=1e-4)
    for name in ("direct.h5", "ivectors.h5"):
        np.testing.assert_allclose(spkrec.load_vectors(name).durations, np.diff(stored("feats.h5", "offsets")) / 100)
    assert spkrec.extract_embeddings("tvm.h5", "data").lineage == spkrec.load_vectors("ivectors.h5").lineage


def test_a_user_without_a_home_folder_can_work():
    soundfile.write("a.wav", voice(), 8000)
    program = "import pwd; pwd.getpwuid = {}.__getitem__; from spkrec.cli.main import main; main()"
    shell(sys.executable, "-c", program, "extract-mfcc", "a.wav", "out.h5", env={"PATH": os.environ["PATH"]})
    assert sorted(path.name for path in Path().iterdir()) == ["a.wav", "out.h5"]
