"""Training a system's score. Whatever is learnt from scores is learnt on speakers that the space has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import adaptation, tuning
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import Fold, FoldEvaluator, Search, make_folds
from spkrec.errors import SpkrecError
from spkrec.evaluation.calibration import logistic_regression
from spkrec.evaluation.metrics import Detection
from spkrec.logs import quietly
from spkrec.resources import parallel_map
from spkrec.system import fusion
from spkrec.system.fusion import Describer, Fusion
from spkrec.system.held_out import TrainingSet, count_pairs, enrolment_trials, halves
from spkrec.system.space import WITHIN_PRIORS, Space
from spkrec.system.thresholds import Strangers, Thresholds

NUM_TRIALS = 30_000  # of each class, for the regression
ENROLMENT_SIZES = (2, 4, 8)
# Penalties on the squared weights of features of unit variance. With few speakers, only the two cosines, and
# an old domain's PLDA, are trusted.
MAIN_PENALTY = 0.04  # divided by the speakers
OTHER_PENALTY = 20  # divided by their square
RECORDING_PENALTY = 0.5  # divided by the utterances, since each one shows how a recording's quality matters
SHARE_OF_LARGEST = 0.1  # of a squared difference, which its penalty takes as its least standard deviation


class HeldOut(NamedTuple):
    system: Detection
    cosine: Detection
    num_speakers: int
    more_labels_help: bool


class Trained(NamedTuple):
    fusion: Fusion
    thresholds: Thresholds
    held_out: HeldOut | None  # None if the scores are not calibrated
    lowest_target: float  # hardly any score of one person against herself is lower


class Pairs(NamedTuple):
    features: Array
    speakers: Array  # (pairs, 2)
    is_whole: Array  # neither side is an excerpt

    @property
    def is_target(self) -> Array:
        return self.speakers[:, 0] == self.speakers[:, 1]


def train(training: TrainingSet, start: Backend | None = None, seed: int = 0) -> Trained:
    random, unit = np.random.default_rng(seed), training.unit
    folds = _folds(training, seed)
    prior, more_labels_help = _choose_prior(folds)
    adapt_old = _old_model_adapter(training.data, start, seed)

    def fit(speakers: Array) -> Describer:
        return Describer(Space.fit(replace(unit, speakers=speakers), prior), training.limits, adapt_old(speakers))

    describers = list(parallel_map(lambda fold: fit(fold.training.speakers), folds))
    by_fold = [
        _pairs(training, fold, describe, NUM_TRIALS // len(folds), random)
        for fold, describe in zip(folds, describers, strict=True)
    ]
    pairs = Pairs(*map(np.concatenate, zip(*by_fold, strict=True)))
    num_speakers = len(np.unique(pairs.speakers))
    num_utterances = len(np.unique(np.concatenate([fold.rows for fold in folds])))
    penalties = _penalties(pairs, training.limits, num_speakers, num_utterances)
    scores = _unseen_scores(pairs, by_fold, penalties)
    weights = _regress(pairs.features, pairs.is_target, penalties)

    single = np.array([[1.0, 1, 0]])
    rows = [[1.0, 1, 0]]
    tests = [(Fusion(describe, weights, single), fold.rows) for fold, describe in zip(folds, describers, strict=True)]
    for count, means, is_target, _ in enrolment_trials(training, tests, ENROLMENT_SIZES, random):
        if min(is_target.sum(), (~is_target).sum()) >= 20:
            penalty = MAIN_PENALTY / num_speakers * _variances(means[:, None], is_target)
            rows.append([count, *_regress(means[:, None], is_target, penalty)])
    final = Fusion(fit(unit.speakers), weights, np.array(rows))
    thresholds = _thresholds(training, folds, fit, final, random)

    whole = pairs.is_whole
    system, cosine = (Detection(values[whole], pairs.is_target[whole]) for values in (scores, pairs.features[:, 1]))
    held_out = HeldOut(system, cosine, num_speakers, more_labels_help)
    return Trained(final, thresholds, held_out, float(np.quantile(system.targets, 0.001)))


def train_on_strangers(training: TrainingSet, seed: int = 0) -> Trained:
    """Without two utterances of anybody, scores cannot be calibrated. They count strangers' standard deviations."""
    random, unit = np.random.default_rng(seed), training.unit
    weights = np.eye(len(fusion.SIMILARITIES) + 2 * len(fusion.QUALITIES) + 1)[0]

    def fit(speakers: Array) -> Describer:
        return Describer(Space.of_strangers(unit.vectors[speakers != UNLABELLED]), training.limits)

    raw = Fusion(fit(unit.speakers), weights, np.array([[1.0, 1, 0]]))
    tests = [(replace(raw, describe=fit(rest)), rows) for rest, rows in halves(unit, unit.speaker_numbers, random)]
    ((_, scores, is_target, seconds),) = enrolment_trials(training, tests, [1], random)
    scores, seconds = scores[~is_target], seconds[~is_target]
    if len(scores) < 20 or not scores.std() > 1e-9:
        raise SpkrecError("too few of these utterances differ, or come from different sessions. Give more people.")
    standard = np.append(weights[:-1], -scores.mean()) / scores.std()
    strangers = [Strangers(1, (scores - scores.mean()) / scores.std(), seconds)]
    thresholds = Thresholds.fit(strangers, count_pairs(unit, tests), 0)
    return Trained(replace(raw, weights=standard), thresholds, None, -np.inf)


