"""Training the universal background model by EM: `initialise`, then `accumulate` and `update` in turn."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.ivector.model import Ubm
from spkrec.ivector.posteriors import Aligner
from spkrec.resources import parallel_map

log = logging.getLogger(__name__)

VARIANCE_FLOOR = 0.01  # as a share of each feature's overall variance
STARVED_FRAMES = 5.0
FRAMES_PER_GAUSSIAN = 20  # the fewest that training accepts
SAMPLE_PER_GAUSSIAN = 200  # what `initialise` should be given
SAMPLE_ITERATIONS = 10
PAPER_GAUSSIANS = 2048
USUAL_FRAMES_PER_GAUSSIAN = 3000
CORRELATION_FRAMES_PER_GAUSSIAN = 1000  # what `with_correlations` should be given
CONVERGED_GAIN = 0.25  # of the log-likelihood of a frame, in one iteration


@dataclass
class UbmAccumulator:
    moments: Array  # (C, 1 + 2F): sums of P(c | x) [1, x, x^2], with x relative to the model's center
    log_likelihood: float
    count: int  # frames

    def __iadd__(self, other: Self) -> Self:
        self.moments += other.moments
        self.log_likelihood += other.log_likelihood
        self.count += other.count
        return self


def usual_size(num_frames: int) -> int:
    """A power of two. Beyond 256 it grows with the root of the data, and reaches the paper's size at 70 hours."""
    size = max(num_frames / USUAL_FRAMES_PER_GAUSSIAN, 8)
    return min(2 ** round(np.log2(min(size, np.sqrt(256 * size)))), PAPER_GAUSSIANS)


def has_converged(objectives: list[float]) -> bool:
    return len(objectives) > 1 and objectives[-1] - objectives[-2] <= CONVERGED_GAIN


def initialise(sample: Array, num_gauss: int, exact: bool = False) -> Ubm:
    """Start the means on different frames, and refine them on `sample`, (frames, F), which is in random order."""
    variances = np.maximum(sample.var(axis=0, dtype=np.float64), 1e-10)
    # Half the overall variance: near enough for EM, and narrow enough for pruning to pay from the start.
    ubm = Ubm(
        np.full(num_gauss, 1 / num_gauss), sample[:num_gauss].astype(float), np.tile(variances / 2, (num_gauss, 1))
    )
    for _ in range(SAMPLE_ITERATIONS):
        ubm = update(ubm, accumulate(ubm, (sample[part] for part in spans(len(sample), 1 << 13)), exact))
    return ubm


def accumulate(ubm: Ubm, batches: Iterable[Array], exact: bool = False) -> UbmAccumulator:
    """The E-step over batches of frames, each (frames, F)."""
    aligner = Aligner(ubm, exact)
    num_gauss, dim = ubm.means.shape
    total = UbmAccumulator(np.zeros((num_gauss, 1 + 2 * dim)), 0.0, 0)
    for part in parallel_map(lambda frames: UbmAccumulator(*aligner.moments(frames, 2), len(frames)), batches):
        total += part
    return total


def update(ubm: Ubm, accumulator: UbmAccumulator) -> Ubm:
    """The M-step, with variance floors. A starved Gaussian is replaced by half of the heaviest."""
    counts = accumulator.moments[:, 0].copy()
    first, second = np.hsplit(accumulator.moments[:, 1:], 2)
    overall = second.sum(axis=0) / counts.sum() - (first.sum(axis=0) / counts.sum()) ** 2
    safe_counts = np.maximum(counts, 1e-10)[:, None]
    means = first / safe_counts
    variances = np.maximum(second / safe_counts - means**2, np.maximum(VARIANCE_FLOOR * overall, 1e-10))

    starved = np.flatnonzero(counts < min(STARVED_FRAMES, counts.mean() / 2))
    for gaussian in starved:
        donor = counts.argmax()
        step = 0.2 * np.sqrt(variances[donor])
        counts[[gaussian, donor]] = (counts[gaussian] + counts[donor]) / 2
        means[gaussian], variances[gaussian] = means[donor] + step, variances[donor]
        means[donor] -= step
    if len(starved):
        log.info("replaced %d starved Gaussians by splitting the heaviest", len(starved))
    return Ubm(counts / counts.sum(), means + ubm.center, variances)


def with_correlations(ubm: Ubm, sample: Array) -> Ubm:
    """Measure how the features vary together among the frames that each Gaussian explains best.

    This gives the extractor the benefit of full covariances, while posteriors keep the speed of diagonal ones.
    """
    (num_gauss, dim), centred = ubm.means.shape, ubm.means - ubm.center
    constant = np.log(ubm.weights) - (centred**2 / ubm.variances + np.log(ubm.variances)).sum(axis=1) / 2
    weights = np.vstack([(centred / ubm.variances).T, -0.5 / ubm.variances.T], dtype=np.float32)

    def best_of(block: slice) -> Array:
        frames = sample[block] - ubm.center
        return (np.hstack([frames, frames**2]) @ weights + constant.astype(np.float32)).argmax(axis=1)

    best = np.concatenate(list(parallel_map(best_of, spans(len(sample), 1024))))
    correlations = np.empty((num_gauss, dim, dim), np.float32)
    for gaussian, rows in enumerate(np.split(best.argsort(), np.bincount(best, minlength=num_gauss).cumsum()[:-1])):
        deviations = (sample[rows] - ubm.means[gaussian]) / np.sqrt(ubm.variances[gaussian])
        # Some uncorrelated frames are added, so that a Gaussian with few frames stays near the diagonal.
        scatter = deviations.T @ deviations + max(dim, len(rows) / 100) * np.eye(dim)
        correlations[gaussian] = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
    return replace(ubm, correlations=correlations)
