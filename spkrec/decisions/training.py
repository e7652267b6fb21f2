"""Training a system's score. Whatever is learnt from scores is learnt on speakers that the space has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import adaptation, tuning
from spkrec.backend.adapter import Adapter
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.search import Search
from spkrec.backend.space import USUAL_WITHIN_PRIOR, Space
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import Fold, FoldEvaluator
from spkrec.decisions.describing import Describer
from spkrec.decisions.familiarity import Familiarity
from spkrec.decisions.fusion import CountCalibration, Fusion
from spkrec.decisions.held_out import ScoredFold, count_speaker_pairs, enrolment_trials
from spkrec.decisions.terms import Weights
from spkrec.decisions.thresholds import SAME_GENDER_SHARE, Strangers, Thresholds, lowest_measured_rate
from spkrec.decisions.training_set import TrainingSet
from spkrec.decisions.weighting import HeldOut, learn_count_calibration, learn_weights
from spkrec.errors import SpkrecError
from spkrec.logs import quietly
from spkrec.resources import parallel_map

WITHIN_PRIORS = (USUAL_WITHIN_PRIOR, 1, 0.1, 0.01)  # held-out speakers may choose a weaker one than the usual
LEAST_STRANGER_TRIALS = 20  # to measure a mean and a spread
LEAST_THRESHOLD_TRIALS = 200  # an enrolment size with fewer takes the thresholds of its neighbour
LEAST_SPREAD = 1e-9  # scores that differ less are all the same, apart from rounding
# The gallery for which a system says what to expect.
EXAMPLE_PEOPLE, EXAMPLE_UTTERANCES, EXAMPLE_RATE = 20, 3, 0.01

# It makes a describer from the training set with these labels, in which held-out speakers are unlabelled.
Fitter = Callable[[Array], Describer]


class GalleryExample(NamedTuple):
    people: int
    utterances: int  # of each
    named: float  # the share of their other utterances that get their name


class Trained(NamedTuple):
    fusion: Fusion
    thresholds: Thresholds
    familiarity: Familiarity
    lowest_measured_rate: float
    held_out: HeldOut | None = None  # None if the scores are not calibrated
    more_labels_help: bool = True
    gallery: GalleryExample | None = None


def train(training: TrainingSet, start: Backend | None = None, seed: int = 0) -> Trained:
    """`start` is an old domain's model, which is adapted and fused with the rest."""
    random = np.random.default_rng(seed)
    folds = training.folds(np.random.default_rng(seed))
    prior, more_labels_help = _choose_prior(folds)
    fit = _fitter(training, prior, start, seed)

    describers = list(parallel_map(lambda fold: fit(fold.training.speakers), folds))
    weights, held_out = learn_weights(training, folds, describers, random)

    fusions = [Fusion(describer, weights) for describer in describers]
    scored = [ScoredFold.of(training, fold, fusion) for fold, fusion in zip(folds, fusions, strict=True)]
    count_calibration = learn_count_calibration(scored, held_out.num_speakers, random)

    fusion = Fusion(fit(training.data.speakers), weights, count_calibration)
    stranger_folds = training.stranger_folds(random)
    strangers = _strangers(_score_folds(training, stranger_folds, fit, weights), count_calibration, random)
    trained = _with_thresholds(training, fusion, stranger_folds, strangers)
    gallery = _gallery_example(scored, trained, random)
    return trained._replace(held_out=held_out, more_labels_help=more_labels_help, gallery=gallery)


def train_on_strangers(training: TrainingSet, seed: int = 0) -> Trained:
    """Without two utterances of anybody, scores cannot be calibrated. They count strangers' standard deviations."""
    random = np.random.default_rng(seed)

    def fit(speakers: Array) -> Describer:
        space = Space.of_strangers(training.unit.vectors[speakers != UNLABELLED])
        return Describer(space, training.limits)

    folds = training.stranger_folds(random)
    trials = enrolment_trials(_score_folds(training, folds, fit, Weights.of_adapted_cosine()), 1, random)
    scores = trials.strangers().scores
    if len(scores) < LEAST_STRANGER_TRIALS or not scores.std() > LEAST_SPREAD:
        raise SpkrecError("too few of these utterances differ, or come from different sessions. Give more people.")

    scale = 1 / scores.std()
    offset = -scale * scores.mean()
    fusion = Fusion(fit(training.data.speakers), Weights.of_adapted_cosine(scale, offset))
    return _with_thresholds(training, fusion, folds, [trials.strangers(scale, offset)])


