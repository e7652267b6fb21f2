"""Learning the weights of a system's score, by penalised logistic regression on pairs of held-out utterances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.validation import Fold, Pairs
from spkrec.decisions.describing import Describer, Limits, Sides
from spkrec.decisions.fusion import CountCalibration
from spkrec.decisions.held_out import ScoredFold, enrolment_trials
from spkrec.decisions.terms import Qualities, Similarities, Terms, Weights
from spkrec.decisions.training_set import TrainingSet
from spkrec.evaluation.calibration import logistic_regression
from spkrec.evaluation.metrics import Detection
from spkrec.resources import parallel_map

NUM_TRIALS = 30_000  # of each class. With sixteen weights, more change nothing.
ENROLMENT_SIZES = (2, 4, 8)  # beyond eight utterances, an enrolment hardly gets better
LEAST_TRIALS = 20  # of each class, to learn a scale and an offset

# Penalties on the squared weights of terms of unit variance. With few speakers, only the two cosines, and an old
# domain's PLDA, are trusted.
MAIN_PENALTY = 0.04  # divided by the speakers
OTHER_PENALTY = 20  # divided by their square
RECORDING_PENALTY = 0.5  # divided by the utterances, since each one shows how a recording's quality matters
SHARE_OF_LARGEST = 0.1  # of a squared difference, which its penalty takes as its least standard deviation
LEAST_RANGE = 1e-5  # a term that varies less is constant, apart from rounding
LEAST_VARIANCE = 1e-10


class FoldTrials(NamedTuple):
    """Pairs of held-out utterances."""

    terms: Array  # (T, NUM_TERMS)
    speakers: Array  # (T, 2)
    is_target: Array  # (T,)
    is_whole: Array  # (T,) neither side is an excerpt


class HeldOut(NamedTuple):
    """How well whole utterances of held-out speakers are told apart."""

    system: Detection
    cosine: Detection
    num_speakers: int


def learn_weights(
    training: TrainingSet, folds: Sequence[Fold], describers: Sequence[Describer], random: np.random.Generator
) -> tuple[Weights, HeldOut]:
    """Each fold has a describer that has not seen its speakers."""
    most = NUM_TRIALS // len(folds)
    by_fold = [
        _draw_trials(training, fold, describer, most, random) for fold, describer in zip(folds, describers, strict=True)
    ]
    trials = FoldTrials(*(np.concatenate(parts) for parts in zip(*by_fold, strict=True)))
    num_speakers = len(np.unique(trials.speakers))
    num_utterances = len(np.unique(np.concatenate([fold.rows for fold in folds])))
    penalties = _penalties(num_speakers, num_utterances) * _expected_variances(training, trials)
    weights = Weights.of_array(_regress(trials.terms, trials.is_target, penalties))

    whole = trials.is_whole
    scores = _unseen_scores(trials, by_fold, penalties)
    cosines = Terms.of_array(trials.terms).similarities.plain
    system = Detection(scores[whole], trials.is_target[whole])
    cosine = Detection(cosines[whole], trials.is_target[whole])
    return weights, HeldOut(system, cosine, num_speakers)


def learn_count_calibration(
    folds: Sequence[ScoredFold], num_speakers: int, random: np.random.Generator
) -> CountCalibration:
    calibration = CountCalibration.identity()
    for utterances in ENROLMENT_SIZES:
        trials = enrolment_trials(folds, utterances, random)
        num_targets = np.count_nonzero(trials.is_target)
        if min(num_targets, len(trials.scores) - num_targets) < LEAST_TRIALS:
            continue
        scores = trials.scores[:, None]
        penalty = MAIN_PENALTY / num_speakers * _variances(scores, trials.is_target)
        scale, offset = _regress(scores, trials.is_target, penalty)
        calibration = calibration.with_count(utterances, scale, offset)
    return calibration


def _draw_trials(
    training: TrainingSet, fold: Fold, describer: Describer, most: int, random: np.random.Generator
) -> FoldTrials:
    """At most `most` of the fold's target pairs, and as many of its others."""
    is_target = fold.pair_speakers.first == fold.pair_speakers.second
    targets = random.permutation(np.flatnonzero(is_target))[:most]
    nontargets = random.permutation(np.flatnonzero(~is_target))[:most]
    chosen = np.concatenate([targets, nontargets])
    pairs = Pairs(fold.pairs.first[chosen], fold.pairs.second[chosen])

    sides = describer.sides(training.data.vectors[fold.rows], training.seconds[fold.rows])
    sides = _without_habits(sides, fold.speakers, training)
    speakers = np.column_stack([fold.speakers[pairs.first], fold.speakers[pairs.second]])
    is_excerpt = training.is_excerpt[fold.rows]
    is_whole = ~(is_excerpt[pairs.first] | is_excerpt[pairs.second])
    return FoldTrials(describer.terms(sides, pairs).as_array(), speakers, is_target[chosen], is_whole)


