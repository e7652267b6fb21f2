"""The one loop that numba compiles: its cache may be cold, shared, damaged or missing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PROGRAM = """
import numpy as np
from spkrec.ivector.kernel import add_frames
sums = np.zeros((64, 1))
add_frames(np.zeros((8, 64), "f4"), np.ones((8, 1), "f4"), 7.0, sums)
print(sums.sum())
"""


def run(cache, count=1):
    """What each of several programs, started at once, says on standard error."""
    options = {"env": os.environ | {"XDG_CACHE_HOME": str(Path(cache).absolute())}, "text": True}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    programs = [subprocess.Popen([sys.executable, "-c", PROGRAM], **options, **pipes) for _ in range(count)]
    printed, errors = zip(*(program.communicate() for program in programs), strict=True)
    assert printed == ("8.0\n",) * count
    return "".join(errors)


def test_many_first_uses_at_once_and_then_a_damaged_cache():
    assert not run("cache", 3) and not run("cache")
    first_loop, _second_loop = Path("cache").rglob("*.nbc")
    first_loop.write_bytes(first_loop.read_bytes()[:200])
    assert "Delete it" in run("cache")
    assert not list(ROOT.glob("spkrec/**/*.nbc")), "an install may be read-only"


@pytest.mark.slow
def test_no_place_for_a_cache():
    Path("cache").write_text("a file, so no folder can be made here")
    run("cache")
    assert not list(ROOT.glob("spkrec/**/*.nbc"))
