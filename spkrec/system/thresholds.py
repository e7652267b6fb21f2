"""The score that strangers pass at a given rate.

It is read from the scores of held-out speakers, separately for each number of enrolment utterances and each amount of
speech. Below the lowest rate that those speakers can show, the tail is taken to fall exponentially. That is cautious:
the tail of a calibrated log-likelihood ratio falls at least as fast as exp(-score).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array

NUM_RATES = 24
LEAST_SPEAKER_PAIRS, LEAST_TRIALS = 1, 20  # that the lowest measured rate must stand for
SECONDS_GROUPS = 3


@dataclass(frozen=True)
class Strangers:
    """Held-out non-target trials with one number of enrolment utterances."""

    count: int
    scores: Array
    seconds: Array  # of the side with less speech; NaN if not known


@dataclass(frozen=True)
class Thresholds:
    counts: Array  # (C,) numbers of enrolment utterances
    seconds: Array  # (C, S)
    rates: Array  # (R,), falling
    scores: Array  # (C, S, R)
    tail_scales: Array  # (C, S): how much the threshold rises when the rate falls by a factor e

    @classmethod
    def fit(cls, trials: Sequence[Strangers], speaker_pairs: int, least_tail_scale: float) -> "Thresholds":
        splits = []
        for part in trials:
            order = np.argsort(part.seconds, kind="stable")
            varies = part.seconds[order[int(0.9 * len(order))]] > 1.5 * part.seconds[order[int(0.1 * len(order))]]
            splits.append(np.array_split(order, SECONDS_GROUPS) if varies else [order] * SECONDS_GROUPS)
        fewest = min(len(rows) for split in splits for rows in split)
        lowest = min(0.1, max(LEAST_SPEAKER_PAIRS / speaker_pairs, LEAST_TRIALS / fewest))
        rates = np.geomspace(0.5, lowest, NUM_RATES)
        groups = [[part.scores[rows] for rows in split] for part, split in zip(trials, splits, strict=True)]
        scores = np.array([[np.quantile(group, 1 - rates) for group in row] for row in groups])
        seconds = [
            [np.median(part.seconds[rows]) for rows in split] for part, split in zip(trials, splits, strict=True)
        ]
        # The slope over the last factor of ten, which for a tail like the Gaussian's is more than it will be later.
        earlier = int(np.abs(rates - min(0.5, 10 * lowest)).argmin())
        slopes = (scores[..., -1] - scores[..., earlier]) / np.log(rates[earlier] / lowest)
        counts = np.array([part.count for part in trials])
        return cls(counts, np.nan_to_num(seconds, nan=1.0), rates, scores, np.maximum(slopes, least_tail_scale))

    @property
    def lowest_measured_rate(self) -> float:
        return float(self.rates[-1])

    def at(self, rate: float, counts: Array, seconds: Array) -> Array:
        """The threshold of each comparison, given its enrolment's utterances and its shorter side's seconds."""
        table = np.apply_along_axis(lambda row: np.interp(-np.log(rate), -np.log(self.rates), row), -1, self.scores)
        table += self.tail_scales * max(0.0, np.log(self.lowest_measured_rate / rate))
        place = np.interp(-1 / counts, -1 / self.counts, np.arange(len(self.counts)))
        result = np.zeros(len(counts))
        for index, (known, thresholds) in enumerate(zip(self.seconds, table, strict=True)):
            if (share := (1 - np.abs(place - index)).clip(0)).any():
                result += share * np.nan_to_num(np.interp(seconds, known, thresholds), nan=thresholds.max())
        return result
