"""The score that strangers pass at a given rate.

It is read from the scores of held-out speakers, separately for each number of enrolment utterances and each amount of
speech. Below the lowest rate that those speakers can show, the tail is taken to fall exponentially. That is cautious:
the tail of a calibrated log-likelihood ratio falls at least as fast as exp(-score).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.decisions.fusion import interpolate_counts

NUM_RATES = 24  # at which thresholds are stored. Between them, straight lines are close enough.
HIGHEST_RATE = 0.5
LEAST_TRIALS = 20  # must lie beyond the threshold of the lowest measured rate
ALWAYS_MEASURED_RATE = 0.1  # even the fewest speakers show this much of the tail
SECONDS_GROUPS = 3  # short, middling and long speech
VARIED_SECONDS = 1.5  # long utterances must be this many times as long as short ones, or there is only one group
TAIL_FACTOR = 10  # the tail's slope is measured over the last such factor of the rate


class Strangers(NamedTuple):
    """Held-out non-target trials with one number of enrolment utterances."""

    utterances: int
    scores: Array  # (trials,)
    seconds: Array  # (trials,) of the side with less speech; NaN if not known

    def by_seconds(self) -> list["Strangers"]:
        """SECONDS_GROUPS groups of the trials, the shortest first. If lengths hardly vary, each group has them all."""
        short, long = np.quantile(self.seconds, [0.1, 0.9])
        if not long > VARIED_SECONDS * short:
            return [self] * SECONDS_GROUPS
        order = np.argsort(self.seconds, kind="stable")
        groups = np.array_split(order, SECONDS_GROUPS)
        return [Strangers(self.utterances, self.scores[rows], self.seconds[rows]) for rows in groups]


@dataclass(frozen=True)
class Thresholds:
    counts: Array  # (C,) numbers of enrolment utterances
    seconds: Array  # (C, S) the usual speech in each group of trials
    rates: Array  # (R,), falling
    scores: Array  # (C, S, R)
    tail_scales: Array  # (C, S): how much the threshold rises when the rate falls by a factor e

    @classmethod
    def fit(cls, trials: Sequence[Strangers], speaker_pairs: int, least_tail_scale: float) -> "Thresholds":
        """`speaker_pairs` is how many different pairs of people the trials hold. A lower rate cannot be measured."""
        groups = [part.by_seconds() for part in trials]
        fewest_trials = min(len(group.scores) for row in groups for group in row)
        lowest_rate = max(1 / speaker_pairs, LEAST_TRIALS / fewest_trials)
        lowest_rate = min(lowest_rate, ALWAYS_MEASURED_RATE)
        rates = np.geomspace(HIGHEST_RATE, lowest_rate, NUM_RATES)

        scores = np.array([[np.quantile(group.scores, 1 - rates) for group in row] for row in groups])
        seconds = np.array([[np.median(group.seconds) for group in row] for row in groups])
        counts = np.array([part.utterances for part in trials])
        tail_scales = np.maximum(_last_slopes(rates, scores), least_tail_scale)
        return cls(counts, np.nan_to_num(seconds, nan=1.0), rates, scores, tail_scales)

    @property
    def lowest_measured_rate(self) -> float:
        return float(self.rates.min())

    def at(self, rate: float, count: int, seconds: float) -> float:
        """The threshold of one comparison, given its enrolment's utterances and its shorter side's seconds."""
        by_count = [self._of_count(place, rate, seconds) for place in range(len(self.counts))]
        return float(interpolate_counts(count, self.counts, np.array(by_count)))

    def _of_count(self, place: int, rate: float, seconds: float) -> float:
        measured = [np.interp(-np.log(rate), -np.log(self.rates), scores) for scores in self.scores[place]]
        factors_beyond = max(0.0, np.log(self.lowest_measured_rate / rate))
        by_seconds = measured + factors_beyond * self.tail_scales[place]
        if np.isnan(seconds):
            return float(by_seconds.max())  # the safest
        return float(np.interp(seconds, self.seconds[place], by_seconds))


def _last_slopes(rates: Array, scores: Array) -> Array:
    """(C, S). For a tail like the Gaussian's, this slope is more than it will be at lower rates."""
    lowest_rate = rates.min()
    earlier_rate = min(HIGHEST_RATE, TAIL_FACTOR * lowest_rate)
    earlier = int(np.abs(rates - earlier_rate).argmin())
    rise = scores.max(axis=-1) - scores[..., earlier]
    return rise / np.log(rates[earlier] / lowest_rate)
