from itertools import pairwise

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import logsumexp
from scipy.stats import norm
from support import gaussian, ok, stored

from spkrec.ivector import tvm, ubm
from spkrec.ivector.model import Tvm, Ubm
from spkrec.ivector.posteriors import Aligner


def random_ubm(random, num_gauss, dim, spread=2.0):
    shape = (num_gauss, dim)
    return Ubm(
        random.dirichlet([5] * num_gauss), 3 + spread * random.standard_normal(shape), random.uniform(0.5, 2, shape)
    )


def sample(random, model, count):
    chosen = random.choice(len(model.weights), count, p=model.weights)
    return random.normal(model.means[chosen], np.sqrt(model.variances[chosen])).astype(np.float32)


def drawn_statistics(random, model, utterances):
    counts = random.uniform(5, 30, (utterances, len(model.loadings), 1))
    shifts = np.einsum("cfr,nr->ncf", model.loadings, random.standard_normal((utterances, model.rank)))
    sums = random.normal(counts * shifts, np.sqrt(counts * model.ubm.variances))
    return np.concatenate([counts, sums], axis=2, dtype=np.float32)


@pytest.mark.parametrize("num_gauss", [1, 5, 32, 70])
@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-3), (False, 0.1)])
def test_statistics_match_the_formulas(num_gauss, exact, tolerance):
    random = np.random.default_rng(num_gauss)
    model = random_ubm(random, num_gauss, 6)
    frames = sample(random, model, 300)
    joint = np.log(model.weights) + norm.logpdf(frames[:, None], model.means, np.sqrt(model.variances)).sum(axis=2)
    posteriors = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    aligner = Aligner(model, exact)
    found = aligner.statistics(frames)
    np.testing.assert_allclose(found[:, 0], posteriors.sum(axis=0), atol=tolerance)
    expected = np.einsum("tc,tcf->cf", posteriors, frames[:, None] - model.means)
    np.testing.assert_allclose(found[:, 1:], expected, atol=2 * tolerance)
    assert aligner.moments(frames, 2)[1] == pytest.approx(logsumexp(joint, axis=1).sum(), rel=tolerance / 100)


@pytest.mark.parametrize("rank", [1, 4, 7])
def test_ivectors_and_a_step_of_em_match_the_formulas(rank):
    random = np.random.default_rng(rank)
    model = Tvm(random_ubm(random, 6, 3), (0.3 * random.standard_normal((6, 3, rank))).astype(np.float32))
    statistics = drawn_statistics(random, model, 20)
    loadings, precisions = model.loadings.reshape(18, rank).astype(float), np.diag(1 / model.ubm.variances.ravel())
    means, moments = [], []
    for utterance in statistics:
        cov = np.linalg.inv(np.eye(rank) + loadings.T @ precisions @ np.diag(np.repeat(utterance[:, 0], 3)) @ loadings)
        means.append(cov @ loadings.T @ precisions @ utterance[:, 1:].ravel())
        moments.append(cov + np.outer(means[-1], means[-1]))
    np.testing.assert_allclose(tvm.Solver(model).ivectors(statistics), means, atol=1e-4)

    weighted, cross = (
        np.einsum("nc,nrs->crs", statistics[:, :, 0], moments),
        np.einsum("ncf,nr->cfr", statistics[:, :, 1:], means),
    )
    expected = cross @ np.linalg.inv(weighted) @ np.linalg.cholesky(np.mean(moments, axis=0))
    found = tvm.update(model, tvm.accumulate(model, np.array_split(statistics, 3)))
    np.testing.assert_allclose(found.loadings, expected, atol=1e-4)


def test_ubm_training_rises_and_finds_a_known_model():
    random = np.random.default_rng(0)
    truth = random_ubm(random, 4, 5, spread=5)
    frames = sample(random, truth, 40_000)
    model, objectives = ubm.initialise(frames[:2000], 4), []
    for _ in range(6):
        accumulator = ubm.accumulate(model, np.array_split(frames, 5), exact=True)
        objectives.append(accumulator.log_likelihood / accumulator.count)
        model = ubm.update(model, accumulator)
    assert all(later >= earlier - 1e-5 for earlier, later in pairwise(objectives))
    for name, tolerance in {"weights": 0.01, "means": 0.06, "variances": 0.15}.items():
        found, expected = (getattr(each, name)[each.means[:, 0].argsort()] for each in (model, truth))
        np.testing.assert_allclose(found, expected, atol=tolerance)


