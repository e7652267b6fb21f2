"""A per-user cache of arrays that are slow to make: compiled code and the mel filter bank.

An entry is written in private and published by a rename. So jobs that start together never see half an entry, need no
lock, and write nothing into the install.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from spkrec.arrays import Array


def cached_array(name: str, key: object, compute: Callable[[], Array]) -> Array:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spkrec")
    path = folder / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    array = compute()
    with suppress(OSError):  # a read-only home costs time, and nothing else
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as private:
            np.save(Path(private, path.name), array)
            Path(private, path.name).replace(path)
    return array
