"""Posterior-weighted sums of frames: the E-step of the UBM, and the Baum-Welch statistics of an utterance."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkrec.arrays import Array, aligned, spans
from spkrec.ivector.kernel import TILE, add_frames
from spkrec.ivector.model import Ubm
from spkrec.resources import parallel_map

BEAM = 7.0  # a Gaussian under e^-7 of a frame's best is dropped
BLOCK_FRAMES = 384  # at once. With fewer, BLAS spends its time copying the model. With more, they leave the cache.


class Aligner:
    """A UBM arranged so that one matrix product with [1, x, x^2] gives log p(x, Gaussian)."""

    def __init__(self, ubm: Ubm, exact: bool = False) -> None:
        self.exact = exact
        self.center = ubm.center
        self.means = ubm.means - self.center
        constant = np.log(ubm.weights) - (self.means**2 / ubm.variances + np.log(2 * np.pi * ubm.variances)).sum(1) / 2
        columns = np.vstack([constant, (self.means / ubm.variances).T, -0.5 / ubm.variances.T])
        padding = np.zeros((len(columns), -len(constant) % TILE))
        padding[0] = -1e30  # Gaussians that never win fill the last tile
        self.columns = np.hstack([columns, padding]).astype(np.float32)

    def moments(self, frames: Array, order: int) -> tuple[Array, float]:
        """Return the sums over frames of P(c | x) [1, x, ..., x^order], (C, 1 + order F), and their log-likelihood.

        Here x is a frame less `center`.
        """
        padded_size = self.columns.shape[1]
        sums = np.zeros((padded_size, 1 + order * frames.shape[1]))
        scratch = aligned(min(len(frames), BLOCK_FRAMES), padded_size)
        log_likelihood = 0.0
        for block in spans(len(frames), BLOCK_FRAMES):
            centred = frames[block] - self.center
            powers = np.hstack([np.ones_like(centred[:, :1]), centred, centred**2], dtype=np.float32)
            log_joint = np.matmul(powers, self.columns, out=scratch[: len(powers)])
            if self.exact:
                log_likelihood += _add_frames_exactly(log_joint, powers, sums)
            else:
                log_likelihood += add_frames(log_joint, powers, BEAM, sums)
        return sums[: len(self.means)], log_likelihood

    def statistics(self, frames: Array) -> Array:
        """Baum-Welch statistics of one utterance, (C, 1 + F): the count N_c, then sum_t P(c | x_t) (x_t - m_c)."""
        sums, _ = self.moments(frames, order=1)
        sums[:, 1:] -= sums[:, :1] * self.means
        return sums.astype(np.float32)

    def stream(self, utterances: Iterable[Array]) -> Iterator[Array]:
        """`statistics` of each utterance in turn, on all threads."""
        return parallel_map(self.statistics, utterances)


def _add_frames_exactly(log_joint: Array, powers: Array, sums: Array) -> float:
    best = log_joint.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(log_joint - best, -60))  # any lower and slow denormal numbers appear
    norms = shares.sum(axis=1, keepdims=True)
    sums += (shares / norms).T @ powers[:, : sums.shape[1]]
    return float((best + np.log(norms)).sum(dtype=np.float64))
