"""Total variability (Dehak et al., 2011): an utterance's means are m + T w, and w ~ N(0, I).

Given counts N_c and centred sums F_c, the posterior of w has precision L = I + sum_c N_c T_c' S_c^-1 T_c and
mean L^-1 sum_c T_c' S_c^-1 F_c, which is the i-vector. S_c is the UBM's covariance.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from spkrec.arrays import Array, matrix_power, spans, symmetric
from spkrec.ivector import packed
from spkrec.ivector.model import Tvm, Ubm
from spkrec.resources import parallel_for

BATCH_CUTS = 256  # enough for the products over packed matrices to run at full speed
TILE = 1024
POWER_PASSES = 5


@dataclass
class TvmAccumulator:
    weighted_moments: Array  # (C, packed R): sum over cuts of N_c E[w w']
    cross_moments: Array  # (C, F, R): sum of F_c E[w]'
    prior_moment: Array  # (packed R,): sum of E[w w']
    log_likelihood: float  # the gain over T = 0
    count: int  # cuts

    def __iadd__(self, other: Self) -> Self:
        self.weighted_moments += other.weighted_moments
        self.cross_moments += other.cross_moments
        self.prior_moment += other.prior_moment
        self.log_likelihood += other.log_likelihood
        self.count += other.count
        return self


class Extractor:
    """A model with every T_c' S_c^-1 T_c at hand, so that one product gives the precisions of a whole batch."""

    def __init__(self, tvm: Tvm) -> None:
        self.tvm = tvm
        self.precisions = (1 / tvm.ubm.variances).astype(np.float32)
        self.grams = np.zeros((len(tvm.loadings), packed.size(tvm.rank)), np.float32)
        scales = np.sqrt(self.precisions)[:, :, None]
        parallel_for(lambda c: packed.add_gram(self.grams[c], scales[c] * tvm.loadings[c]), range(len(self.grams)))

    def ivectors(self, statistics: Array) -> Array:
        """(cuts, C, 1 + F) to (cuts, R)."""
        return self.posteriors(statistics, second_moments=False)[0]

    def posteriors(self, statistics: Array, second_moments: bool) -> tuple[Array, Array, float]:
        """Return E[w], packed E[w w'] (scratch unless `second_moments`), and the log-likelihood gain."""
        rank, cuts = self.tvm.rank, len(statistics)
        linear = (statistics[:, :, 1:] * self.precisions).reshape(cuts, -1) @ self.tvm.loadings.reshape(-1, rank)
        matrices = statistics[:, :, 0].copy() @ self.grams
        matrices[:, packed.diagonal(rank)] += 1
        means, log_dets = linear.copy(), np.empty(cuts)

        def solve(group: slice) -> None:
            for cut in range(group.start, group.stop):
                log_dets[cut] = packed.factorise(matrices[cut], rank)
                packed.solve(matrices[cut], means[cut : cut + 1])
                if second_moments:
                    packed.invert(matrices[cut], rank)
                    packed.add_gram(matrices[cut], means[cut : cut + 1])

        parallel_for(solve, spans(cuts, 8))
        return means, matrices, float((linear * means).sum(dtype=np.float64) - log_dets.sum()) / 2


def memory_needed(num_gauss: int, dim: int, rank: int, training: bool) -> int:
    """Peak bytes, roughly."""
    matrices, loadings = 4 * num_gauss * packed.size(rank), 4 * num_gauss * dim * rank
    batch = 4 * BATCH_CUTS * (packed.size(rank) + 3 * num_gauss * dim)
    return batch + (3 * matrices + 4 * loadings if training else matrices + loadings)


