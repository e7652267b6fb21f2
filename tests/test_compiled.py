"""Loops that are compiled once, and loaded by later commands without numba."""

import sys
from pathlib import Path

from support import shell

LOOP = """
from spkrec.compiled import CompiledLoop

@CompiledLoop
def add_rows(matrix, count, weight, sums):
    for row in range(count):
        for column in range(matrix.shape[1]):
            sums[column] += weight * matrix[row, column]
    return sums[0]
"""
PROGRAM = """
import sys, numpy as np, loop
for dtype in ("f4", "f8"):
    sums = np.zeros(2)
    print(loop.add_rows(np.arange(1, 7, dtype=dtype).reshape(3, 2), 2, 0.5, sums), sums[1])
print("numba" in sys.modules)
"""


def test_a_loop_is_compiled_again_only_if_its_source_changed_or_its_entry_is_damaged(monkeypatch):
    def run():
        return shell(sys.executable, "-B", "-c", PROGRAM).stdout.split()

    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    Path("loop.py").write_text(LOOP)
    assert run() == ["2.0", "3.0", "2.0", "3.0", "True"]
    assert run() == ["2.0", "3.0", "2.0", "3.0", "False"]
    entry = next(Path("cache/spkrec").iterdir())
    entry.write_bytes(entry.read_bytes()[:200])
    assert run() == ["2.0", "3.0", "2.0", "3.0", "True"]
    Path("loop.py").write_text(LOOP.replace("+=", "-="))
    assert run() == ["-2.0", "-3.0", "-2.0", "-3.0", "True"]