def _folds(training: TrainingSet, seed: int) -> list[Fold]:
    """Where enough speakers have true labels, only they are held out."""
    unit = training.unit
    known = replace(unit, speakers=np.where(training.is_guess, UNLABELLED, unit.speakers))
    if np.count_nonzero(known.sessions_per_speaker() > 1) < 30:
        return make_folds(unit, seed, thorough=True)
    everyone = unit.speaker_numbers
    return [
        replace(f, training=unit.only(np.setdiff1d(everyone, f.speakers)))
        for f in make_folds(known, seed, thorough=True)
    ]


def _choose_prior(folds: Sequence[Fold]) -> tuple[float, bool]:
    """The weight of the cosine as a prior, and whether half as many speakers would have done worse."""

    def scores(prior: float, step: int = 1) -> list[Array]:
        def of_fold(fold: Fold) -> Array:
            data = fold.training.only(fold.training.speaker_numbers[::step])
            placed, _ = Space.fit(data, prior).place(fold.vectors)
            return (placed @ placed.T)[fold.pairs]

        return list(parallel_map(of_fold, folds))

    search = Search(lambda setting: scores(setting["prior"]), folds)
    chosen = search.improve({"prior": WITHIN_PRIORS[0]}, {("prior",): WITHIN_PRIORS})
    if not search.result(chosen).beats_chance:
        raise SpkrecError(
            "utterances of one speaker are no more alike than those of two, as far as these few can show. "
            "Check that the labels belong to these utterances, or give more speakers."
        )
    return chosen["prior"], search.result(chosen).beats(FoldEvaluator(folds)(scores(chosen["prior"], 2)), 1)


def _old_model_adapter(data: Labelled, start: Backend | None, seed: int) -> Callable[[Array], Backend | None]:
    """A function that adapts the old domain's model to some of the speakers, with the settings that suit all."""
    if start is None:
        return lambda _: None
    adaptation.require_suitable(start, "interpolate", False)
    with quietly():
        centred = replace(recenter(start, data), scoring="llr")
        setting = tuning.adapt(centred, data, seed=seed)[1].setting

    def adapt(speakers: Array) -> Backend:
        with quietly():
            return tuning.adapt_with(centred, replace(data, speakers=speakers), setting)

    return adapt