def initialise(ubm: Ubm, rank: int, batches: Callable[[], Iterable[Array]], seed: int = 0) -> Tvm:
    """Start on the principal subspace of F_c / sqrt(N_c S_c), found by subspace iteration over `batches()`.

    If every cut shared its frames among the Gaussians alike, that would be the answer. All the passes together
    cost less than one EM iteration, and save about ten.
    """
    deviations = np.sqrt(ubm.variances).astype(np.float32)
    image = np.random.default_rng(seed).standard_normal((ubm.means.size, rank), np.float32)
    for _ in range(POWER_PASSES):
        basis = image @ _inverse_root(image.T @ image)
        image, counts, cuts = np.zeros_like(basis), np.zeros(len(deviations)), 0
        for statistics in batches():
            scaled = statistics[:, :, 1:] / np.sqrt(statistics[:, :, :1] + 0.01)
            scaled /= deviations
            scaled = scaled.reshape(len(scaled), -1)
            _add_product(image, scaled, scaled @ basis)
            counts, cuts = counts + statistics[:, :, 0].sum(axis=0), cuts + len(statistics)
        image /= cuts
    loadings = (image @ _inverse_root(basis.T @ image)).reshape(*ubm.means.shape, rank)
    # Part of that spread is sampling noise, so start at half of it; minimum divergence then sets the scale.
    mean_counts = counts[:, None] / cuts
    loadings *= (deviations * np.sqrt(mean_counts + 0.01) / (mean_counts + 1) / 2)[:, :, None]
    return Tvm(ubm, loadings)


def _inverse_root(gram: Array) -> Array:
    """The symmetric root: unlike eigenvectors, it does not turn when rounding changes its input."""
    gram = symmetric(gram.astype(np.float64))
    return matrix_power(gram + (1e-6 * np.trace(gram) + 1e-30) * np.eye(len(gram)), -0.5).astype(np.float32)


def accumulate(tvm: Tvm, batches: Iterable[Array]) -> TvmAccumulator:
    """The E-step over batches of statistics, each (cuts, C, 1 + F)."""
    extractor = Extractor(tvm)
    shape = extractor.grams.shape
    total = TvmAccumulator(np.zeros(shape), np.zeros(tvm.loadings.shape), np.zeros(shape[1]), 0.0, 0)
    for statistics in batches:
        _add_batch(extractor, statistics, total)
    return total


def _add_batch(extractor: Extractor, statistics: Array, total: TvmAccumulator) -> None:
    means, moments, log_likelihood = extractor.posteriors(statistics, second_moments=True)
    _add_product(total.weighted_moments, statistics[:, :, 0].copy(), moments)
    sums = statistics[:, :, 1:].reshape(len(statistics), -1)
    _add_product(total.cross_moments.reshape(-1, extractor.tvm.rank), sums, means)
    total.prior_moment += moments.sum(axis=0, dtype=np.float64)
    total.log_likelihood += log_likelihood
    total.count += len(statistics)


def _add_product(total: Array, left: Array, right: Array) -> None:
    """total += left' right, tile by tile, so the float32 product never stands whole beside the float64 sum."""

    def add(tile: tuple[slice, slice]) -> None:
        total[tile] += left[:, tile[0]].T @ right[:, tile[1]]

    rows, columns = total.shape
    parallel_for(add, [(a, b) for a in spans(rows, TILE) for b in spans(columns, TILE)])


def update(tvm: Tvm, accumulator: TvmAccumulator) -> Tvm:
    """The M-step, then minimum divergence: T absorbs the covariance that the i-vectors turned out to have."""
    rank = tvm.rank
    prior_root = np.linalg.cholesky(packed.unpack(accumulator.prior_moment / accumulator.count, rank))
    prior_root = prior_root.astype(np.float32)
    loadings = tvm.loadings.copy()

    def solve(gaussian: int) -> None:
        moment = accumulator.weighted_moments[gaussian].astype(np.float32)
        if moment[packed.diagonal(rank)].max() > 1e-6:  # a Gaussian that saw no frame keeps its loadings
            loadings[gaussian] = accumulator.cross_moments[gaussian]
            packed.factorise(moment, rank)
            packed.solve(moment, loadings[gaussian])
        loadings[gaussian] = loadings[gaussian] @ prior_root

    parallel_for(solve, range(len(loadings)))
    return Tvm(tvm.ubm, loadings)
