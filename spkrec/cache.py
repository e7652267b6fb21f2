"""A per-user cache of what is slow to make: the mel filter bank, compiled code, and the fast form of a network.

An entry is written in private and published by a rename. So jobs that start together never see half an entry, need no
lock, and write nothing into the install.
"""

import hashlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from spkrec.arrays import Array


def user_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "spkrec")


@contextmanager
def numba_caching_in(folder: Path | str) -> Iterator[None]:
    """numba would keep the functions that are defined in this block in the install, which may be read-only."""
    import numba

    Path(folder).mkdir(parents=True, exist_ok=True)
    config: Any = numba.config
    before = config.CACHE_DIR
    config.CACHE_DIR = str(folder)
    try:
        yield
    finally:
        config.CACHE_DIR = before


def cached_array(name: str, key: object, compute: Callable[[], Array]) -> Array:
    folder = user_folder()
    path = folder / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.npz"
    # A zip file has a checksum, so a damaged entry is made again.
    with suppress(OSError, ValueError, EOFError, KeyError, RuntimeError, BadZipFile), ZipFile(path) as entry:
        return np.load(io.BytesIO(entry.read("array.npy")))
    array = compute()
    with suppress(OSError):  # a read-only home costs time, and nothing else
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as private:
            np.savez(Path(private, path.name), array=array)
            Path(private, path.name).replace(path)
    return array


def cached_bytes(name: str, key: object, compute: Callable[[], bytes]) -> bytes:
    return cached_array(name, key, lambda: np.frombuffer(compute(), np.uint8)).tobytes()
