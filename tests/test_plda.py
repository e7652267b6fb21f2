"""Training and supervised adaptation, against the likelihood of each speaker's stacked vectors."""

import logging
import re
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import Domain, random_cov

from spkrec.backend import adaptation, full_plda, plda, tuning
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.methods import WITH_LABELS
from spkrec.backend.model import Backend, Chain
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import Labelled, speaker_stats
from spkrec.backend.training import Design

DIM = 4


def draw(seed, num_speakers, most_utterances, dim=DIM):
    domain = Domain(dim, seed)
    domain.mean[:] = 0
    data = domain.labelled(num_speakers, domain.random.integers(1, most_utterances + 1, num_speakers))
    return domain, data, speaker_stats(data, np.asarray)


def likelihood(data, across, within):
    """Per utterance."""
    total = 0
    for speaker in data.speaker_numbers:
        utterances = data.vectors[data.speakers == speaker]
        cov = np.kron(np.ones((len(utterances),) * 2), across) + np.kron(np.eye(len(utterances)), within)
        total += multivariate_normal.logpdf(utterances.ravel(), cov=cov)
    return total / len(data.vectors)


def largest_slope(objective, model, rank):
    """Along random changes to F and to Lambda."""
    random, loadings = np.random.default_rng(0), plda.Plda.from_covs(model.across_cov, model.within_cov, rank).loadings
    slopes = []
    for _ in range(4):
        turn, stretch = random.standard_normal(loadings.shape), random_cov(random, DIM) - np.eye(DIM)
        ends = [objective((f := loadings + h * turn) @ f.T, model.within_cov + h * stretch) for h in (1e-5, -1e-5)]
        slopes.append(abs(ends[0] - ends[1]) / 2e-5)
    return max(slopes)


def as_backend(model, rank):
    return Backend(Chain(np.zeros(DIM), np.eye(DIM), False), np.zeros(DIM), model.across_cov, model.within_cov, rank)


