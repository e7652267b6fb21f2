"""Total variability (Dehak et al., 2011): an utterance's means are m + T w, and w ~ N(0, I).

Given counts N_c and centred sums F_c, the posterior of w has precision L = I + sum_c N_c T_c' S_c^-1 T_c and
mean L^-1 sum_c T_c' S_c^-1 F_c, which is the i-vector. S_c is the full covariance of the UBM's Gaussian c.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.blas import sgemm

from spkrec.arrays import Array, matrix_power, spans, symmetric
from spkrec.ivector import packed
from spkrec.ivector.model import Tvm, Ubm
from spkrec.resources import parallel_for

BATCH_UTTERANCES = 256  # enough for the products over packed matrices to run at full speed
POWER_PASSES = 3
PAPER_RANK = 600
UTTERANCES_PER_DIMENSION = 25
CONVERGED_SHARE = 0.05  # of the objective, gained in one iteration


@dataclass
class TvmAccumulator:
    """The two large sums are float32. They get few terms, one for each batch, so they keep five digits or more."""

    weighted_moments: Array  # (C, packed R): sum over utterances of N_c E[w w']
    cross_moments: Array  # (C, F, R): sum of F_c E[w]'
    prior_moment: Array  # (packed R,): sum of E[w w']
    log_likelihood: float  # the gain over T = 0
    count: int  # utterances

    def __iadd__(self, other: Self) -> Self:
        self.weighted_moments += other.weighted_moments
        self.cross_moments += other.cross_moments
        self.prior_moment += other.prior_moment
        self.log_likelihood += other.log_likelihood
        self.count += other.count
        return self


class Solver:
    """A model with every T_c' S_c^-1 T_c at hand, so that one product gives the precisions of a whole batch."""

    def __init__(self, tvm: Tvm) -> None:
        self.tvm = tvm
        self.grams = np.zeros((len(tvm.loadings), packed.size(tvm.rank)), np.float32)
        # S_c^-1 T_c, after a row of zeros. That row meets the count, so the statistics need not be copied without it.
        self.weighted_loadings = np.pad(tvm.loadings, ((0, 0), (1, 0), (0, 0)))
        whiteners = tvm.ubm.whiteners

        def prepare(gaussian: int) -> None:
            white = whiteners[gaussian] @ tvm.loadings[gaussian]
            self.weighted_loadings[gaussian, 1:] = whiteners[gaussian].T @ white
            packed.add_gram(self.grams[gaussian], white)

        parallel_for(prepare, range(len(self.grams)))

    def ivectors(self, statistics: Array) -> Array:
        """(utterances, C, 1 + F) to (utterances, R)."""
        return self.posteriors(statistics, second_moments=False)[0]

    def posteriors(self, statistics: Array, second_moments: bool) -> tuple[Array, Array, float]:
        """Return E[w], packed E[w w'] (scratch unless `second_moments`), and the log-likelihood gain."""
        rank, utterances = self.tvm.rank, len(statistics)
        linear = statistics.reshape(utterances, -1) @ self.weighted_loadings.reshape(-1, rank)
        matrices = statistics[:, :, 0].copy() @ self.grams
        matrices[:, packed.diagonal(rank)] += 1
        means, log_dets = linear.copy(), np.empty(utterances)

        def solve(group: slice) -> None:
            for utterance in range(group.start, group.stop):
                log_dets[utterance] = packed.factorise(matrices[utterance], rank)
                packed.solve(matrices[utterance], means[utterance : utterance + 1])
                if second_moments:
                    packed.invert(matrices[utterance], rank)
                    packed.add_gram(matrices[utterance], means[utterance : utterance + 1])

        parallel_for(solve, spans(utterances, 8))
        return means, matrices, float((linear * means).sum(dtype=np.float64) - log_dets.sum()) / 2


