"""Posterior-weighted sums of frames: the E-step of the UBM, and the Baum-Welch statistics of an utterance."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkrec.arrays import Array, aligned, spans
from spkrec.ivector.kernel import TILE, add_frames
from spkrec.ivector.model import Ubm
from spkrec.resources import parallel_map

BEAM = 7.0  # a Gaussian under e^-7 of a frame's best is dropped
BLOCK_ENTRIES = 96 * 2048  # log-likelihoods held at once, which stay in the cache
POWER_FRAMES = 3072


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
        # BLAS multiplies matrices as small as a tile without first copying them, which is a third faster.
        tiles = np.hstack([columns, padding]).reshape(len(columns), -1, TILE).swapaxes(0, 1)
        self.tiles = aligned(*tiles.shape)
        self.tiles[:] = tiles

    def moments(self, frames: Array, order: int) -> tuple[Array, float]:
        """Return the sums over frames of P(c | x) [1, x, ..., x^order], (C, 1 + order F), and their log-likelihood.

        Here x is a frame less `center`.
        """
        sums, log_likelihood = np.zeros((len(self.tiles) * TILE, 1 + order * frames.shape[1])), 0.0
        scratch = aligned(max(16, BLOCK_ENTRIES // len(sums)), len(self.tiles), TILE)
        for powers in self._powers(frames, len(scratch)):
            log_joint = scratch[: len(powers)]
            np.matmul(powers, self.tiles, out=log_joint.swapaxes(0, 1))
            if self.exact:
                log_likelihood += _add_frames_exactly(log_joint.reshape(len(powers), -1), powers, sums)
            else:
                log_likelihood += add_frames(log_joint, powers, BEAM, sums)
        return sums[: len(self.means)], log_likelihood

    def _powers(self, frames: Array, size: int) -> Iterator[Array]:
        """[1, x, x^2] of `size` frames at a time."""
        for block in spans(len(frames), POWER_FRAMES):
            centred = frames[block] - self.center
            powers = np.hstack([np.ones_like(centred[:, :1]), centred, centred**2], dtype=np.float32)
            yield from (powers[part] for part in spans(len(powers), size))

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
