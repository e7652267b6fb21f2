"""PLDA by EM: x_ij = F h_i + e_ij with h_i ~ N(0, I) and e_ij ~ N(0, Lambda), so that Gamma = F F'.

One E-step serves every trainer here and in `adaptation`. They differ only in their update.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from spkrec.arrays import Array, diagonalise, inverse_cholesky, positive_definite, symmetric
from spkrec.backend.speakers import SpeakerStats
from spkrec.backend.transforms import SINGULAR

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound="Plda")


@dataclass(frozen=True)
class Plda:
    loadings: Array  # F, (D, P)
    within_cov: Array  # Lambda, (D, D)

    @property
    def across_cov(self) -> Array:
        return self.loadings @ self.loadings.T

    @classmethod
    def from_covs(cls, across_cov: Array, within_cov: Array, rank: int) -> Self:
        """Keep the `rank` directions in which speakers differ most."""
        psi, basis = diagonalise(across_cov, within_cov)
        return cls(within_cov @ basis[:rank].T * np.sqrt(psi[:rank]), within_cov)


@dataclass(frozen=True)
class PldaAccumulator:
    """Sums over speakers, each times its weight."""

    cross_moment: Array  # T = sum f_i E[h_i]', (D, P)
    cut_moment: Array  # R = sum n_i E[h_i h_i'], (P, P)
    speaker_moment: Array  # H = sum E[h_i h_i'], (P, P)
    scatter: Array  # S, (D, D)
    speakers: float
    cuts: float
    log_likelihood: float

    def __add__(self, other: Self) -> "PldaAccumulator":
        return PldaAccumulator(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def residual_scatter(self, loadings: Array) -> Array:
        """The expected sum of (x - F h)(x - F h)'."""
        return symmetric(self.scatter + (loadings @ self.cut_moment - 2 * self.cross_moment) @ loadings.T)


def accumulate(model: Plda, stats: SpeakerStats, weight: float = 1.0) -> PldaAccumulator:
    """The E-step. F' Lambda^-1 F = U diag(k) U' makes every speaker's posterior covariance diagonal at once."""
    whiten = inverse_cholesky(model.within_cov)
    white_loadings = whiten @ model.loadings
    gains, axes = np.linalg.eigh(white_loadings.T @ white_loadings)
    distinct, groups, repeats = np.unique(stats.counts, return_inverse=True, return_counts=True)
    variances = 1 / (1 + distinct[:, None] * gains)

    to_evidence = whiten.T @ (white_loadings @ axes)
    means = stats.speaker_sums @ to_evidence
    means *= variances[groups]
    cross_moment = stats.speaker_sums.T @ means
    weighted_means = np.sqrt(stats.counts)[:, None] * means
    cut_scatter = weighted_means.T @ weighted_means
    # A speaker's evidence is (1 + n k) times its mean. That gives the plain sum of h h' without another pass.
    agreement = cross_moment.T @ to_evidence
    cut_moment = cut_scatter + np.diag((repeats * distinct) @ variances)
    speaker_moment = symmetric(agreement - cut_scatter * gains) + np.diag(repeats @ variances)

    noise = stats.num_cuts * np.log(np.sqrt(2 * np.pi) / np.diag(whiten)).sum()
    noise += np.vdot(whiten.T @ whiten, stats.scatter) / 2
    log_likelihood = (np.trace(agreement) + (repeats @ np.log(variances)).sum()) / 2 - noise
    return PldaAccumulator(
        cross_moment=weight * cross_moment @ axes.T,
        cut_moment=weight * axes @ cut_moment @ axes.T,
        speaker_moment=weight * axes @ speaker_moment @ axes.T,
        scatter=weight * stats.scatter,
        speakers=weight * stats.num_speakers,
        cuts=weight * stats.num_cuts,
        log_likelihood=weight * float(log_likelihood),
    )


def update(accumulator: PldaAccumulator) -> Plda:
    """The M-step of simplified PLDA, then minimum divergence from the same statistics."""
    root = inverse_cholesky(accumulator.cut_moment)
    explained = accumulator.cross_moment @ root.T
    within_cov = (accumulator.scatter - explained @ explained.T) / accumulator.cuts
    prior_root = np.linalg.cholesky(accumulator.speaker_moment / accumulator.speakers)
    return Plda(explained @ (root @ prior_root), within_cov)


def update_two_cov(model: Plda, accumulator: PldaAccumulator) -> Plda:
    """The M-step of the two-covariance model, whose hidden variable is the speaker's centre F h itself."""
    prior_root = np.linalg.cholesky(accumulator.speaker_moment / accumulator.speakers)
    return Plda(model.loadings @ prior_root, accumulator.residual_scatter(model.loadings) / accumulator.cuts)


def divergence(reference: Array, cov: Array) -> float:
    """KL(N(0, reference) || N(0, cov))."""
    whiten = inverse_cholesky(cov)
    ratio = whiten @ reference @ whiten.T
    return float(np.trace(ratio) - len(cov) - np.linalg.slogdet(ratio)[1]) / 2


def with_prior(old: Plda, new: Plda, accumulator: PldaAccumulator, prior: Array, share: float) -> tuple[Plda, float]:
    """Give `prior` its share of the new Lambda. Also return the penalised objective that this EM step raised."""
    objective = accumulator.log_likelihood / accumulator.cuts
    if share:
        objective -= share / (1 - share) * divergence(prior, old.within_cov)
    return Plda(new.loadings, (1 - share) * new.within_cov + share * prior), objective


def within_is_singular(stats: SpeakerStats, reference: Array) -> bool:
    """Whether some direction shows no variation within speakers, which makes the likelihood unbounded."""
    if stats.within_dof < len(reference):
        return True
    return not positive_definite(stats.within_scatter() / stats.num_cuts - SINGULAR * reference)


def iterate(step: Callable[[Model], tuple[Model, float]], model: Model, num_iters: int) -> Model:
    """Run EM. `step` returns the next model and the objective, per cut, of the one it was given."""
    for iteration in range(1, num_iters + 1):
        model, objective = step(model)
        log.info("iteration %d of %d: objective %.6f per cut", iteration, num_iters, objective)
    return model


def train(stats: SpeakerStats, rank: int | None, num_iters: int, prior_within: Array, pseudo_cuts: float = 0.0) -> Plda:
    """Simplified PLDA of the given rank or, with None, the two-covariance model.

    Lambda is estimated as if `pseudo_cuts` more cuts had shown `prior_within`.
    """
    share = pseudo_cuts / (stats.num_cuts + pseudo_cuts)

    def step(model: Plda) -> tuple[Plda, float]:
        accumulator = accumulate(model, stats, 1 / stats.num_cuts)
        updated = update(accumulator) if rank else update_two_cov(model, accumulator)
        return with_prior(model, updated, accumulator, prior_within, share)

    within_cov = (stats.within_scatter() + pseudo_cuts * prior_within) / (stats.within_dof + pseudo_cuts)
    if rank:
        return iterate(step, Plda.from_covs(stats.mean_scatter(), within_cov, rank), num_iters)
    # EM never leaves the subspace it starts in, so start from one speaker's worth of variance everywhere.
    across_cov = stats.mean_scatter() + within_cov / stats.num_speakers
    return iterate(step, Plda(np.linalg.cholesky(across_cov), within_cov), num_iters)