def _pairs(training: TrainingSet, fold: Fold, describe: Describer, most: int, random: np.random.Generator) -> Pairs:
    sides = describe(training.data.vectors[fold.rows], training.seconds_of(fold.rows))
    # Speakers' usual qualities are moved halfway together, or the regression would tell people apart by durations.
    own = sides.qualities[:, : fusion.NUM_RECORDING_QUALITIES]
    for speaker in np.unique(fold.speakers):
        own[fold.speakers == speaker] += (training.limits[1] - np.median(own[fold.speakers == speaker], axis=0)) / 2
    is_target = np.equal(*fold.pair_speakers)
    chosen = np.concatenate([random.permutation(np.flatnonzero(kind))[:most] for kind in (is_target, ~is_target)])
    first, second = (side[chosen] for side in fold.pairs)
    is_excerpt = training.is_excerpt[fold.rows]
    return Pairs(
        describe.features(sides, first, second), fold.pair_speakers.T[chosen], ~(is_excerpt[first] | is_excerpt[second])
    )


def _unseen_scores(pairs: Pairs, by_fold: Sequence[Pairs], penalties: Array) -> Array:
    """Each fold's scores, with weights that were learnt without its speakers."""

    def of_fold(own: Pairs) -> Array:
        others = ~np.isin(pairs.speakers, own.speakers).any(axis=1)
        weights = _regress(pairs.features[others], pairs.is_target[others], penalties)
        return own.features @ weights[:-1] + weights[-1]

    return np.concatenate(list(parallel_map(of_fold, by_fold)))


def _variances(features: Array, is_target: Array) -> Array:
    return (features[is_target].var(axis=0) + features[~is_target].var(axis=0)) / 2 + 1e-10


def _penalties(pairs: Pairs, limits: Array, num_speakers: int, num_utterances: int) -> Array:
    similarities = np.full(len(fusion.SIMILARITIES), OTHER_PENALTY / num_speakers**2)
    similarities[[0, 1, -1]] = MAIN_PENALTY / num_speakers
    qualities = np.full(len(fusion.QUALITIES), OTHER_PENALTY / num_speakers**2)
    qualities[: fusion.NUM_RECORDING_QUALITIES] = RECORDING_PENALTY / num_utterances
    # A squared difference is small in most pairs, and large for one unusual recording. A weight that suits the first
    # could then accept anybody, so its penalty allows for the largest value that it may meet.
    variances = _variances(pairs.features, pairs.is_target)
    squares = variances[-len(qualities) :][: fusion.NUM_RECORDING_QUALITIES]
    squares[:] = np.maximum(squares, (SHARE_OF_LARGEST * (limits[2] - limits[0]) ** 2) ** 2)
    return np.concatenate([similarities, qualities, qualities]) * variances


def _regress(features: Array, is_target: Array, penalties: Array) -> Array:
    """The weights, and then the offset. A feature that hardly varies gets no weight."""
    used, weights = np.ptp(features, axis=0) > 1e-5, np.zeros(features.shape[1])
    fitted = logistic_regression(features[:, used], is_target, np.diag(penalties[used]))
    weights[used] = fitted.weights
    return np.append(weights, fitted.offset)


def _thresholds(
    training: TrainingSet,
    folds: Sequence[Fold],
    fit: Callable[[Array], Describer],
    final: Fusion,
    random: np.random.Generator,
) -> Thresholds:
    unit = training.unit
    held_out = np.concatenate([fold.speakers for fold in folds])
    candidates = (
        unit.speaker_numbers
        if training.is_guess[np.isin(unit.speakers, held_out)].any()
        else np.unique(unit.speakers[~training.is_guess & (unit.speakers != UNLABELLED)])
    )
    tests = list(
        parallel_map(
            lambda half: (replace(final, describe=fit(half[0])), half[1]), list(halves(unit, candidates, random))
        )
    )
    counts = final.count_calibration[:, 0].astype(int).tolist()
    strangers = []
    for count, scores, is_target, seconds in enrolment_trials(training, tests, counts, random):
        scale, offset = final.for_counts(np.array(count))
        if np.count_nonzero(~is_target) >= 200 or count == 1:
            strangers.append(Strangers(count, scale * scores[~is_target] + offset, seconds[~is_target]))
    return Thresholds.fit(strangers, count_pairs(unit, tests), 1)
