"""Small array helpers that the mathematical packages share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def spans(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover range(length)."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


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


def diagonalise(matrix: Array, reference: Array) -> tuple[Array, Array]:
    """Return (values, A), largest first, with A reference A' = I and A matrix A' = diag(values).

    `reference` must be positive definite and `matrix` positive semi-definite. The inverse of A is reference A'.
    """
    whiten = inverse_cholesky(reference)
    values, vectors = np.linalg.eigh(whiten @ matrix @ whiten.T)
    return values[::-1].clip(0), (vectors.T @ whiten)[::-1].copy()


def inverse_cholesky(cov: Array) -> Array:
    """The lower triangular W with W cov W' = I.

    Recursion on halves turns the work into matrix products: it is several times faster than a general inverse,
    and spares short commands the import of scipy.linalg.
    """
    if len(cov) <= 64:
        return np.tril(np.linalg.inv(np.linalg.cholesky(cov)))
    half = len(cov) // 2
    top = inverse_cholesky(cov[:half, :half])
    below = cov[half:, :half] @ top.T
    bottom = inverse_cholesky(cov[half:, half:] - below @ below.T)
    return np.block([[top, np.zeros(below.T.shape)], [-bottom @ below @ top, bottom]])
