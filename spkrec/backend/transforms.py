"""Fitting the chain: the space that the data spans, whitening, LDA and WCCN."""

import numpy as np

from spkrec.arrays import Array, diagonalise, inverse_cholesky, positive_definite
from spkrec.backend.speakers import SpeakerStats
from spkrec.errors import SpkrecError
from spkrec.logs import QuietableLog

log = QuietableLog(__name__)

SINGULAR = 1e-6  # a share of variance below this is float32 rounding


def spanned_basis(cov: Array, count: int) -> Array:
    """Orthonormal rows (d, D) that leave out constant and duplicated dimensions of `count` vectors."""
    varying = np.diag(cov) > 0
    if not varying.any():
        raise SpkrecError("all the vectors are equal. Check the program that made them.")
    basis = np.eye(len(cov))[varying]
    deviations = np.sqrt(np.diag(cov)[varying])
    correlation = cov[np.ix_(varying, varying)] / np.outer(deviations, deviations)
    if not positive_definite(correlation - SINGULAR * np.eye(len(basis))):
        values, vectors = np.linalg.eigh(correlation)
        kept = values > SINGULAR * max(1, values[-1] / 10)
        # With few vectors, an empty direction only means that none has gone there yet.
        if kept.sum() < count / 2:
            basis = np.linalg.qr(deviations[:, None] * vectors[:, kept])[0].T @ basis
    if len(basis) < len(cov):
        log.info("dropped %d of %d dimensions that are constant or repeat others", len(cov) - len(basis), len(cov))
    return basis


def regularised(cov: Array, dof: int, purpose: str, shrink: float = 0.0) -> Array:
    """Shrink towards a multiple of I: by `shrink`, or more if `cov`, from `dof` vectors, is too poor to invert."""
    dim, variances = len(cov), np.diag(cov)
    if not variances.any():
        raise SpkrecError(f"the vectors for {purpose} do not vary. Give more, and different, vectors.")
    needed = dim / (dim + dof)
    if shrink < needed and (dof < 2 * dim or not positive_definite(cov - np.diag(SINGULAR * variances))):
        log.info("%s has too little data for %d dimensions: shrunk by %.2g towards I", purpose, dim, needed)
        shrink = needed
    return (1 - shrink) * cov + shrink * variances.mean() * np.eye(dim)


def whitening(cov: Array, count: int, shrink: float) -> Array:
    """W with W cov W' = I on principal axes. At `shrink` 1 it only rotates and scales."""
    values, vectors = np.linalg.eigh(regularised(cov, count - 1, "whitening", shrink))
    return (vectors / np.sqrt(values)).T[::-1]


def lda(stats: SpeakerStats, dim: int) -> Array:
    """The `dim` directions of unit length with the best ratio of between-speaker to within-speaker scatter."""
    within = regularised(stats.within_scatter(), stats.within_dof, "LDA")
    directions = diagonalise(stats.between_scatter, within)[1][:dim]
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def wccn(stats: SpeakerStats) -> Array:
    """Within-class covariance normalisation: the map that makes that covariance I."""
    return inverse_cholesky(regularised(stats.within_scatter() / stats.num_utterances, stats.within_dof, "WCCN"))
