"""Holding speakers out of training, and measuring how well a model then tells them apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import Labelled
from spkrec.evaluation.metrics import Detection

MIN_SPEAKERS = 6  # with two sessions or more. Fewer leave nothing to compare.
FOLD_UTTERANCES = 1000  # they are all scored against each other, which gives half a million trials
LEAST_UTTERANCES = 5  # of a held-out speaker are kept, if there are so many
FOLD_SPEAKERS = FOLD_UTTERANCES // LEAST_UTTERANCES
NUM_FOLDS = 5  # each fold then trains on four fifths of the speakers, which is nearly as good as all
ENOUGH_SPEAKERS = 400  # held out in all. More would only cost time.

# Among very many speakers, one larger fold serves. Its speakers are hardly missed, and each model is trained only once.
MANY_SPEAKERS, LONE_FOLD_SPEAKERS = 1500, 300

# When speakers are few, they are split in several ways, so that most pairs of them meet in some fold.
FEW_SPEAKERS = 20
FEW_SPEAKERS_REPEATS = 3
THOROUGH_SPEAKERS = 200  # a thorough splitting holds out about this many, counting repeats
MOST_REPEATS = 8  # after these, nearly every pair has met

# The width of the soft step that counts an error, as a share of the scores' standard deviation. A wider step counts
# trials that are far from being errors, and then favours models that only squeeze the scores' tails.
SMOOTHING = 0.1
BETTER_THAN_CHANCE = 3  # standard errors. Random labels pass this about once in a thousand.
CHANCE = 0.5  # the equal error rate of guessing
LEAST_SPREAD = 1e-12  # scores that are all equal must not be divided by zero


class Splitting(NamedTuple):
    """How to divide speakers into folds."""

    num_folds: int
    repeats: int  # each time with the speakers in another order
    enough_speakers: float = ENOUGH_SPEAKERS  # no more folds are made once these have been held out
    fold_speakers: int = FOLD_SPEAKERS  # at most

    @classmethod
    def quick(cls, num_speakers: int) -> "Splitting":
        """For a search that trains many models. A fold has three speakers or more."""
        if num_speakers >= MANY_SPEAKERS:
            return cls(NUM_FOLDS, 1, LONE_FOLD_SPEAKERS, LONE_FOLD_SPEAKERS)
        repeats = FEW_SPEAKERS_REPEATS if num_speakers < FEW_SPEAKERS else 1
        return cls(min(NUM_FOLDS, num_speakers // 3), repeats)

    @classmethod
    def thorough(cls, num_speakers: int) -> "Splitting":
        """Smaller folds, in more ways. It costs more, and is less noisy."""
        repeats = min(max(THOROUGH_SPEAKERS // num_speakers, 1), MOST_REPEATS)
        return cls(min(NUM_FOLDS, num_speakers // 2), repeats)

    @classmethod
    def halves(cls) -> "Splitting":
        """For measuring rare false alarms: in large folds, many more pairs of speakers meet."""
        return cls(num_folds=2, repeats=FEW_SPEAKERS_REPEATS, enough_speakers=math.inf)


class Pairs(NamedTuple):
    """Trial k compares `first[k]` with `second[k]`."""

    first: Array
    second: Array


@dataclass(frozen=True)
class Fold:
    """One way to split the speakers into those to train on and those to hold out."""

    training: Labelled  # all the vectors, but without the labels of the held-out speakers
    rows: Array  # (H,) the held-out utterances
    speakers: Array  # (H,) their speakers

    @property
    def vectors(self) -> Array:
        return self.training.vectors[self.rows]

    @property
    def sessions(self) -> Array:
        return self.training.session_numbers[self.rows]

    @cached_property
    def pairs(self) -> Pairs:
        """The pairs of held-out utterances from two sessions, as places in `rows`. Pairs from one are too easy."""
        sessions = self.sessions
        are_apart = sessions[:, None] != sessions
        first, second = np.nonzero(np.triu(are_apart))
        return Pairs(first, second)

    @property
    def pair_speakers(self) -> Pairs:
        return Pairs(self.speakers[self.pairs.first], self.speakers[self.pairs.second])

    def scores(self, model: Backend, centred: Array) -> Array:
        """The score of every pair, where `centred` (H, d) is `model.centred(vectors)`."""
        counts = np.ones(len(centred), int)
        table = Scorer(model, centred.dtype).table_of_centred(centred, counts, centred)
        return table.matrix().take(self._pair_places)

    def cosines(self) -> Array:
        unit_vectors = unit_length(self.vectors)
        return (unit_vectors @ unit_vectors.T).take(self._pair_places)

    @cached_property
    def _pair_places(self) -> Array:
        return self.pairs.first * len(self.rows) + self.pairs.second


def repeated_speakers(data: Labelled) -> Array:
    """The numbers of the speakers who have two sessions or more. Only they give trials of one person."""
    return np.flatnonzero(data.sessions_per_speaker() > 1)


def make_folds(data: Labelled, seed: int) -> list[Fold]:
    """Quick folds of the speakers who have two sessions. If those are too few, there are none."""
    candidates = repeated_speakers(data)
    if len(candidates) < MIN_SPEAKERS:
        return []
    return hold_out(data, candidates, Splitting.quick(len(candidates)), np.random.default_rng(seed))


def hold_out(data: Labelled, candidates: Array, splitting: Splitting, random: np.random.Generator) -> list[Fold]:
    """Hold out groups of the speakers in `candidates`. All the other speakers are always trained on."""
    groups: list[Array] = []
    for _ in range(splitting.repeats):
        shuffled = random.permutation(candidates)
        groups += [group[: splitting.fold_speakers] for group in np.array_split(shuffled, splitting.num_folds)]

    folds: list[Fold] = []
    for group in groups:
        if len(folds) * len(groups[0]) >= splitting.enough_speakers:
            break
        most = max(FOLD_UTTERANCES // len(group), LEAST_UTTERANCES)
        rows = np.concatenate([_some_rows(data, speaker, most, random) for speaker in group])
        others = np.setdiff1d(data.speaker_numbers, group)
        folds.append(Fold(data.only(others), rows, data.speakers[rows]))
    return folds


def _some_rows(data: Labelled, speaker: int, most: int, random: np.random.Generator) -> Array:
    """At most `most` of a speaker's rows, at random. One of each session comes first."""
    rows = random.permutation(np.flatnonzero(data.speakers == speaker))
    _, first_places = np.unique(data.session_numbers[rows], return_index=True)
    is_repeat = np.ones(len(rows), bool)
    is_repeat[first_places] = False
    order = np.argsort(is_repeat, kind="stable")
    return rows[order[:most]]


