"""Vectors in NumPy's files. Nothing is ever unpickled, because that could run any code."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import as_id
from spkrec.errors import SpkrecError, first_few
from spkrec.io.folders import files_below
from spkrec.resources import require_memory

ERRORS = (zipfile.BadZipFile, zlib.error, OSError, ValueError, EOFError, RuntimeError, TokenError, MemoryError)
REMEDY = "Write it with numpy.savez(path, ids=list(map(str, ids)), vectors=matrix)."


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ERRORS as error:
        raise SpkrecError(f"{path} is not a plain {path.suffix} file, or is truncated ({error}). {REMEDY}") from None


def read_npz(path: Path) -> dict[str, Array]:
    with _reading(path):
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(entry.file_size for entry in archive.infolist()), str(path), "Use a subset.")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays}


def ids_and_matrix(path: Path, arrays: dict[str, Array]) -> tuple[list[str], Array] | None:
    """The file's one list of ids and its one matrix. None if it has an array for each id instead."""
    texts = ["ids"] if "ids" in arrays else [name for name, array in arrays.items() if array.dtype.kind in "SU"]
    if not texts:
        return None
    matrices = [name for name, array in arrays.items() if array.dtype.kind in "fiu" and array.ndim > 1]
    matrices = ["vectors"] if "vectors" in arrays else matrices
    if len(texts) != 1 or len(matrices) != 1:
        raise SpkrecError(f"{path} holds {first_few(list(arrays), 6)}, not one list of ids and one matrix. {REMEDY}")
    with _reading(path):
        ids = [name.decode() if isinstance(name, bytes) else str(name) for name in arrays[texts[0]].ravel().tolist()]
    values = arrays[matrices[0]]
    return ids, values[:, 0] if values.ndim == 3 and values.shape[1] == 1 else values  # as SpeechBrain returns them


def read_npy(path: Path) -> Array:
    with _reading(path):
        return np.load(path, allow_pickle=False)


def npy_files(folder: Path) -> dict[str, Path]:
    """By id, which is the path within the folder without its suffix."""
    chosen = (path for path in files_below(folder) if path.suffix.lower() == ".npy")
    return {as_id(str(path.with_suffix(""))): folder / path for path in chosen}
