"""Training PLDA by expectation-maximisation (EM).

The model: utterance j of speaker i is x_ij = F h_i + e_ij. The speaker's hidden factor is h_i ~ N(0, I), and the noise
is e_ij ~ N(0, Lambda). So the across-class covariance is Gamma = F F'. (A prime means transpose.)

The E-step finds what the data says about each h_i. Let the speaker have n_i utterances with sum f_i. The log of the
prior times the likelihood is quadratic in h_i, so the posterior is Gaussian:

    covariance  C_i = (I + n_i F' Lambda^-1 F)^-1          mean  m_i = C_i F' Lambda^-1 f_i

Only n_i differs between the speakers' covariances. Write F' Lambda^-1 F = U diag(k) U'. On the axes U, every C_i is the
diagonal matrix 1 / (1 + n_i k), so one eigendecomposition serves all speakers. With E_i = C_i + m_i m_i' we sum

    T = sum f_i m_i'          R = sum n_i E_i          H = sum E_i          S = sum x_ij x_ij'

The M-step is a linear regression of x on h, over N utterances of M speakers:

    F = T R^-1          Lambda = (S - F T') / N

Minimum divergence follows. If the prior of h were free, its best covariance would be H / M. Multiplying F by the
Cholesky factor of H / M gives that same model with the prior I again. This step makes EM converge many times faster.

Every trainer here and in `adaptation` uses this one E-step. They differ only in their update.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from spkrec.arrays import Array, diagonalise, inverse_cholesky, positive_definite, symmetric
from spkrec.backend.speakers import SpeakerStats
from spkrec.backend.transforms import SINGULAR
from spkrec.logs import QuietableLog

log = QuietableLog(__name__)

Model = TypeVar("Model", bound="Plda")

CONVERGED_GAIN = 1e-4  # of the objective in one iteration, for each utterance and dimension
MAX_ITERATIONS = 300
START_FLOOR = 0.02  # the least share of the speaker means' variance that EM starts with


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
    """The sums of the E-step, each times the weight of its speakers."""

    cross_moment: Array  # T, (D, P)
    utterance_moment: Array  # R, (P, P)
    speaker_moment: Array  # H, (P, P)
    scatter: Array  # S, (D, D)
    speakers: float  # M
    utterances: float  # N
    log_likelihood: float

    def __add__(self, other: Self) -> "PldaAccumulator":
        return PldaAccumulator(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def residual_scatter(self, loadings: Array) -> Array:
        """The expected sum of (x - F h)(x - F h)'."""
        return symmetric(self.scatter + (loadings @ self.utterance_moment - 2 * self.cross_moment) @ loadings.T)


def accumulate(model: Plda, stats: SpeakerStats, weight: float = 1.0) -> PldaAccumulator:
    """The E-step. It works on the axes U, and turns the sums back at the end."""
    whiten = inverse_cholesky(model.within_cov)
    white_loadings = whiten @ model.loadings
    gains, axes = np.linalg.eigh(white_loadings.T @ white_loadings)  # k and U
    counts, count_index, speakers_with_count = np.unique(stats.counts, return_inverse=True, return_counts=True)
    variances = 1 / (1 + counts[:, None] * gains)  # the diagonal of C, for each distinct n

    to_evidence = whiten.T @ (white_loadings @ axes)  # a speaker's evidence is b_i = F' Lambda^-1 f_i
    means = stats.speaker_sums @ to_evidence
    means *= variances[count_index]
    cross_moment = stats.speaker_sums.T @ means
    weighted_means = np.sqrt(stats.counts)[:, None] * means
    weighted_scatter = weighted_means.T @ weighted_means  # sum n_i m_i m_i'
    # Since b_i = (1 + n_i k) m_i, the plain sum of m_i m_i' follows from these two without another pass.
    mean_by_evidence = cross_moment.T @ to_evidence  # sum m_i b_i'
    utterance_moment = weighted_scatter + np.diag((speakers_with_count * counts) @ variances)
    speaker_moment = symmetric(mean_by_evidence - weighted_scatter * gains) + np.diag(speakers_with_count @ variances)

    # The likelihood is that of pure noise, plus (m_i' b_i + log det C_i) / 2 for each speaker.
    noise_cost = stats.num_utterances * np.log(np.sqrt(2 * np.pi) / np.diag(whiten)).sum()
    noise_cost += np.vdot(whiten.T @ whiten, stats.scatter) / 2
    log_likelihood = (np.trace(mean_by_evidence) + (speakers_with_count @ np.log(variances)).sum()) / 2 - noise_cost
    return PldaAccumulator(
        cross_moment=weight * cross_moment @ axes.T,
        utterance_moment=weight * axes @ utterance_moment @ axes.T,
        speaker_moment=weight * axes @ speaker_moment @ axes.T,
        scatter=weight * stats.scatter,
        speakers=weight * stats.num_speakers,
        utterances=weight * stats.num_utterances,
        log_likelihood=weight * float(log_likelihood),
    )


