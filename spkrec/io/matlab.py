"""Vectors in a MATLAB file: one matrix with a vector in each row or in each column, and a list that says which."""

import logging
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, first_few
from spkrec.io.named_arrays import read_named_arrays

log = logging.getLogger(__name__)

REMEDY = "In MATLAB, save one matrix and a cell array of its ids: save('vectors.mat', 'w', 'ids')."


def read_vectors(path: Path) -> tuple[list[str], Array, Array | None]:
    """The ids, the vectors (N, D), and their seconds if the file has `durations`."""
    arrays = read_named_arrays(path)
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "fiu"]
    if len(matrices) != 1:
        raise SpkrecError(f"{path} holds {first_few(list(arrays), 6) or 'nothing'}, and not one matrix. {REMEDY}")
    matrix = arrays[matrices[0]]
    lists = {name: array for name, array in arrays.items() if array.ndim == 1 and len(array) in matrix.shape}
    durations = [lists.pop(name) for name in list(lists) if name.rpartition("/")[2] in ("durations", "duration")]
    labels = {name: array for name, array in lists.items() if _are_labels(array)}
    names = [array for array in labels.values() if array.dtype.kind == "U"]
    counts = set(map(len, names or [*labels.values(), *durations]))
    if len(counts) != 1 or len(set(matrix.shape)) == 1:
        rows, columns = matrix.shape
        remedy = "Leave one vector out, or save them as CSV." if rows == columns else REMEDY
        raise SpkrecError(
            f"{path}: {matrices[0]} is {rows} x {columns}, and no list of ids shows whether its rows or its columns "
            f"are the vectors. {remedy}"
        )
    (count,) = counts
    labels = {name: array for name, array in labels.items() if len(array) == count}
    vectors = matrix if len(matrix) == count else matrix.T
    return _ids(path, labels, count), np.ascontiguousarray(vectors), next(iter(durations), None)


def _are_labels(array: Array) -> bool:
    """Names or whole numbers. Other numbers, or equal ones, may be a mean, which has an entry for each dimension."""
    if array.dtype.kind not in "fiu":
        return array.dtype.kind == "U"
    return np.array_equal(array, np.round(array)) and len(np.unique(array)) > 1


def _ids(path: Path, labels: dict[str, Array], count: int) -> list[str]:
    """A list with repeats names speakers, and not vectors. Names come before numbers."""
    distinct = {name: array for name, array in labels.items() if len(np.unique(array)) == count}
    distinct = {name: array for name, array in distinct.items() if array.dtype.kind == "U"} or distinct
    if "ids" in labels:
        distinct = {"ids": labels["ids"]}
    if len(distinct) > 1:
        raise SpkrecError(f"{path}: each of {first_few(list(distinct))} could be the ids. Call the right one ids.")
    if not distinct:
        log.info("%s has no ids, so its vectors are called 1 to %d", path, count)
    ids = next(iter(distinct.values()), np.arange(1, count + 1))
    return [str(name) if ids.dtype.kind == "U" else f"{name:.0f}" for name in ids]