@pytest.fixture
def objectives(caplog, monkeypatch):
    """Returns those logged since the last call, which must never fall."""
    monkeypatch.setattr(logging.getLogger("spkrec"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("spkrec"), "propagate", False)
    caplog.set_level(logging.INFO, "spkrec")

    def logged():
        values = [float(value) for value in re.findall(r"objective (\S+)", caplog.text)]
        caplog.clear()
        assert values and all(later >= earlier - 2e-6 for earlier, later in pairwise(values))
        return values

    return logged


@pytest.mark.parametrize("rank", [2, DIM, None])
def test_training_rises_to_a_stationary_point(rank, objectives):
    _, data, stats = draw(1, 60, 6)
    model = plda.train(stats, rank, 400, np.eye(DIM))
    assert objectives()[-1] == pytest.approx(likelihood(data, model.across_cov, model.within_cov), abs=1e-5)
    assert largest_slope(lambda *covs: likelihood(data, *covs), model, rank or DIM) < 1e-4


@pytest.mark.parametrize("kind", ["splda", "two-cov", "full"])
def test_training_finds_a_known_model(kind):
    domain, _, stats = draw(1, 8000, 8)
    if kind == "full":
        model = full_plda.train(stats, DIM, 1, 100)
        np.testing.assert_allclose(model.noise, 0.3, atol=0.05)
    else:
        model = plda.train(stats, DIM if kind == "splda" else None, 20, np.eye(DIM))
    np.testing.assert_allclose(model.across_cov, domain.across, atol=0.08)
    np.testing.assert_allclose(model.within_cov, domain.within, atol=0.05)


def test_full_plda_rises(objectives):
    _, data, stats = draw(3, 40, 5, dim=6)
    model = full_plda.train(stats, 2, 2, 300)
    assert objectives()[-1] == pytest.approx(likelihood(data, model.across_cov, model.within_cov), abs=1e-4)


@pytest.fixture(scope="module")
def domains():
    """They differ greatly in utterances per speaker, which is what exposes a wrong minimum-divergence step."""
    _, old, old_stats = draw(1, 80, 3)
    _, new, new_stats = draw(2, 15, 16)
    return old, old_stats, new, new_stats


@pytest.mark.parametrize("method", WITH_LABELS)
def test_end_points_in_alpha(method, domains):
    _, old_stats, new, new_stats = domains
    model = as_backend(plda.train(old_stats, None, 500, np.eye(DIM)), DIM)
    task = Task(model, new_stats, old_stats, 1000)
    barely, wholly = (adaptation.adapt(task, method, Alpha(alpha, alpha)) for alpha in (1e-7, 1))
    np.testing.assert_allclose(barely.across_cov, model.across_cov, atol=2e-3)
    np.testing.assert_allclose(barely.within_cov, model.within_cov, atol=2e-3)
    if method == "map":
        means = np.array([new.vectors[new.speakers == speaker].mean(axis=0) for speaker in new.speaker_numbers])
        residuals = new.vectors - means[new.speakers]
        expected = means.T @ means / len(means), residuals.T @ residuals / len(residuals)
    else:
        fitted = plda.train(new_stats, DIM, 1000, np.eye(DIM))
        expected = fitted.across_cov, fitted.within_cov
    np.testing.assert_allclose([wholly.across_cov, wholly.within_cov], expected, atol=5e-3)


def test_weighted_likelihood_rises_to_a_stationary_point(domains, objectives):
    old, old_stats, new, new_stats = domains
    task = Task(as_backend(plda.train(old_stats, 2, 10, np.eye(DIM)), 2), new_stats, old_stats, 400)
    objectives()
    assert task.in_domain_model and objectives()  # the start has an EM of its own
    model = adaptation.adapt(task, "weighted-likelihood", Alpha(0.3, 0.3))

    def objective(*covs):
        return 0.3 * likelihood(new, *covs) + 0.7 * likelihood(old, *covs)

    assert objectives()[-1] == pytest.approx(objective(model.across_cov, model.within_cov), abs=1e-5)
    assert largest_slope(objective, model, 2) < 1e-4


@pytest.mark.parametrize("alpha", [Alpha(0.4, 0.4), Alpha(0.2, 0.7)])
def test_variational_rises_to_a_stationary_point(alpha, domains, objectives):
    _, old_stats, new, new_stats = domains
    old = as_backend(plda.train(old_stats, None, 10, np.eye(DIM)), DIM)
    objectives()
    task = Task(old, new_stats, num_iters=200)
    assert task.in_domain_model and objectives()
    model = adaptation.adapt(task, "variational", alpha)

    def divergence(prior, cov):
        ratio = np.linalg.solve(cov, prior)
        return (np.trace(ratio) - DIM - np.log(np.linalg.det(ratio))) / 2

    def objective(across, within):
        penalty = (1 / alpha.across - 1) * 15 / len(new.vectors) * divergence(old.across_cov, across)
        return likelihood(new, across, within) - penalty - (1 / alpha.within - 1) * divergence(old.within_cov, within)

    assert objectives()[-1] == pytest.approx(objective(model.across_cov, model.within_cov), abs=1e-5)
    assert largest_slope(objective, model, DIM) < 1e-4


def test_interpolation_mixes_covariances_with_a_weight_for_each(domains):
    _, old_stats, _, new_stats = domains
    old, new = (plda.train(stats, 1, 10, np.eye(DIM)) for stats in (old_stats, new_stats))
    model = adaptation.adapt(Task(as_backend(old, 1), new_stats, num_iters=10), "interpolate", Alpha(0.25, 0.5))
    np.testing.assert_allclose(model.across_cov, 0.25 * new.across_cov + 0.75 * old.across_cov)
    np.testing.assert_allclose(model.within_cov, 0.5 * new.within_cov + 0.5 * old.within_cov)
    assert model.rank == np.linalg.matrix_rank(model.across_cov) == 2


@pytest.fixture(scope="module")
def large_model():
    old = Domain(600, 1, spread=0.1).labelled(700, 4)
    model = tuning.train(old, Design("two-cov", num_iters=2), shrink=0)[0]
    return model, adaptation.out_of_domain_stats(model, old), Domain(600, 2, spread=0.1).labelled(30, 10)


@pytest.mark.parametrize("method", WITH_LABELS)
@pytest.mark.parametrize("alpha", [0.3, 1.0])
def test_ten_speakers_in_600_dimensions(method, alpha, large_model):
    model, old_stats, new = large_model
    few = Labelled(new.vectors[:100], new.speakers[:100])
    adapted, _ = tuning.adapt(model, few, tuning.Request(method, alpha, shrink=0, out_of_domain=old_stats, num_iters=3))
    scores = Scorer(adapted).table(new.vectors[100::2], new.vectors[101::2]).matrix()
    same = new.speakers[100::2, None] == new.speakers[101::2]
    assert np.isfinite(scores).all()
    assert scores[same].mean() > scores[~same].mean()
