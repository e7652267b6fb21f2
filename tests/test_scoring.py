from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import Domain, metrics, ok, random_cov, score_column, stored

from spkrec.backend import scoring, tuning
from spkrec.backend.model import Backend, Chain
from spkrec.backend.scoring import Scorer
from spkrec.backend.training import Design
from spkrec.store.models import Model


def brute_force(model, enroll, test):
    def chain(vectors):
        vectors = (vectors - model.chain.center) @ model.chain.projection.T
        if model.chain.length_norm:
            vectors = vectors * np.sqrt(vectors.shape[1]) / np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors - model.mean

    def joint(vectors):
        ones = np.ones((len(vectors),) * 2)
        cov = np.kron(ones, model.across_cov) + np.kron(np.eye(len(vectors)), model.within_cov)
        return multivariate_normal.logpdf(chain(vectors).ravel(), cov=cov)

    return joint(np.vstack([enroll, test])) - joint(enroll) - joint(test[None])


@pytest.mark.parametrize("seed", range(6))
def test_scores_are_ratios_of_joint_gaussians(seed):
    random, rank = np.random.default_rng(seed), 1 + seed % 4
    chain = Chain(random.standard_normal(6), random.standard_normal((4, 6)), length_norm=bool(seed % 2))
    model = Backend(chain, random.standard_normal(4), random_cov(random, 4, rank), random_cov(random, 4), rank)
    enroll, test = random.standard_normal((2, 7, 6))
    groups = [np.array(rows) for rows in ([0], [1, 2], [6, 3, 4, 5], [2, 0])]
    expected = [[brute_force(model, enroll[rows], vector) for vector in test] for rows in groups]
    np.testing.assert_allclose(Scorer(model).table(enroll, test, groups).matrix(), expected, atol=1e-8)


@pytest.mark.parametrize("count", [1, 30, 20_000])
def test_sparse_and_dense_lists_agree_with_the_matrix(count, monkeypatch):
    monkeypatch.setattr(scoring, "BLOCK_TRIALS", 7000)
    random, data = np.random.default_rng(count), Domain(5, 0).labelled(300, 4)
    table = Scorer(tuning.train(data, Design(), shrink=0)[0]).table(data.vectors, data.vectors[:100])
    enroll, test = random.integers(1200, size=count), random.integers(100, size=count)
    np.testing.assert_allclose(table.at(enroll, test), table.matrix()[enroll, test], atol=1e-9)


def test_enroll_map_and_s_norm(vector_files):
    model, ids = Model.load(Path("plda.h5")).backend, np.load("eval.npz")["ids"]
    vectors, cohort = (np.load(name)["vectors"].astype(float) for name in ("eval.npz", "ind.npz"))
    Path("map").write_text(f"anna {ids[0]} {ids[1]} {ids[2]}\nben {ids[6]}\n")
    Path("list").write_text(f"anna {ids[3]}\nben {ids[3]}\n")
    ok("score --enroll-map map plda.h5 eval.npz eval.npz list out")
    raw = [brute_force(model, enroll, vectors[3]) for enroll in (vectors[:3], vectors[6:7])]
    np.testing.assert_allclose(score_column("out"), raw, atol=1e-5)

    sides = [np.sort([brute_force(model, side, other) for other in cohort]) for side in (vectors[:3], vectors[3:4])]
    for option, top in (("", len(cohort)), ("--cohort-top 20", 20)):
        ok("score --enroll-map map --cohort ind.npz", option, "plda.h5 eval.npz eval.npz list out")
        expected = np.mean([(raw[0] - side[-top:].mean()) / side[-top:].std() for side in sides])
        assert score_column("out")[0] == pytest.approx(expected, abs=1e-5)


def test_cosine_and_its_place_at_the_end_of_shrinking():
    data = Domain(6, 0).labelled(30, 4)
    centred = data.vectors - data.vectors.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    cosine, shrunk = (
        Scorer(tuning.train(data, Design(kind), shrink=1)[0]).table(data.vectors, data.vectors).matrix()
        for kind in ("cosine", "splda")
    )
    np.testing.assert_allclose(cosine, centred @ centred.T, atol=1e-9)
    assert np.corrcoef(cosine.ravel(), shrunk.ravel())[0, 1] > 1 - 1e-9


def test_lda_and_wccn():
    data = Domain(8, 0).labelled(50, 5)
    design = Design("cosine", lda_dim=3, length_norm=False)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(data.vectors, data.speakers).scalings_[:, :3]
    assert subspace_angles(tuning.train(data, design)[0].chain.projection.T, expected).max() < 1e-6
    utterances = tuning.train(data, replace(design, wccn=True))[0].chain.apply(data.vectors).reshape(50, 5, 3)
    residuals = (utterances - utterances.mean(axis=1, keepdims=True)).reshape(-1, 3)
    np.testing.assert_allclose(residuals.T @ residuals / 250, np.eye(3), atol=1e-9)


def test_whiten_on_centres_each_domain_on_its_own_mean(vector_files):
    ok("train-plda --shrink 0 --whiten-on ind.npz ood.npz ood.utt2spk a.h5")
    white = (np.load("ind.npz")["vectors"] - stored("a.h5", "center")) @ stored("a.h5", "projection").T
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(12), atol=1e-4)
    old = np.load("ood.npz")
    np.savez("moved.npz", ids=old["ids"], vectors=old["vectors"] + 9)
    ok("train-plda --shrink 0 --whiten-on ind.npz moved.npz ood.utt2spk b.h5")
    np.testing.assert_allclose(stored("b.h5", "across_cov"), stored("a.h5", "across_cov"), atol=1e-4)


@pytest.mark.parametrize("model", ["splda", "two-cov", "full", "cosine"])
def test_back_ends_combine_freely(model, vector_files):
    for options in product(["", "--lda-dim 8"], ["", "--wccn"], ["", "--no-length-norm"]):
        ok("train-plda --model", model, *options, "ind.npz ind.utt2spk model.h5")
        ok("score --cohort ind.npz model.h5 eval.npz eval.npz trials out.h5")
        assert metrics("trials out.h5")[0]["eer"] < 0.38, options
