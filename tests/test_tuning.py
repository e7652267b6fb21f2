"""What the defaults choose, on simulated domains whose truth is known."""

import csv
import itertools
import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn.metrics import completeness_score, homogeneity_score
from support import Domain, metrics, ok, random_cov, score_column, stored, write_set

import spkrec
from spkrec.arrays import unit_length
from spkrec.backend import adaptation, plda, tuning, unsupervised, validation
from spkrec.backend.methods import METHODS
from spkrec.backend.model import Backend, Chain
from spkrec.backend.recentering import recenter
from spkrec.backend.scoring import Scorer
from spkrec.backend.space import plda_near_cosine
from spkrec.backend.speakers import UNLABELLED, Labelled, speaker_stats
from spkrec.backend.training import Design, Trainer
from spkrec.backend.validation import make_folds
from spkrec.evaluation.metrics import Detection
from spkrec.evaluation.sweep_summary import Result, advice, curves
from spkrec.speakers.guessing import clustered_by_model

SWEEP = "plda.h5 ind.npz ind.utt2spk eval.npz eval.npz trials"


def eer(model, data):
    scores = Scorer(model).table(data.vectors[::2], data.vectors[1::2]).matrix()
    return Detection(scores.ravel(), (data.speakers[::2, None] == data.speakers[1::2]).ravel()).eer


def unlabelled(vectors):
    return Labelled(vectors, np.full(len(vectors), UNLABELLED))


@pytest.fixture(scope="module")
def old_model():
    return tuning.train(Domain(30, 1, spread=0.4).labelled(300, 8), Design())[0]


@pytest.mark.parametrize("num_speakers", [10, 50])
def test_the_automatic_choice_is_near_the_oracle(num_speakers, old_model):
    new = Domain(30, 2, spread=0.4)
    model, test = recenter(old_model, new.labelled(200, 4)), new.labelled(150, 6)
    draws = [new.labelled(num_speakers, 10) for _ in range(5)]
    automatic = np.mean([eer(tuning.adapt(model, data)[0], test) for data in draws])
    grid = [
        np.mean([eer(tuning.adapt(model, d, tuning.Request(alpha=a, shrink=0))[0], test) for d in draws])
        for a in tuning.ALPHAS
    ]
    assert automatic <= 1.05 * min(grid)
    assert automatic < eer(model, test)


def test_adapting_to_the_same_domain_does_no_harm(old_model):
    same = Domain(30, 1, spread=0.4)
    same.random = np.random.default_rng(9)
    test = same.labelled(150, 6)
    for adapt in (
        lambda data: tuning.adapt(recenter(old_model, data), data)[0],
        lambda d: recenter(old_model, unlabelled(d.vectors)),
    ):
        assert np.mean([eer(adapt(same.labelled(10, 8)), test) for _ in range(5)]) < 1.05 * eer(old_model, test)


def test_training_shrinks_when_the_cosine_is_right():
    domain = Domain(60, 0)
    domain.across, domain.within = 0.3 * np.eye(60), np.eye(60)
    data, test = domain.labelled(40, 6), domain.labelled(150, 6)
    chosen, plain = (eer(tuning.train(data, Design(), shrink)[0], test) for shrink in (None, 0))
    assert chosen < 0.7 * plain
    assert chosen < 1.1 * eer(tuning.train(data, Design("cosine"))[0], test)


def test_a_few_speakers_do_not_displace_a_good_mean(old_model):
    same, other = Domain(30, 1, spread=0.4), Domain(30, 2, spread=0.4)
    same.random = np.random.default_rng(9)
    for data in (few := same.labelled(3, 30), unlabelled(few.vectors)):
        np.testing.assert_array_equal(recenter(old_model, data).chain.center, old_model.chain.center)
    np.testing.assert_allclose(recenter(old_model, other.labelled(400, 4)).chain.center, other.mean, atol=0.15)


def test_unlisted_vectors_count_as_unlabelled(vector_files):
    Path("some").write_text("".join(Path("ind.utt2spk").read_text().splitlines(keepends=True)[:18]))
    result = ok("adapt-plda --utt2spk some --alpha 0.2 plda.h5 ind.npz out.h5")
    assert "162 of the 180" in result.stderr
    np.testing.assert_allclose(stored("out.h5", "center"), np.load("ind.npz")["vectors"].mean(axis=0), atol=0.15)
    np.testing.assert_array_equal(stored("out.h5", "projection"), stored("plda.h5", "projection"))


