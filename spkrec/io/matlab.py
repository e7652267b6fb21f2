"""Vectors in a MATLAB file: one matrix with a vector in each row or in each column, and a list that says which."""

import logging
import re
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, first_few
from spkrec.io.named_arrays import read_named_arrays

log = logging.getLogger(__name__)

REMEDY = "In MATLAB, save one matrix and a cell array of its ids: save('vectors.mat', 'w', 'ids')."
# A list counts only if its name is made of such words. Any other may have an entry for each dimension, by chance.
WORDS_FOR_VECTORS = re.compile(
    r"((id|name|label|key|list|set|utt|utterance|seg|segment|file|session|spk|speaker|model|dur|duration|logical|"
    r"[ix]?vec|[ix]?vector|dev|train|test|eval|enroll?)s?[\W\d_]*)+",
    re.IGNORECASE,
)


def read_vectors(path: Path) -> tuple[list[str], Array, Array | None]:
    """The ids, the vectors (N, D), and their seconds if the file has `durations`."""
    arrays = read_named_arrays(path)
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "fiu"]
    if len(matrices) != 1:
        raise SpkrecError(f"{path} holds {first_few(list(arrays), 6) or 'nothing'}, and not one matrix. {REMEDY}")
    matrix = arrays[matrices[0]]
    lists = {name.rpartition("/")[2]: array for name, array in arrays.items() if array.ndim == 1}
    lists = {name: own for name, own in lists.items() if len(own) in matrix.shape and WORDS_FOR_VECTORS.fullmatch(name)}
    durations = [lists.pop(name) for name in ("durations", "duration") if name in lists]
    labels = {name: array for name, array in lists.items() if _are_labels(array)}

    counts = {len(labels["ids"])} if "ids" in labels else set(map(len, [*labels.values(), *durations]))
    rows, columns = matrix.shape
    if len(counts) != 1 or rows == columns:
        remedy = "Leave one vector out, or save them as CSV." if rows == columns else REMEDY
        raise SpkrecError(
            f"{path}: {matrices[0]} is {rows} x {columns}, and no list called ids shows whether its rows or its "
            f"columns are the vectors. {remedy}"
        )
    (count,) = counts
    labels = {name: array for name, array in labels.items() if len(array) == count}
    vectors = matrix if rows == count else matrix.T
    seconds = next((own for own in durations if len(own) == count), None)
    return _ids(path, labels, count), np.ascontiguousarray(vectors), seconds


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
