"""A cautious search for the setting with the least error on held-out speakers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.validation import Fold, FoldEvaluator, HeldOutResult
from spkrec.logs import quietly

# With few speakers, the standard error is itself uncertain. So the margin, which is one standard error for very many
# speakers, is two for this many.
DOUBLE_MARGIN_SPEAKERS = 10
ALPHA_MARGINS = 0.5  # alpha is a single change, and the one that the user asked for
MOST_PASSES = 3  # over all the axes. Later passes almost never move.

Setting = dict[str, float]


@dataclass(frozen=True)
class Choice:
    """The outcome of a search, with every setting that it tried, the start first."""

    setting: Setting
    tried: tuple[tuple[Setting, float], ...] = ()  # with the held-out EER
    held_out_speakers: int = 0
    cosine_eer: float | None = None  # of the plain cosine, on the same speakers

    @property
    def held_out_eer(self) -> float:
        return next(eer for setting, eer in self.tried if setting == self.setting)


class Search:
    """`scores` gives a setting's scores in each fold. A change must win by a margin, in standard errors."""

    def __init__(self, scores: Callable[[Setting], Sequence[Array]], folds: Sequence[Fold]) -> None:
        self._scores = scores
        self.evaluator = FoldEvaluator(folds)
        self._results: dict[tuple[tuple[str, float], ...], HeldOutResult] = {}
        self.margin = 1 + DOUBLE_MARGIN_SPEAKERS / self.evaluator.num_speakers

    @property
    def few_speakers_share(self) -> float:
        """The share of the margin that is there because the speakers are few."""
        return 1 - 1 / self.margin

    def result(self, setting: Setting) -> HeldOutResult:
        key = tuple(setting.items())
        if key not in self._results:
            with quietly():
                self._results[key] = self.evaluator(self._scores(setting))
        return self._results[key]

    def improve(self, current: Setting, axes: Mapping[tuple[str, ...], Sequence[float]]) -> Setting:
        """Move along one axis at a time. An axis gives the same value to each of its names."""
        self.result(current)  # so that the start is the first setting tried
        for _ in range(MOST_PASSES):
            before = current
            for names, values in axes.items():
                current = self._along(current, names, values)
            if current == before:
                break
        return current

    def better(self, current: Setting, rival: Setting, margins: float) -> Setting:
        """The rival if it wins by this many margins, and otherwise the current setting."""
        rival_wins = self.result(rival).beats(self.result(current), margins * self.margin)
        return rival if rival_wins else current

    def conclude(self, chosen: Setting) -> Choice:
        self.result(chosen)
        tried = tuple((dict(key), result.eer) for key, result in self._results.items())
        return Choice(chosen, tried, self.evaluator.num_speakers)

    def _along(self, current: Setting, names: tuple[str, ...], values: Sequence[float]) -> Setting:
        first_name = names[0]
        line = [current | dict.fromkeys(names, value) for value in values]
        nearest_place = int(np.abs(np.array(values) - current[first_name]).argmin())
        best = self._descend(line, nearest_place)
        return self.better(current, best, ALPHA_MARGINS if "alpha" in first_name else 1)

    def _descend(self, line: Sequence[Setting], place: int) -> Setting:
        """Walk downhill along a line of settings. The error is smooth, so most of them need not be tried."""
        while True:
            neighbours = [other for other in (place - 1, place + 1) if 0 <= other < len(line)]
            best = min([place, *neighbours], key=lambda other: self.result(line[other]).loss)
            if best == place:
                return line[place]
            place = best
