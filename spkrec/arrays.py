"""Small array helpers that the mathematical packages share."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from spkrec.errors import SpkrecError

Array = NDArray[Any]


def spans(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover range(length)."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def checked_vectors(vectors: ArrayLike, dim: int | None = None) -> Array:
    """A caller's vectors as a matrix of finite floats, with one vector in each row."""
    try:
        matrix = np.asarray(vectors)
    except ValueError:
        raise SpkrecError("the vectors differ in length. Use vectors from one extractor.") from None
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiu":
        raise SpkrecError(f"expected numbers with one vector in each row, but got {matrix.dtype} of {matrix.shape}.")
    if dim is not None and matrix.shape[1] != dim:
        raise SpkrecError(f"the vectors have {matrix.shape[1]} dimensions, but the model has {dim}. Use its extractor.")
    if not np.isfinite([matrix.min(), matrix.max()]).all():
        row = np.flatnonzero(~np.isfinite(matrix).all(axis=1))[0]
        raise SpkrecError(f"row {row} of the vectors holds NaN or infinity. Make it again, or remove it.")
    return matrix.astype(np.result_type(matrix, np.float32), copy=False)


def unit_length(vectors: Array) -> Array:
    """A copy with every row scaled to length 1. A zero row stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def positive_definite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def matrix_power(cov: Array, power: float) -> Array:
    """The symmetric power of a positive definite matrix."""
    values, vectors = np.linalg.eigh(cov)
    return (vectors * values**power) @ vectors.T


def diagonalise(matrix: Array, reference: Array, dtype: DTypeLike = np.float64) -> tuple[Array, Array]:
    """Return (values, A), largest first, with A reference A' = I and A matrix A' = diag(values).

    `reference` must be positive definite and `matrix` positive semi-definite. The inverse of A is reference A'.
    """
    whiten = inverse_cholesky(reference).astype(dtype, copy=False)
    values, vectors = np.linalg.eigh(whiten @ matrix.astype(dtype, copy=False) @ whiten.T)
    return values[::-1].clip(0), (vectors.T @ whiten)[::-1].copy()


def inverse_cholesky(cov: Array) -> Array:
    """The lower triangular W with W cov W' = I.

    Recursion on halves turns the work into matrix products: it is several times faster than a general inverse.
    """
    if len(cov) <= 64:
        return np.tril(np.linalg.inv(np.linalg.cholesky(cov)))
    half = len(cov) // 2
    top = inverse_cholesky(cov[:half, :half])
    below = cov[half:, :half] @ top.T
    bottom = inverse_cholesky(cov[half:, half:] - below @ below.T)
    return np.block([[top, np.zeros(below.T.shape)], [-bottom @ below @ top, bottom]])


def aligned(*shape: int) -> Array:
    """An empty float32 array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


def runs(flags: Array) -> Array:
    """The start and the stop of each run of True, (runs, 2)."""
    changes = np.diff(flags, prepend=False, append=False)
    return np.flatnonzero(changes).reshape(-1, 2)


def covers(stretches: Array, times: Array) -> Array:
    """Whether each time lies in one of the stretches (N, 2), which may overlap."""
    starts, ends = np.sort(stretches, axis=0).T
    return np.asarray(np.searchsorted(starts, times) > np.searchsorted(ends, times))


def connected(first: ArrayLike, second: ArrayLike, size: int) -> Array:
    """A group's number for each of `size` rows. Each row in `first` is in one group with its partner in `second`."""
    rows = np.array([first, second], int)
    links = scipy.sparse.coo_array((np.ones(rows.shape[1], bool), tuple(rows)), (size, size))
    _, numbers = scipy.sparse.csgraph.connected_components(links, directed=False)
    return numbers
