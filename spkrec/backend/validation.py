"""Cross-validation over held-out speakers, and a cautious search that uses it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import Labelled
from spkrec.evaluation.metrics import Detection
from spkrec.logs import quietly

MIN_SPEAKERS = 6  # with two sessions or more; fewer leave nothing to compare
NUM_FOLDS = 5
FOLD_UTTERANCES = 1000  # held-out utterances that are scored against each other
ENOUGH_SPEAKERS = 400  # held out in all; more would only cost time
THOROUGH_SPEAKERS = 200  # fewer speakers than this are held out several times, in other company
SMOOTHING = 0.25  # of the scores' standard deviation
BETTER_THAN_CHANCE = 3  # standard errors

Setting = dict[str, float]


@dataclass(frozen=True)
class Fold:
    """One way to split the speakers into those to train on and those to hold out."""

    training: Labelled
    rows: Array  # the held-out utterances
    speakers: Array  # of those

    @property
    def vectors(self) -> Array:
        return self.training.vectors[self.rows]

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The pairs of held-out utterances from two sessions. Pairs from one session are too easy."""
        sessions = self.training.session_numbers[self.rows]
        first, second = np.nonzero(np.triu(sessions[:, None] != sessions))
        return first, second

    @property
    def pair_speakers(self) -> Array:
        return self.speakers[np.array(self.pairs)]

    def scores(self, model: Backend, centred: Array) -> Array:
        """The score of every pair, where `centred` is `model.centred(vectors)`."""
        return Scorer(model).table_of_centred(centred, np.ones(len(centred), int), centred).matrix()[self.pairs]