def usual_rank(num_utterances: int, num_gauss: int) -> int:
    """It reaches the paper's rank at half of the paper's 33,039 utterances. A small UBM cannot fill a large rank."""
    return int(np.clip(min(num_utterances // UTTERANCES_PER_DIMENSION, 2 * num_gauss), 10, PAPER_RANK))


def has_converged(objectives: list[float]) -> bool:
    return len(objectives) > 1 and objectives[-1] - objectives[-2] <= CONVERGED_SHARE * abs(objectives[-1])


def memory_needed(num_gauss: int, dim: int, rank: int, training: bool) -> int:
    """Peak bytes, roughly."""
    matrices, loadings = 4 * num_gauss * packed.size(rank), 4 * num_gauss * dim * rank
    batch = 4 * BATCH_UTTERANCES * (packed.size(rank) + 3 * num_gauss * dim)
    return batch + (2 * matrices + 4 * loadings if training else matrices + 2 * loadings)


def memory_to_extract(tvm: Tvm) -> int:
    num_gauss, dim, rank = tvm.loadings.shape
    return memory_needed(num_gauss, dim, rank, training=False)


def initialise(ubm: Ubm, rank: int, batches: Callable[[], Iterable[Array]], seed: int = 0) -> Tvm:
    """Start on the principal subspace of F_c / sqrt(N_c S_c), found by subspace iteration over `batches()`.

    If every utterance shared its frames among the Gaussians alike, that would be the answer. All the passes together
    cost less than one EM iteration, and save about ten.
    """
    deviations = np.sqrt(ubm.variances).astype(np.float32)
    image = np.random.default_rng(seed).standard_normal((ubm.means.size, rank), np.float32)
    for _ in range(POWER_PASSES):
        basis = image @ _inverse_root(image.T @ image)
        image, counts, utterances = np.zeros(basis.shape, np.float32), np.zeros(len(deviations)), 0
        for statistics in batches():
            scaled = statistics[:, :, 1:] / np.sqrt(statistics[:, :, :1] + 0.01)
            scaled /= deviations
            scaled = scaled.reshape(len(scaled), -1)
            _add_product(image, scaled, scaled @ basis)
            counts, utterances = counts + statistics[:, :, 0].sum(axis=0), utterances + len(statistics)
        image /= utterances
    loadings = (image @ _inverse_root(basis.T @ image)).reshape(*ubm.means.shape, rank)
    # Part of that spread is sampling noise, so start at half of it; minimum divergence then sets the scale.
    mean_counts = counts[:, None] / utterances
    loadings *= (deviations * np.sqrt(mean_counts + 0.01) / (mean_counts + 1) / 2)[:, :, None]
    return Tvm(ubm, loadings)


def _inverse_root(gram: Array) -> Array:
    """The symmetric root: unlike eigenvectors, it does not turn when rounding changes its input."""
    gram = symmetric(gram.astype(np.float64))
    return matrix_power(gram + (1e-6 * np.trace(gram) + 1e-30) * np.eye(len(gram)), -0.5).astype(np.float32)


def accumulate(tvm: Tvm, batches: Iterable[Array]) -> TvmAccumulator:
    """The E-step over batches of statistics, each (utterances, C, 1 + F)."""
    solver = Solver(tvm)
    weighted_moments = np.zeros(solver.grams.shape, np.float32)
    cross_moments = np.zeros(tvm.loadings.shape, np.float32)
    total = TvmAccumulator(weighted_moments, cross_moments, np.zeros(packed.size(tvm.rank)), 0.0, 0)
    for statistics in batches:
        _add_batch(solver, statistics, total)
    return total


def _add_batch(solver: Solver, statistics: Array, total: TvmAccumulator) -> None:
    means, moments, log_likelihood = solver.posteriors(statistics, second_moments=True)
    _add_product(total.weighted_moments, statistics[:, :, 0].copy(), moments)
    sums = statistics[:, :, 1:].reshape(len(statistics), -1)
    _add_product(total.cross_moments.reshape(-1, solver.tvm.rank), sums, means)
    total.prior_moment += moments.sum(axis=0, dtype=np.float64)
    total.log_likelihood += log_likelihood
    total.count += len(statistics)


def _add_product(total: Array, left: Array, right: Array) -> None:
    """total += left' right, in place. BLAS goes by columns, so it gets the transposes."""
    assert total.dtype == np.float32 and total.flags.c_contiguous  # otherwise scipy would add to a copy
    sgemm(1.0, right.T, left.T, beta=1.0, c=total.T, trans_b=True, overwrite_c=True)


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
