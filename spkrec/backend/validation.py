"""Cross-validation over held-out speakers, and a cautious search that uses it."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.evaluation.metrics import Detection

MIN_SPEAKERS = 6  # with two cuts or more; fewer leave nothing to compare
NUM_FOLDS = 5
FOLD_CUTS = 1000  # held-out cuts scored against each other
ENOUGH_SPEAKERS = 400  # held out in all; more would only cost time
SMOOTHING = 0.25  # of the scores' standard deviation

Setting = dict[str, float]


@dataclass(frozen=True)
class Fold:
    training: Labelled
    vectors: Array  # held out
    speakers: Array

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        first, second = np.triu_indices(len(self.speakers), 1)
        return first, second

    @property
    def pair_speakers(self) -> Array:
        return self.speakers[np.array(self._pairs)]

    def scores(self, model: Backend, centred: Array) -> Array:
        """The score of every pair of held-out cuts, given as `model.centred(vectors)`."""
        return Scorer(model).table_of_centred(centred, np.ones(len(centred), int), centred).matrix()[self._pairs]


def make_folds(data: Labelled, seed: int) -> list[Fold]:
    """Split by speaker; no folds if there are too few. Only speakers with two cuts or more are held out."""
    random = np.random.default_rng(seed)
    counts = np.bincount(data.speakers[data.speakers != UNLABELLED])
    usable, everyone = np.flatnonzero(counts > 1), np.flatnonzero(counts)
    if len(usable) < MIN_SPEAKERS:
        return []
    # A few speakers are split several ways, so that most pairs of them meet in some fold.
    num_folds = min(NUM_FOLDS, len(usable) // 3)
    repeats = 3 if len(usable) < 20 else 1
    groups = [group for _ in range(repeats) for group in np.array_split(random.permutation(usable), num_folds)]
    groups = [group[: FOLD_CUTS // 5] for group in groups]
    folds = []
    for group in groups[: -(-ENOUGH_SPEAKERS // len(groups[0]))]:
        cuts = [random.permutation(np.flatnonzero(data.speakers == speaker)) for speaker in group]
        rows = np.concatenate([rows[: FOLD_CUTS // len(group)] for rows in cuts])
        folds.append(Fold(data.only(np.setdiff1d(everyone, group)), data.vectors[rows], data.speakers[rows]))
    return folds


@dataclass(frozen=True)
class Evidence:
    """How a setting did on held-out speakers."""

    eer: float
    loss: float  # the EER with its step smoothed, which still ranks settings when errors are few
    influence: Array  # each speaker's pull on the loss

    def beats(self, other: "Evidence", standard_errors: float) -> bool:
        """Whether the gain is more than the luck of these speakers would explain."""
        difference = other.influence - self.influence
        return bool(other.loss - self.loss > standard_errors * difference.std(ddof=1) / np.sqrt(len(difference)))


class Judge:
    """Turns the pair scores of all folds into evidence."""

    def __init__(self, folds: Sequence[Fold]) -> None:
        _, numbers = np.unique(np.hstack([fold.pair_speakers for fold in folds]), return_inverse=True)
        first, second = numbers.reshape(2, -1)
        self.is_target = first == second
        self.num_speakers = int(numbers.max()) + 1
        self.sides = first[self.is_target], first[~self.is_target], second[~self.is_target]
        self.target_counts, *others = (np.bincount(side, minlength=self.num_speakers) for side in self.sides)
        self.nontarget_counts = sum(others)

    def __call__(self, fold_scores: Sequence[Array]) -> Evidence:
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
        # A speaker stands on either side of a non-target pair, and so pulls twice as hard there.
        return Evidence(detection.eer, float(np.mean(miss + false_alarm) / 2), miss / 2 + false_alarm)


@dataclass(frozen=True)
class Choice:
    """The outcome of a search, with every setting that it tried, the start first."""

    setting: Setting
    tried: tuple[tuple[Setting, float], ...] = ()  # with the held-out EER
    held_out_speakers: int = 0

    @property
    def held_out_eer(self) -> float:
        return next(eer for setting, eer in self.tried if setting == self.setting)


def search(
    scores: Callable[[Setting], Sequence[Array]],
    folds: Sequence[Fold],
    starts: Sequence[Setting],
    axes: Mapping[tuple[str, ...], Sequence[float]],
) -> Choice:
    """Improve on each start, one axis at a time. An axis gives the same value to each of its names.

    A move must win by a margin in standard errors, which widens when speakers are few because the standard error
    is then uncertain too. Alpha needs only half the margin: it is one move, and the one that the user asked for.
    """
    judge = Judge(folds)
    margin = 1 + 10 / judge.num_speakers
    seen: dict[tuple[tuple[str, float], ...], Evidence] = {}

    def evidence(setting: Setting) -> Evidence:
        key = tuple(setting.items())
        if key not in seen:
            seen[key] = judge(scores(setting))
        return seen[key]

    def improve(current: Setting) -> Setting:
        for _ in range(3):
            before = current
            for names, values in axes.items():
                line = [current | dict.fromkeys(names, value) for value in values]
                place = int(np.abs(np.array(values) - current[names[0]]).argmin())
                best = _descend(line, place, lambda setting: evidence(setting).loss)
                if evidence(best).beats(evidence(current), margin / 2 if "alpha" in names[0] else margin):
                    current = best
            if current == before:
                break
        return current

    with quietly():
        evidence(starts[0])
        chosen, *rivals = map(improve, starts)
    for rival in rivals:
        if evidence(rival).beats(evidence(chosen), margin / 2):
            chosen = rival
    return Choice(chosen, tuple((dict(key), found.eer) for key, found in seen.items()), judge.num_speakers)


def _descend(line: Sequence[Setting], place: int, loss: Callable[[Setting], float]) -> Setting:
    """Walk downhill along a line of settings. The error is smooth in each, so this spares most of them."""
    while True:
        nearby = [place, *(other for other in (place - 1, place + 1) if 0 <= other < len(line))]
        best = min(nearby, key=lambda other: loss(line[other]))
        if best == place:
            return line[place]
        place = best


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the trainers while they fit models that will be thrown away."""
    logger = logging.getLogger("spkrec.backend")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