def test_a_starved_gaussian_is_replaced_and_variances_are_floored():
    frames = np.random.default_rng(0).standard_normal((1000, 2)).astype(np.float32)
    frames[:200] = 8
    model = Ubm(np.full(3, 1 / 3), np.array([[0.0, 0], [8, 8], [-50, -50]]), np.ones((3, 2)))
    model = ubm.update(model, ubm.accumulate(model, [frames]))
    np.testing.assert_allclose(model.weights, [0.4, 0.2, 0.4], atol=1e-3)
    assert np.abs(model.means[2]).max() < 1
    np.testing.assert_allclose(model.variances[1], ubm.VARIANCE_FLOOR * frames.var(axis=0), rtol=1e-3)


def test_tvm_training_rises_and_finds_a_known_model():
    random = np.random.default_rng(0)
    truth = Tvm(random_ubm(random, 8, 4), (0.4 * random.standard_normal((8, 4, 3))).astype(np.float32))
    statistics = drawn_statistics(random, truth, 3000)
    model, objectives = tvm.initialise(truth.ubm, 3, lambda: [statistics]), []
    for _ in range(6):
        accumulator = tvm.accumulate(model, [statistics])
        objectives.append(accumulator.log_likelihood / accumulator.count)
        model = tvm.update(model, accumulator)
    assert all(later >= earlier - 1e-4 for earlier, later in pairwise(objectives))
    found, expected = model.loadings.reshape(32, 3), truth.loadings.reshape(32, 3)
    assert subspace_angles(found, expected).max() < 0.03
    assert np.linalg.norm(found @ found.T - expected @ expected.T) < 0.08 * np.linalg.norm(expected @ expected.T)


def test_features_statistics_threads_and_the_exact_path_give_the_same_ivectors(audio_files):
    expected = stored("ivectors.h5", "vectors")
    ok("extract-ivectors --num-threads 3 tvm.h5 feats.h5 direct.h5")
    np.testing.assert_allclose(stored("direct.h5", "vectors"), expected, atol=1e-5)
    ok("extract-ivectors --exact tvm.h5 feats.h5 exact.h5")
    np.testing.assert_allclose(stored("exact.h5", "vectors"), expected, atol=0.01)


def test_correlations_are_measured_and_used():
    random, true = np.random.default_rng(0), np.array([[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 1]]])
    model = Ubm(np.full(2, 0.5), np.array([[-20.0, 0], [20, 0]]), np.full((2, 2), 4.0))
    frames = np.vstack([gaussian(random, mean, 4 * cov, 5000) for mean, cov in zip(model.means, true, strict=True)])
    model = ubm.with_correlations(model, frames.astype(np.float32))
    np.testing.assert_allclose(model.correlations, true, atol=0.04)
    loadings, statistics = (
        random.normal(size=(2, 2, 3)).astype(np.float32),
        random.uniform(1, 9, (1, 2, 3)).astype(np.float32),
    )
    weighted = np.linalg.solve(4 * model.correlations, loadings)
    precision = np.eye(3) + np.einsum("c,cfr,cfs->rs", statistics[0, :, 0], weighted, loadings)
    expected = np.linalg.solve(precision, np.einsum("cfr,cf->r", weighted, statistics[0, :, 1:]))
    np.testing.assert_allclose(tvm.Solver(Tvm(model, loadings)).ivectors(statistics)[0], expected, rtol=1e-3)


def test_default_sizes_follow_the_data_and_reach_the_papers():
    assert (ubm.usual_size(110_000), tvm.usual_rank(436, 32)) == (32, 17)
    assert (ubm.usual_size(33_039 * 15_000), tvm.usual_rank(33_039, 2048)) == (2048, 600)


def test_training_stops_when_it_has_converged(audio_files):
    for command in ("train-ubm feats.h5 own-ubm.h5", "train-tvm ubm.h5 stats.h5 own-tvm.h5"):
        assert 2 <= ok(command).stderr.count("iteration") < 10