def make_folds(data: Labelled, seed: int, thorough: bool = False) -> list[Fold]:
    """Split by speaker. Only speakers with two sessions are held out. If there are too few, there are no folds.

    `thorough` splits a few speakers into smaller folds, in more ways, which costs more and is less noisy.
    """
    random = np.random.default_rng(seed)
    counts = data.sessions_per_speaker()
    usable, everyone = np.flatnonzero(counts > 1), np.flatnonzero(counts)
    if len(usable) < MIN_SPEAKERS:
        return []
    # A few speakers are split in several ways, so that most pairs of them meet in some fold.
    num_folds = min(NUM_FOLDS, len(usable) // (2 if thorough else 3))
    repeats = int(np.clip(THOROUGH_SPEAKERS // len(usable), 1, 8)) if thorough else 3 if len(usable) < 20 else 1
    groups = [group for _ in range(repeats) for group in np.array_split(random.permutation(usable), num_folds)]
    groups = [group[: FOLD_UTTERANCES // 5] for group in groups]
    folds, sessions = [], data.session_numbers
    for group in groups[: -(-ENOUGH_SPEAKERS // len(groups[0]))]:
        own_rows = [random.permutation(np.flatnonzero(data.speakers == speaker)) for speaker in group]
        rows = np.concatenate([_from_many_sessions(own, sessions, FOLD_UTTERANCES // len(group)) for own in own_rows])
        folds.append(Fold(data.only(np.setdiff1d(everyone, group)), rows, data.speakers[rows]))
    return folds


def _from_many_sessions(rows: Array, sessions: Array, count: int) -> Array:
    """At most `count` of `rows`. One of each session comes first."""
    is_repeat = np.ones(len(rows), bool)
    is_repeat[np.unique(sessions[rows], return_index=True)[1]] = False
    return rows[np.argsort(is_repeat, kind="stable")][:count]


@dataclass(frozen=True)
class HeldOutResult:
    """How well a setting did on held-out speakers."""

    eer: float
    loss: float  # the EER with its step smoothed, which still ranks settings when errors are few
    contributions: Array  # each speaker's contribution to the loss

    def beats(self, other: "HeldOutResult", standard_errors: float) -> bool:
        """Whether the gain is larger than the chance selection of these speakers could explain."""
        difference = other.contributions - self.contributions
        return bool(other.loss - self.loss > standard_errors * difference.std(ddof=1) / np.sqrt(len(difference)))

    @property
    def beats_chance(self) -> bool:
        return self.beats(HeldOutResult(0.5, 0.5, 0 * self.contributions), BETTER_THAN_CHANCE)


class FoldEvaluator:
    """Turns the scores of all folds' pairs into one result."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        _, numbers = np.unique(np.hstack([fold.pair_speakers for fold in folds]), return_inverse=True)
        first, second = numbers.reshape(2, -1)
        self.is_target = first == second
        self.num_speakers = int(numbers.max()) + 1
        self.sides = first[self.is_target], first[~self.is_target], second[~self.is_target]
        self.target_counts, *others = (np.bincount(side, minlength=self.num_speakers) for side in self.sides)
        self.nontarget_counts = sum(others)

    def __call__(self, fold_scores: Sequence[Array]) -> HeldOutResult:
        scores = np.concatenate(fold_scores)
        detection = Detection(scores, self.is_target)
        targets, nontargets = scores[self.is_target], scores[~self.is_target]
        spreads = targets.std() + 1e-12, nontargets.std() + 1e-12
        threshold = detection.eer_threshold
        misses = (1 - np.tanh((targets - threshold) / (2 * SMOOTHING * spreads[0]))) / 2
        false_alarms = (1 + np.tanh((nontargets - threshold) / (2 * SMOOTHING * spreads[1]))) / 2
        miss = np.bincount(self.sides[0], misses) / self.target_counts
        false_alarm = (
            sum(np.bincount(s, false_alarms, self.num_speakers) for s in self.sides[1:]) / self.nontarget_counts
        )
        # A speaker can stand on either side of a non-target pair, and so contributes twice as much there.
        return HeldOutResult(detection.eer, float(np.mean(miss + false_alarm) / 2), miss / 2 + false_alarm)


@dataclass(frozen=True)
class Choice:
    """The outcome of a search, with every setting that it tried, the start first."""

    setting: Setting
    tried: tuple[tuple[Setting, float], ...] = ()  # with the held-out EER
    held_out_speakers: int = 0

    @property
    def held_out_eer(self) -> float:
        return next(eer for setting, eer in self.tried if setting == self.setting)


class Search:
    """Looks for the setting with the least held-out error. `scores` gives a setting's scores in each fold.

    A change must win by a margin in standard errors. The margin is wider when speakers are few, because the standard
    error is then uncertain too.
    """

    def __init__(self, scores: Callable[[Setting], Sequence[Array]], folds: Sequence[Fold]) -> None:
        self._scores, self._evaluator = scores, FoldEvaluator(folds)
        self._results: dict[tuple[tuple[str, float], ...], HeldOutResult] = {}
        self.margin = 1 + 10 / self._evaluator.num_speakers

    def result(self, setting: Setting) -> HeldOutResult:
        key = tuple(setting.items())
        if key not in self._results:
            with quietly():
                self._results[key] = self._evaluator(self._scores(setting))
        return self._results[key]

    def improve(self, current: Setting, axes: Mapping[tuple[str, ...], Sequence[float]]) -> Setting:
        """Move along one axis at a time. An axis gives the same value to each of its names.

        Alpha needs only half the margin: it is a single change, and the one that the user asked for.
        """
        self.result(current)
        for _ in range(3):
            before = current
            for names, values in axes.items():
                line = [current | dict.fromkeys(names, value) for value in values]
                best = self._descend(line, int(np.abs(np.array(values) - current[names[0]]).argmin()))
                current = self.better(current, best, 0.5 if "alpha" in names[0] else 1)
            if current == before:
                break
        return current

    def better(self, current: Setting, rival: Setting, margins: float) -> Setting:
        return rival if self.result(rival).beats(self.result(current), margins * self.margin) else current

    def conclude(self, chosen: Setting) -> Choice:
        self.result(chosen)
        tried = tuple((dict(key), result.eer) for key, result in self._results.items())
        return Choice(chosen, tried, self._evaluator.num_speakers)

    def _descend(self, line: Sequence[Setting], place: int) -> Setting:
        """Walk downhill along a line of settings. The error is smooth, so most of them need not be tried."""
        while True:
            nearby = [place, *(other for other in (place - 1, place + 1) if 0 <= other < len(line))]
            best = min(nearby, key=lambda other: self.result(line[other]).loss)
            if best == place:
                return line[place]
            place = best
