"""The one type of every back end: a transform chain, a mean and two covariances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from spkrec.arrays import Array, inverse_cholesky

Scoring = Literal["llr", "cosine", "kaldi"]


@dataclass(frozen=True)
class Chain:
    """Centre, project, and scale to length sqrt(d). The projection holds whitening, LDA and WCCN."""

    center: Array  # (D,)
    projection: Array  # (d, D)
    length_norm: bool = True
    length_norm_first: bool = False  # also scale the input to length sqrt(D), as Kaldi's sre10 recipe does

    @property
    def dim(self) -> int:
        return len(self.projection)

    def prepare(self, vectors: Array) -> Array:
        """The input vectors as they are when the centre is subtracted."""
        if not self.length_norm_first:
            return vectors
        return scale_to(vectors.astype(np.result_type(vectors, np.float32)), vectors.shape[1] ** 0.5)

    def apply(self, vectors: Array) -> Array:
        """(N, D) to (N, d), in the precision of `vectors`."""
        dtype = np.result_type(vectors, np.float32)
        result = (self.prepare(vectors) - self.center.astype(dtype)) @ self.projection.T.astype(dtype)
        return scale_to(result, self.dim**0.5) if self.length_norm else result

    @cached_property
    def isotropic(self) -> tuple[Array, Array]:
        """What I in the input space becomes after the projection, and its inverse.

        Shrinking towards this, and not towards I after whitening, is what leads to the cosine of the input vectors.
        """
        target = self.projection @ self.projection.T
        whiten = inverse_cholesky(target)
        return target, whiten.T @ whiten

    def shrunk(self, cov: Array, amount: float) -> Array:
        """Move `cov` towards the isotropic covariance that has its total variance in the input space."""
        if amount == 0:
            return cov
        target, inverse = self.isotropic
        return (1 - amount) * cov + amount * np.vdot(inverse, cov) / self.dim * target


@dataclass(frozen=True)
class Backend:
    """After the chain, a speaker's centre is N(mean, across_cov) and each utterance is N(centre, within_cov).

    The covariances are kept as estimated and shrunk only for scoring, so adaptation can choose the amount afresh.
    `scoring` is the exact likelihood ratio, the cosine, or the ratio after Kaldi's second length normalisation.
    """

    chain: Chain
    mean: Array  # mu, (d,)
    across_cov: Array  # Gamma, (d, d)
    within_cov: Array  # Lambda, (d, d)
    rank: int  # of across_cov
    across_shrink: float = 0.0
    within_shrink: float = 0.0
    scoring: Scoring = "llr"

    def centred(self, vectors: Array) -> Array:
        """Input vectors after the chain, less the mean."""
        result = self.chain.apply(vectors)
        result -= self.mean.astype(result.dtype)
        return result

    def shrunk_covs(self) -> tuple[Array, Array]:
        shrunk = self.chain.shrunk
        return shrunk(self.across_cov, self.across_shrink), shrunk(self.within_cov, self.within_shrink)


def scale_to(vectors: Array, length: float, weights: Array | None = None) -> Array:
    """Scale rows, in place, so that sum_d weights x^2 = length^2. A zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors if weights is None else vectors * weights))
    vectors *= (length / np.where(norms > 0, norms, 1))[:, None]
    return vectors