def _without_habits(sides: Sides, speakers: Array, training: TrainingSet) -> Sides:
    """Speakers' usual qualities are moved halfway together, or the regression would tell people apart by durations."""

    def moved(values: Array, limits: Limits) -> Array:
        result = values.copy()
        for speaker in np.unique(speakers):
            own = speakers == speaker
            result[own] += (limits.usual - np.median(values[own])) / 2
        return result

    qualities = sides.qualities._replace(
        shortness=moved(sides.qualities.shortness, training.limits.shortness),
        log_length=moved(sides.qualities.log_length, training.limits.log_length),
    )
    return sides._replace(qualities=qualities)


def _penalties(num_speakers: int, num_utterances: int) -> Array:
    """(NUM_TERMS,), for terms of unit variance."""
    main = MAIN_PENALTY / num_speakers
    other = OTHER_PENALTY / num_speakers**2
    recording = RECORDING_PENALTY / num_utterances
    similarities = Similarities(adapted=main, plain=main, noisy=other, speaker=other, old=main)
    qualities = Qualities(shortness=recording, log_length=recording, closeness=other, noisiness=other, typicality=other)
    return Terms(similarities, qualities, qualities).as_array()


def _expected_variances(training: TrainingSet, trials: FoldTrials) -> Array:
    """(NUM_TERMS,): each term's variance within a class.

    A squared difference is small in most pairs, and large for one unusual recording. A weight that suits the first
    could then accept anybody, so its variance allows for the largest value that it may meet.
    """

    def at_least(variance: float, limits: Limits) -> float:
        largest_gap = (limits.high - limits.low) ** 2
        return max(variance, (SHARE_OF_LARGEST * largest_gap) ** 2)

    variances = Terms.of_array(_variances(trials.terms, trials.is_target))
    gaps = variances.quality_gaps._replace(
        shortness=at_least(variances.quality_gaps.shortness, training.limits.shortness),
        log_length=at_least(variances.quality_gaps.log_length, training.limits.log_length),
    )
    return variances._replace(quality_gaps=gaps).as_array()


def _variances(values: Array, is_target: Array) -> Array:
    """(T, K) to (K,): the mean of the two classes' variances."""
    return (values[is_target].var(axis=0) + values[~is_target].var(axis=0)) / 2 + LEAST_VARIANCE


def _unseen_scores(trials: FoldTrials, by_fold: Sequence[FoldTrials], penalties: Array) -> Array:
    """Each fold's scores, with weights that were learnt without its speakers."""

    def of_fold(own: FoldTrials) -> Array:
        are_others = ~np.isin(trials.speakers, own.speakers).any(axis=1)
        weights = _regress(trials.terms[are_others], trials.is_target[are_others], penalties)
        return Weights.of_array(weights).scores(own.terms)

    return np.concatenate(list(parallel_map(of_fold, by_fold)))


def _regress(values: Array, is_target: Array, penalties: Array) -> Array:
    """`values` is (T, K). The result is K weights, and then the offset. A constant column gets no weight."""
    varies = np.ptp(values, axis=0) > LEAST_RANGE
    fitted = logistic_regression(values[:, varies], is_target, np.diag(penalties[varies]))
    weights = np.zeros(values.shape[1])
    weights[varies] = fitted.weights
    return np.append(weights, fitted.offset)
