"""The PLDA of Prince and Elder: x = F h + G z + e, with a session subspace G and diagonal noise.

Integrating z out leaves simplified PLDA with Lambda = G G' + diag(noise), so its E-step serves here too.
"""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import plda
from spkrec.backend.plda import Plda, PldaAccumulator
from spkrec.backend.speakers import SpeakerStats

NOISE_FLOOR = 1e-3  # as a share of each dimension's variance


@dataclass(frozen=True)
class FullPlda(Plda):
    session_loadings: Array  # G, (D, Q)
    noise: Array  # the diagonal of Sigma, (D,)


def _model(loadings: Array, session_loadings: Array, noise: Array, variances: Array) -> FullPlda:
    noise = np.maximum(noise, NOISE_FLOOR * variances)
    return FullPlda(loadings, session_loadings @ session_loadings.T + np.diag(noise), session_loadings, noise)


def initialise(stats: SpeakerStats, rank: int, session_rank: int) -> FullPlda:
    """G takes half of the within-speaker variance on its leading axes, and the noise takes the rest."""
    within_cov = stats.within_scatter() / stats.within_dof
    values, axes = np.linalg.eigh(within_cov)
    session_loadings = (axes * np.sqrt(values.clip(0) / 2))[:, ::-1][:, :session_rank]
    noise = np.diag(within_cov) - (session_loadings**2).sum(axis=1)
    variances = np.diag(stats.scatter) / stats.num_utterances
    within_cov = _model(np.empty(0), session_loadings, noise, variances).within_cov
    return _model(plda.first_estimate(stats, within_cov, rank).loadings, session_loadings, noise, variances)


def update(model: FullPlda, accumulator: PldaAccumulator) -> FullPlda:
    """The joint M-step for [F G] and the noise, then minimum divergence for both."""
    loadings, session_loadings = model.loadings, model.session_loadings
    scatter, cross, utterances = accumulator.scatter, accumulator.cross_moment, accumulator.utterances
    # Given h, z ~ N(gain (x - F h), session_cov).
    scaled = session_loadings.T / model.noise
    session_cov = np.linalg.inv(np.eye(len(scaled)) + scaled @ session_loadings)
    gain = session_cov @ scaled
    x_z = (scatter - cross @ loadings.T) @ gain.T
    h_z = (cross.T - accumulator.utterance_moment @ loadings.T) @ gain.T
    z_z = utterances * session_cov + gain @ accumulator.residual_scatter(loadings) @ gain.T

    crosses = np.hstack([cross, x_z])
    both = np.linalg.solve(np.block([[accumulator.utterance_moment, h_z], [h_z.T, z_z]]), crosses.T).T
    loadings, session_loadings = np.hsplit(both, [loadings.shape[1]])
    return _model(
        loadings @ np.linalg.cholesky(accumulator.speaker_moment / accumulator.speakers),
        session_loadings @ np.linalg.cholesky(z_z / utterances),
        (np.diag(scatter) - (both * crosses).sum(axis=1)) / utterances,
        np.diag(scatter) / utterances,
    )


def train(stats: SpeakerStats, rank: int, session_rank: int, num_iters: int | None) -> FullPlda:
    def step(model: FullPlda) -> tuple[FullPlda, float]:
        accumulator = plda.accumulate(model, stats, 1 / stats.num_utterances)
        return update(model, accumulator), accumulator.log_likelihood

    return plda.iterate(step, initialise(stats, rank, session_rank), num_iters)
