"""A per-user cache of things that are slow to start: compiled code and the mel filter bank.

An entry is a folder that one process fills in private and publishes by a rename. So jobs that start together
never see half an entry, need no lock, and write nothing into the install.
"""

import atexit
import hashlib
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array


@contextmanager
def _entry(name: str, key: object) -> Iterator[Path]:
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "spkrec")  # noqa: PTH111
    published = root / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    if os.access(published, os.W_OK):
        yield published
        return
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    try:
        private = Path(tempfile.mkdtemp(prefix=".", dir=root))
    except OSError:  # a read-only home costs time, and nothing else
        private = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    yield private
    with suppress(OSError):  # another job was first
        private.rename(published)


def cached_array(name: str, key: object, compute: Callable[[], Array]) -> Array:
    with _entry(name, key) as folder:
        try:
            return np.load(folder / "array.npy")
        except (OSError, ValueError, EOFError):
            array = compute()
            with suppress(OSError):
                np.save(folder / "array.npy", array)
            return array


@contextmanager
def compiled_code(name: str, source: str) -> Iterator[None]:
    """Keep what numba compiles inside this block. The file `source` dates the entry."""
    import numba
    from numba.core.codegen import get_host_cpu_features

    key = (source, Path(source).stat().st_mtime, numba.__version__, sys.version, platform.machine())
    with _entry(name, (key, get_host_cpu_features())) as folder:
        config: Any = numba.config
        before, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            yield
        finally:
            config.CACHE_DIR = before
