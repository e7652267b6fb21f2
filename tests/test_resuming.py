"""A recipe that is killed, or rerun with other settings, ends where an undisturbed one does."""

import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, shell, stored, write_experiment

# Stands in for the runner. The first time it meets a stage, it kills the jobs at a random point of their work:
# the moment at which they have written or renamed their n-th file. That does not depend on the machine's speed.
KILLER = """#!{python}
import os, random, re, sys
from pathlib import Path

stage = re.sub(r"\\d+|-(ind|enroll|test)", "", Path(next(w for w in sys.argv if w.endswith(".log"))).name)
if not Path("killed", stage).exists():
    Path("killed", stage).touch()
    os.environ.update(PYTHONPATH="hook", KILL_AT=str(random.Random("{seed}" + stage).randint(1, {last})))
os.execv(sys.executable, [sys.executable, "{runner}", *sys.argv[1:]])
"""
HOOK = """
import os, signal, sys

left = int(os.environ["KILL_AT"])

def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and str(arguments[0]).endswith(".partial"):
        if not (left := left - 1):
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
"""


def recipe(*arguments, check=True):
    return shell("spkrec", "recipe", "challenge", "--nj", 2, "--stop-stage", 4, *arguments, check=check)


@pytest.mark.slow
def test_killed_at_random_in_every_stage():
    arguments = write_experiment(Path("data"))
    recipe(*arguments, "calm")
    for folder in ("killed", "hook"):
        Path(folder).mkdir()
    Path("hook/sitecustomize.py").write_text(HOOK)
    seed = random.Random(0).random()
    Path("killer").write_text(
        KILLER.format(python=sys.executable, seed=seed, last=3, runner=ROOT / "recipes/utils/run.py")
    )
    Path("killer").chmod(0o755)

    kills, stage = 0, 0
    while (done := recipe("--cmd", "./killer", "--stage", stage, *arguments, "stormy", check=False)).returncode:
        assert "killed by signal 9" in done.stderr, done.stderr
        kills, stage = kills + 1, re.findall(r"^Stage (\d)", done.stderr, re.MULTILINE)[-1]
    assert kills == len(list(Path("killed").iterdir())) >= 12
    for system in ("unadapted", "adapted"):
        np.testing.assert_array_equal(*(stored(f"{exp}/scores/{system}.h5", "scores") for exp in ("stormy", "calm")))
    assert not [*Path("stormy").rglob("*.partial"), *Path("stormy").rglob("*.work")]


@pytest.mark.slow
def test_a_rerun_redoes_exactly_what_is_stale():
    def redone(*options):
        before = {path: path.stat().st_mtime_ns for path in Path("exp").rglob("*.h5")}
        recipe(*options, *arguments, "exp")
        return {str(path)[4:] for path in Path("exp").rglob("*.h5") if before.get(path) != path.stat().st_mtime_ns}

    arguments = write_experiment(Path("data"))
    redone()
    Path("exp/features/ind/2.h5").unlink()
    assert redone() == {"features/ind/2.h5"}
    Path("data/conf/tvm.conf").write_text("--ivector-dim=3\n--num-iters=1\n")
    changed = redone()
    assert {"extractor/tvm.h5", "ivectors/test/2.h5", "scores/adapted.h5"} <= changed
    assert not [name for name in changed if "features" in name or "ubm" in name or "stats" in name]
    scores = stored("exp/scores/unadapted.h5", "scores")
    redone("--nj", 1)
    np.testing.assert_allclose(stored("exp/scores/unadapted.h5", "scores"), scores, atol=1e-2, rtol=1e-3)