def test_the_choice_is_printed_stored_and_repeatable(vector_files):
    printed = ok("adapt-plda --utt2spk ind.utt2spk plda.h5 ind.npz a.h5").stdout
    ok("adapt-plda --utt2spk ind.utt2spk --num-threads 3 plda.h5 ind.npz b.h5")
    with h5py.File("a.h5") as first, h5py.File("b.h5") as second:
        settings = json.loads(first.attrs["settings"])
        assert first.attrs["fingerprint"] == second.attrs["fingerprint"]
    assert settings["tried"][0]["alpha_across"] == 0 < settings["chosen"]["alpha_across"]
    assert f"{100 * settings['chosen']['held_out_eer']:.2f}" in printed


@pytest.mark.parametrize("method", ["recenter", "kaldi", "coral-plus", "cluster"])
def test_methods_without_labels_help_on_a_shifted_domain(method, vector_files):
    ok("adapt-plda --method", method, "plda.h5 ind.npz out.h5")
    ok("score out.h5 eval.npz eval.npz trials out")
    before, after = metrics("trials scores out")
    assert after["eer"] < before["eer"]


def diagonal_case():
    """A model, and vectors whose covariance is exactly diag(9, 1, 4), where the model expects diag(4, 4, 4)."""
    model = Backend(Chain(np.zeros(3), np.eye(3), length_norm=False), np.zeros(3), 3 * np.eye(3), np.eye(3), 3)
    return model, np.array(list(itertools.product([3.0, -3], [1, -1], [2, -2])))


def test_kaldis_method_shares_out_the_unexpected_variance():
    adapted = unsupervised.kaldi(*diagonal_case())
    np.testing.assert_allclose(adapted.across_cov, np.diag([3 + 0.25 * 5, 3, 3]), atol=1e-9)
    np.testing.assert_allclose(adapted.within_cov, np.diag([1 + 0.75 * 5, 1, 1]), atol=1e-9)


