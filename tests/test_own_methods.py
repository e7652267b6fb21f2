"""An adaptation method from a user's own file."""

from pathlib import Path

import numpy as np
import pytest
from support import ok, refused, stored

import spkrec

MIX = """
def mix(new, alpha):
    assert new.vectors.shape == (len(new.speakers), len(new.old_within))
    new.old_across *= 1 - alpha  # in place, which must not reach the model
    return new.old_across + alpha * new.new_across, (1 - alpha) * new.old_within + alpha * new.new_within
"""
ADAPT = "--utt2spk ind.utt2spk plda.h5 ind.npz"


@pytest.fixture
def mine(vector_files):
    Path("mine.py").write_text(MIX)


@pytest.mark.parametrize("settings", ["--alpha 0.3", ""])
def test_a_copy_of_interpolate_gives_its_model(settings, mine):
    ok("adapt-plda --method mine.py:mix", settings, ADAPT, "own.h5")
    ok("adapt-plda --method interpolate", settings, ADAPT, "ours.h5")
    for name in ("across_cov", "within_cov"):
        np.testing.assert_allclose(stored("own.h5", name), stored("ours.h5", name), atol=1e-9)
    assert b"mine.py" not in Path("own.h5").read_bytes()


def test_it_stands_beside_the_papers_methods(mine):
    sweep = "--num-speakers 10 --alphas 0.3 --draws 2 --no-auto plda.h5 ind.npz ind.utt2spk eval.npz eval.npz trials"
    ok("sweep-adaptation --method interpolate --method mine.py:mix", sweep, "sweep.h5")
    Path("mine.py").unlink()
    ok("plot-sweep sweep.h5 figures")
    rows = [line.split("\t") for line in Path("figures/figure3.tsv").read_text().splitlines()]
    ours, own = ([row[1:] for row in rows if row[0] == name] for name in ("interpolate", "mix"))
    assert own == ours != []
    assert Path("figures/figure3-mix.png").exists()


def test_python_takes_a_function_and_needs_no_labels(vector_files):
    def widen(new, alpha):
        assert (new.speakers == -1).all()
        return new.old_across, new.old_within + alpha * np.cov(new.vectors.T)

    model = spkrec.adapt("plda.h5", "ind.npz", method=widen, alpha=0.5)
    assert model.history["method"] == "widen"
    assert np.trace(model.backend.within_cov) > np.trace(stored("plda.h5", "within_cov")) + 1
    with pytest.raises(spkrec.SpkrecError, match="nothing can choose the alpha"):
        spkrec.adapt("plda.h5", "ind.npz", method=widen)


def test_a_changed_method_is_run_again(mine):
    command = f"--reuse adapt-plda --method mine.py:mix --alpha 0.3 {ADAPT} own.h5"
    ok(command)
    before = stored("own.h5", "within_cov")
    assert "up to date" in ok(command).stderr
    Path("mine.py").write_text(MIX.replace("(1 - alpha)", "(2 - alpha)"))
    ok(command)
    assert not np.allclose(stored("own.h5", "within_cov"), before)


def test_a_file_of_settings_cannot_name_code(vector_files):
    Path("mine.py").write_text("open('ran', 'w').close()" + MIX)
    Path("a.conf").write_text("--method=mine.py:mix\n")
    refused("adapt-plda --config a.conf", ADAPT, "own.h5", naming=["a.conf, line 1", "command line"])


@pytest.mark.parametrize(
    "code, message",
    [
        ("def mix(new, alpha):\n    return 1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("import sys\ndef mix(new, alpha):\n    sys.exit(0)", "mine.py, line 3: SystemExit"),
        ("raise SystemExit(0)", "mine.py, line 1: SystemExit"),
        ("def mix(new, alpha:", "SyntaxError"),
        ("import absent_module", "mine.py, line 1: ModuleNotFoundError"),
        ("def other(new, alpha): ...", "no function 'mix'"),
        ("def mix(new): ...", "TypeError"),
        ("def mix(new, alpha): return new.old_within", "two matrices of 12 x 12"),
        ("def mix(new, alpha): return new.old_across, -new.old_within", "negative variance"),
        ("def mix(new, alpha): return new.old_across, new.old_within * float('nan')", "not finite"),
    ],
)
def test_a_mistake_in_it_is_one_message(code, message, vector_files):
    Path("mine.py").write_text(code)
    refused("adapt-plda --method mine.py:mix --alpha 0.5", ADAPT, "own.h5", naming=[message])


def test_it_cannot_take_the_name_of_one_of_ours(vector_files):
    Path("mine.py").write_text(MIX.replace("def mix", "def interpolate"))
    refused("adapt-plda --method mine.py:interpolate", ADAPT, "own.h5", naming=["Rename"])