def _choose_prior(folds: Sequence[Fold]) -> tuple[float, bool]:
    """The weight of the cosine as a prior, and whether half as many speakers would have done worse."""

    def scores(prior: float, speaker_step: int = 1) -> list[Array]:
        def of_fold(fold: Fold) -> Array:
            data = fold.training.only(fold.training.speaker_numbers[::speaker_step])
            placed, _ = Space.fit(data, prior).place(fold.vectors)
            return (placed @ placed.T)[fold.pairs]

        return list(parallel_map(of_fold, folds))

    search = Search(lambda setting: scores(setting["prior"]), folds)
    chosen = search.improve({"prior": USUAL_WITHIN_PRIOR}, {("prior",): WITHIN_PRIORS})
    with_all = search.result(chosen)
    if not with_all.beats_chance:
        raise SpkrecError(
            "utterances of one speaker are no more alike than those of two, as far as these few can show. "
            "Check that the labels belong to these utterances, or give more speakers."
        )
    with_half = FoldEvaluator(folds)(scores(chosen["prior"], speaker_step=2))
    return chosen["prior"], with_all.beats(with_half, standard_errors=1)


def _fitter(training: TrainingSet, prior: float, start: Backend | None, seed: int) -> Fitter:
    adapt_old_model = _old_model_adapter(training.data, start, seed) if start else None

    def fit(speakers: Array) -> Describer:
        space = Space.fit(replace(training.unit, speakers=speakers), prior)
        old_model = adapt_old_model(speakers) if adapt_old_model else None
        return Describer(space, training.limits, old_model)

    return fit


def _old_model_adapter(data: Labelled, start: Backend, seed: int) -> Callable[[Array], Backend]:
    """A function that adapts the old domain's model to some of the speakers, with the settings that suit all."""
    adaptation.require_suitable(start, "interpolate", False)
    with quietly():
        centred = replace(recenter(start, data), scoring="llr")
        _, choice = tuning.adapt(centred, data, tuning.Request(seed=seed))

    def adapt(speakers: Array) -> Backend:
        with quietly():
            return Adapter(centred, replace(data, speakers=speakers)).adapted(choice.setting)

    return adapt


def _score_folds(training: TrainingSet, folds: Sequence[Fold], fit: Fitter, weights: Weights) -> list[ScoredFold]:
    def score(fold: Fold) -> ScoredFold:
        return ScoredFold.of(training, fold, Fusion(fit(fold.training.speakers), weights))

    return list(parallel_map(score, folds))


def _strangers(
    folds: Sequence[ScoredFold], calibration: CountCalibration, random: np.random.Generator
) -> list[Strangers]:
    """For each number of enrolment utterances that has enough trials."""
    strangers = []
    for count, scale, offset in zip(*calibration, strict=True):
        found = enrolment_trials(folds, int(count), random).strangers(scale, offset)
        if count == 1 or len(found.scores) >= LEAST_THRESHOLD_TRIALS:
            strangers.append(found)
    return strangers


def _with_thresholds(
    training: TrainingSet, fusion: Fusion, folds: Sequence[Fold], strangers: Sequence[Strangers]
) -> Trained:
    speaker_pairs = count_speaker_pairs(folds)
    thresholds = Thresholds.fit(strangers, speaker_pairs)
    familiarity = Familiarity.fit(training.embeddings, training.data.speakers, folds)
    return Trained(fusion, thresholds, familiarity, lowest_measured_rate(strangers, speaker_pairs))


def _gallery_example(folds: Sequence[ScoredFold], trained: Trained, random: np.random.Generator) -> GalleryExample:
    """If held-out speakers have too few utterances or sessions to enrol with, they enrol with fewer."""
    for utterances in range(EXAMPLE_UTTERANCES, 0, -1):
        trials = enrolment_trials(folds, utterances, random)
        if np.count_nonzero(trials.is_target) >= LEAST_STRANGER_TRIALS:
            break
    calibration = trained.fusion.count_calibration
    scores = calibration.scale(utterances) * trials.scores[trials.is_target] + calibration.offset(utterances)
    seconds = float(np.median(trials.seconds))
    threshold = trained.thresholds.at(SAME_GENDER_SHARE * EXAMPLE_RATE / EXAMPLE_PEOPLE, utterances, seconds)
    # A dozen speakers who are all named do not show that everybody is. So one more is counted, who is not named.
    num_speakers = len(np.unique(np.concatenate([scored.fold.speakers for scored in folds])))
    named = float(np.mean(scores >= threshold)) * num_speakers / (num_speakers + 1)
    return GalleryExample(EXAMPLE_PEOPLE, utterances, named)