def test_coral_plus_recolours_and_keeps_what_grew():
    adapted = unsupervised.coral_plus(*diagonal_case(), alpha=0.8, alpha_within=0.4)
    np.testing.assert_allclose(adapted.across_cov, np.diag([3 + 0.8 * 3 * 5 / 4, 3, 3]), atol=1e-9)
    np.testing.assert_allclose(adapted.within_cov, np.diag([1 + 0.4 * 5 / 4, 1, 1]), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_can_be_called_by_name(method):
    old, new = Domain(8, 1, spread=3), Domain(8, 2, spread=3).labelled(20, 6)
    model = tuning.train(old_data := old.labelled(50, 5), Design("two-cov"), 0)[0]
    stats = adaptation.out_of_domain_stats(model, old_data)
    settings = {"alpha": 0.5} if "alpha" in METHODS[method].settings else {}
    adapted, _ = tuning.adapt(
        recenter(model, new), new, tuning.Request(method, shrink=0, out_of_domain=stats, other_settings=settings)
    )
    assert np.allclose(adapted.within_cov, model.within_cov) == (method == "recenter")


def test_shuffled_labels_change_nothing(vector_files):
    ids, speakers = np.loadtxt("ind.utt2spk", str).T
    np.savetxt("shuffled", np.column_stack([ids, np.random.default_rng(0).permutation(speakers)]), "%s")
    assert "no more alike" in ok("adapt-plda --utt2spk shuffled plda.h5 ind.npz out.h5").stderr
    np.testing.assert_array_equal(stored("out.h5", "within_cov"), stored("plda.h5", "within_cov"))


@pytest.mark.parametrize("rank", [2, 5])
def test_the_matrix_maximum(rank):
    random = np.random.default_rng(rank)
    first, second = random_cov(random, 5, rank), random_cov(random, 5, rank)
    maximum = second + unsupervised.excess(first, second)
    np.testing.assert_allclose(maximum, first + unsupervised.excess(second, first), atol=1e-8)
    assert min(np.linalg.eigvalsh(maximum - cov).min() for cov in (first, second)) > -1e-8
    np.testing.assert_allclose(unsupervised.excess(np.diag([3.0, 1]), np.diag([1.0, 2])), np.diag([2, 0]), atol=1e-12)


def test_clustering_finds_well_separated_speakers():
    domain = Domain(30, 0, spread=4)
    model, data = tuning.train(domain.labelled(200, 5), Design(), 0)[0], domain.labelled(25, 8)
    found = clustered_by_model(model, data.vectors).speakers
    assert (
        completeness_score(data.speakers, found) == pytest.approx(1) and homogeneity_score(data.speakers, found) > 0.85
    )


def test_a_sweep_agrees_with_single_commands(vector_files):
    assert (
        "oracle"
        in ok("sweep-adaptation --method map --num-speakers 10 --alphas 0.3 --draws 2", SWEEP, "sweep.h5").stdout
    )
    ok("adapt-plda --method map --alpha 0.3 --utt2spk ind.utt2spk --shrink 0 plda.h5 ind.npz out.h5")
    ok("score out.h5 eval.npz eval.npz trials out")
    ok("plot-sweep sweep.h5 figures")
    row = Path("figures/figure3.tsv").read_text().splitlines()[-1].split("\t")
    assert row[:3] == ["map", "30", "0.3"]
    assert float(row[3]) == pytest.approx(100 * metrics("trials out")[0]["eer"], abs=0.01)


@pytest.mark.parametrize("model", ["splda", "two-cov", "full", "cosine"])
@pytest.mark.parametrize("shrink", ["auto", "0"])
@pytest.mark.parametrize(
    "fault", ["constant", "duplicated", "few utterances", "few speakers", "some single utterances"]
)
def test_degenerate_data_trains_and_scores(fault, shrink, model):
    domain = Domain(40, 0, spread=3)
    sizes = {"few utterances": (8, 3), "few speakers": (2, 2), "some single utterances": (40, [1, 6] * 20)}.get(
        fault, (40, 6)
    )
    for name, (vectors, speakers) in {"train": domain.draw(*sizes), "eval": domain.draw(10, 4)}.items():
        vectors[:, :5] = {"constant": 7, "duplicated": vectors[:, 5:10]}.get(fault, vectors[:, :5])
        write_set(name, vectors, speakers)
    said = ok("train-plda --shrink", shrink, "--model", model, "train.npz train.utt2spk model.h5").stderr
    if fault in ("constant", "duplicated"):
        assert "dropped 5 of 40" in said
    elif fault.startswith("few") and model != "cosine" and shrink == "0":
        assert "too little data" in said
    ok("make-trials eval.utt2spk trials")
    ok("score model.h5 eval.npz eval.npz trials scores")
    assert np.isfinite(score_column("scores")).all()
    if fault != "few speakers":  # four vectors teach nothing, but must not crash
        assert metrics("trials scores")[0]["eer"] < 0.45


def cosine_domain(seed):
    """Like a network's vectors: the cosine is right, apart from a common mean."""
    domain = Domain(60, seed)
    domain.across, domain.within, domain.mean = 0.6 * np.eye(60), np.eye(60), domain.mean / 4
    return domain


@pytest.mark.parametrize("num_speakers, utterances", [(10, 6), (40, 1)], ids=["labelled", "strangers"])
def test_the_default_does_not_lose_to_the_cosine_when_the_old_model_does(num_speakers, utterances):
    old = replace(tuning.train(Domain(60, 1).labelled(30, 5), Design(), 0)[0], within_shrink=0.2)
    domain = cosine_domain(2)
    new, test = domain.labelled(num_speakers, utterances), domain.labelled(100, 6)
    labels = {f"u{row}": str(speaker) for row, speaker in enumerate(new.speakers)} if utterances > 1 else None
    adapted = spkrec.adapt(
        spkrec.Model(old, {"cosine_eer": 0.06, "chosen": {"held_out_eer": 0.04}}),
        spkrec.Vectors([f"u{k}" for k in range(len(new.speakers))], new.vectors),
        labels,
    )
    cosines = unit_length(test.vectors[::2]) @ unit_length(test.vectors[1::2]).T
    cosine = Detection(cosines.ravel(), (test.speakers[::2, None] == test.speakers[1::2]).ravel()).eer
    assert eer(recenter(old, new), test) > 1.5 * cosine
    assert eer(adapted.backend, test) < 1.15 * cosine


def test_the_default_keeps_an_old_model_that_beats_the_cosine(old_model):
    same = Domain(30, 1, spread=0.4)
    same.random = np.random.default_rng(9)
    few, test = same.labelled(12, 8), same.labelled(150, 6)
    assert eer(plda_near_cosine(few), test) > 1.15 * eer(old_model, test)
    assert eer(tuning.adapt(old_model, few, tuning.Request("auto"))[0], test) < 1.05 * eer(old_model, test)


def test_without_labels_the_default_finds_the_speakers():
    old, new = Domain(20, 1, spread=2), Domain(20, 2, spread=2)
    write_set("old", *old.draw(80, 6))
    write_set("new", *new.draw(40, 10))
    model, test = spkrec.train("old.npz", "old.utt2spk"), new.labelled(150, 6)
    default, centred = (eer(spkrec.adapt(model, "new.npz", method=name).backend, test) for name in (None, "recenter"))
    assert default < 0.7 * centred


def test_held_out_speakers_have_no_part_in_the_centre(old_model):
    data = Domain(30, 2, spread=0.4).labelled(9, 6)
    fold = make_folds(data, seed=0)[0]
    moved = replace(data, vectors=data.vectors + 5 * (fold.training.speakers == UNLABELLED)[:, None])
    before, after = (tuning._centred_without(old_model, each, fold).chain.center for each in (data, moved))
    np.testing.assert_array_equal(before, after)
    assert not np.allclose(before, old_model.chain.center)


def test_a_model_that_makes_no_errors_is_not_shrunk():
    _, choice = tuning.train(Domain(20, 1, spread=30).labelled(80, 6), Design())
    assert [eer for _, eer in choice.tried] == [0] and not any(choice.setting.values())


def test_figure_2_has_the_baselines_that_single_commands_give(vector_files):
    said = ok("sweep-adaptation --num-speakers 10 --alphas 0.5 --draws 1 --no-auto", SWEEP, "sweep.h5").stdout
    ok("plot-sweep sweep.h5 figures")
    ok("train-plda --shrink 0 ind.npz ind.utt2spk own.h5")
    ok("score own.h5 eval.npz eval.npz trials own")
    ok("score cosine eval.npz eval.npz trials plain")
    row = next(csv.DictReader(Path("figures/figure2.tsv").read_text().splitlines(), delimiter="\t"))
    for column, system in zip(["in-domain PLDA %", "plain cosine %"], metrics("trials own plain"), strict=True):
        assert float(row[column]) == pytest.approx(100 * system["eer"], abs=0.01)
    best = min(float(row[name]) for name in ("only recentred %", "plain cosine %", "cosine about the in-domain mean %"))
    assert f"with an EER of {best:.2f}%" in said


def test_a_conclusion_starts_from_the_cosine_if_the_model_is_worse():
    results = [Result("map", "grid", 10, 0, 0.0, 0.15), Result("map", "grid", 10, 0, 0.5, 0.02)]
    results += [
        Result("in-domain PLDA", "in-domain", 10, 0, 1, 0.05),
        Result("plain cosine", "cosine", 10, 0, 0, 0.015),
    ]
    assert "plain cosine, with an EER of 1.50%. Labelling up to 10 speakers does not beat it" in advice(curves(results))


def test_among_very_many_speakers_one_fold_is_taken_out_of_the_statistics():
    data = Domain(6, 1).labelled(validation.MANY_SPEAKERS, 3)
    (fold,) = make_folds(data, seed=0)
    trainer = Trainer(data)
    model = trainer.train(Design(), without=np.unique(fold.speakers))
    expected = plda.train(speaker_stats(fold.training, model.centred), 6, None, np.eye(6))
    np.testing.assert_allclose(model.within_cov, expected.within_cov, atol=1e-3)
    assert not np.allclose(model.within_cov, trainer.train(Design()).within_cov, atol=1e-3)
    assert tuning.train(data, Design())[1].held_out_speakers == validation.LONE_FOLD_SPEAKERS


def test_among_strangers_a_model_that_is_far_better_than_the_cosine_stays():
    domain = Domain(48, 0)
    domain.across, domain.within = np.eye(48), np.diag(np.where(np.arange(48) < 4, 60.0, 1))
    write_set("old", *domain.draw(40, 5))
    write_set("strangers", *domain.draw(100, 1))
    model, test = spkrec.train("old.npz", "old.utt2spk"), domain.labelled(100, 6)
    model = replace(model, backend=replace(model.backend, within_shrink=max(model.backend.within_shrink, 0.2)))
    assert eer(spkrec.adapt(model, "strangers.npz").backend, test) < 1.2 * eer(model.backend, test)