@dataclass(frozen=True)
class HeldOutResult:
    """How well a setting did on held-out speakers."""

    eer: float
    loss: float  # the EER with its step smoothed, which still ranks settings when errors are few
    contributions: Array  # (speakers,) each speaker's contribution to the loss

    def beats(self, other: "HeldOutResult", standard_errors: float) -> bool:
        """Whether the gain is larger than the chance selection of these speakers could explain."""
        differences = other.contributions - self.contributions
        standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
        return bool(other.loss - self.loss > standard_errors * standard_error)

    @property
    def beats_chance(self) -> bool:
        guessing = HeldOutResult(CHANCE, CHANCE, np.zeros_like(self.contributions))
        return self.beats(guessing, BETTER_THAN_CHANCE)


class FoldEvaluator:
    """Turns the scores of all folds' pairs into one result."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        first = np.concatenate([fold.pair_speakers.first for fold in folds])
        second = np.concatenate([fold.pair_speakers.second for fold in folds])
        present = np.union1d(first, second)
        self.num_speakers = len(present)
        self._is_target = first == second

        # From here on, the held-out speakers are numbered from 0.
        first = np.searchsorted(present, first)
        second = np.searchsorted(present, second)
        self._target_speakers = first[self._is_target]
        self._nontarget_speakers = Pairs(first[~self._is_target], second[~self._is_target])
        self._target_counts = self._target_sums(None)
        self._nontarget_counts = self._nontarget_sums(None)

    def __call__(self, fold_scores: Sequence[Array]) -> HeldOutResult:
        """`fold_scores` has an array for each fold, with a score for each of its pairs."""
        scores = np.concatenate(fold_scores)
        detection = Detection(scores, self._is_target)
        threshold = detection.eer_threshold
        misses = 1 - _softly_above(scores[self._is_target], threshold)
        false_alarms = _softly_above(scores[~self._is_target], threshold)

        miss_rates = self._target_sums(misses) / self._target_counts
        false_alarm_rates = self._nontarget_sums(false_alarms) / self._nontarget_counts
        loss = float(np.mean(miss_rates + false_alarm_rates) / 2)
        # A speaker can stand on either side of a non-target pair, and so contributes twice as much there.
        contributions = miss_rates / 2 + false_alarm_rates
        return HeldOutResult(detection.eer, loss, contributions)

    def _target_sums(self, values: Array | None) -> Array:
        """For each speaker, the sum of `values` over that speaker's target trials. None counts them."""
        return np.bincount(self._target_speakers, values, self.num_speakers)

    def _nontarget_sums(self, values: Array | None) -> Array:
        as_first = np.bincount(self._nontarget_speakers.first, values, self.num_speakers)
        as_second = np.bincount(self._nontarget_speakers.second, values, self.num_speakers)
        return as_first + as_second


def _softly_above(scores: Array, threshold: float) -> Array:
    """Near 1 for a score far above the threshold, and near 0 for one far below it."""
    width = SMOOTHING * (scores.std() + LEAST_SPREAD)
    return (1 + np.tanh((scores - threshold) / (2 * width))) / 2
