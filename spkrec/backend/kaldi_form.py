"""A back end as Kaldi keeps it: a mean, an LDA matrix, and a PLDA in its diagonal basis."""

from dataclasses import dataclass, replace

import numpy as np

from spkrec.arrays import Array, diagonalise, symmetric
from spkrec.backend.model import Backend, Chain, Scoring
from spkrec.errors import SpkrecError


@dataclass(frozen=True)
class KaldiPlda:
    """With u = transform (x - mean), the within-class covariance is I and the across-class one is diag(psi)."""

    mean: Array
    transform: Array
    psi: Array


def from_kaldi(
    plda: KaldiPlda,
    mean: Array | None,
    lda: Array | None,
    length_norm: bool = True,
    scoring: Scoring = "kaldi",
    length_norm_first: bool = False,
) -> Backend:
    """`lda` is affine if it has one column more than `mean` has entries. Without a mean, see `as_affine`."""
    dim = len(plda.psi)
    lda = np.eye(dim) if lda is None else np.atleast_2d(lda)
    mean = np.zeros(lda.shape[1]) if mean is None else mean
    if not all(np.isfinite(part).all() for part in (mean, lda, *vars(plda).values())):
        raise SpkrecError("there is NaN or infinity in the parameters. Train the model again.")
    if mean.ndim != 1 or len(lda) != dim or lda.shape[1] - len(mean) not in (0, 1):
        raise SpkrecError(
            f"a mean of shape {mean.shape} and a transform of shape {lda.shape} do not lead to the PLDA's {dim} "
            "dimensions. Give the `mean` and `transform` that it was trained with."
        )
    projection, offset = lda[:, : len(mean)], lda[:, len(mean) :].sum(axis=1)
    if min(np.linalg.matrix_rank(projection), np.linalg.matrix_rank(plda.transform)) < dim or plda.psi.min() < -1e-6:
        raise SpkrecError("a transform is singular, or a variance negative. Train the model again.")
    restore = np.linalg.inv(plda.transform)
    return Backend(
        Chain(mean - np.linalg.lstsq(projection, offset)[0], projection, length_norm, length_norm_first),
        plda.mean,
        symmetric((restore * plda.psi.clip(0)) @ restore.T),
        restore @ restore.T,
        rank=dim,
        scoring=scoring,
    )


def as_affine(model: Backend) -> Backend:
    """Read the last column of the projection as an offset.

    Kaldi's file does not say whether a transform is affine. It is, if the vectors have one dimension less than it.
    """
    projection, offset = model.chain.projection[:, :-1], model.chain.projection[:, -1]
    chain = replace(model.chain, center=-np.linalg.lstsq(projection, offset)[0], projection=projection)
    return replace(model, chain=chain)


def to_kaldi(model: Backend) -> KaldiPlda:
    psi, transform = diagonalise(*model.shrunk_covs())
    return KaldiPlda(model.mean, transform, psi)