def update(accumulator: PldaAccumulator) -> Plda:
    """The M-step, then minimum divergence from the same sums."""
    root = inverse_cholesky(accumulator.utterance_moment)  # R^-1 = root' root
    explained = accumulator.cross_moment @ root.T
    within_cov = (accumulator.scatter - explained @ explained.T) / accumulator.utterances
    prior_root = np.linalg.cholesky(accumulator.speaker_moment / accumulator.speakers)
    return Plda(explained @ (root @ prior_root), within_cov)


def update_without_regression(model: Plda, accumulator: PldaAccumulator) -> Plda:
    """The M-step when the hidden variable is the speaker's centre F h itself. It is slower, but allows priors."""
    prior_root = np.linalg.cholesky(accumulator.speaker_moment / accumulator.speakers)
    return Plda(model.loadings @ prior_root, accumulator.residual_scatter(model.loadings) / accumulator.utterances)


def divergence(reference: Array, cov: Array) -> float:
    """The Kullback-Leibler divergence KL(N(0, reference) || N(0, cov))."""
    whiten = inverse_cholesky(cov)
    ratio = whiten @ reference @ whiten.T
    return float(np.trace(ratio) - len(cov) - np.linalg.slogdet(ratio)[1]) / 2


def with_prior(old: Plda, new: Plda, accumulator: PldaAccumulator, prior: Array, share: float) -> tuple[Plda, float]:
    """Give `prior` its share of the new Lambda. Also return the penalised objective that this EM step raised."""
    objective = accumulator.log_likelihood / accumulator.utterances
    if share:
        objective -= share / (1 - share) * divergence(prior, old.within_cov)
    return Plda(new.loadings, (1 - share) * new.within_cov + share * prior), objective


def within_is_singular(stats: SpeakerStats, reference: Array) -> bool:
    """Whether some direction shows no variation within speakers, which makes the likelihood unbounded."""
    if stats.within_dof < len(reference):
        return True
    return not positive_definite(stats.within_scatter() / stats.num_utterances - SINGULAR * reference)


def iterate(step: Callable[[Model], tuple[Model, float]], model: Model, num_iters: int | None) -> Model:
    """Run `num_iters` iterations of EM or, with None, run until it converges.

    `step` returns the next model, and the objective per utterance of the model that it was given.
    """
    previous = -np.inf
    for iteration in range(1, (num_iters or MAX_ITERATIONS) + 1):
        model, objective = step(model)
        log.info("iteration %d: objective %.6f per utterance", iteration, objective)
        if not num_iters and objective - previous < CONVERGED_GAIN * len(model.within_cov):
            return model
        previous = objective
    if not num_iters:
        log.warning("EM had not converged after %d iterations. Give a larger `num_iters`.", MAX_ITERATIONS)
    return model


def first_estimate(stats: SpeakerStats, within_cov: Array, rank: int) -> Plda:
    """The speakers' means vary by Gamma + Lambda / n. Subtracting the second term leaves EM little to do."""
    psi, basis = diagonalise(stats.mean_scatter(), within_cov)
    # EM never leaves the subspace that it starts in, so no direction may start at zero.
    psi = np.maximum(psi - np.mean(1 / stats.counts), START_FLOOR * psi)[:rank]
    return Plda(within_cov @ basis[:rank].T * np.sqrt(psi), within_cov)


def train(
    stats: SpeakerStats, rank: int | None, num_iters: int | None, prior_within: Array, pseudo_utterances: float = 0.0
) -> Plda:
    """Simplified PLDA of the given rank. With None the rank is full, which is the two-covariance model.

    Lambda is estimated as if `pseudo_utterances` more utterances had shown the covariance `prior_within`.
    """
    share = pseudo_utterances / (stats.num_utterances + pseudo_utterances)

    def step(model: Plda) -> tuple[Plda, float]:
        accumulator = accumulate(model, stats, 1 / stats.num_utterances)
        return with_prior(model, update(accumulator), accumulator, prior_within, share)

    within_cov = (stats.within_scatter() + pseudo_utterances * prior_within) / (stats.within_dof + pseudo_utterances)
    return iterate(step, first_estimate(stats, within_cov, rank or len(within_cov)), num_iters)


def with_full_rank(model: Plda, stats: SpeakerStats) -> Plda:
    """Raise Gamma, in every direction, to the least variance that this data could tell from zero.

    With fewer speakers than dimensions the best fit is singular, and a singular prior cannot be adapted.
    """
    psi, basis = diagonalise(model.across_cov, model.within_cov)
    standard_error = np.sqrt(2 / stats.num_speakers) * np.mean(1 / stats.counts)
    return Plda(model.within_cov @ basis.T * np.sqrt(np.maximum(psi, standard_error)), model.within_cov)
