"""The score that strangers pass at a given rate.

It is read from the scores of held-out speakers, separately for each number of enrolment utterances and each amount of
speech. Their few highest scores come from one or two pairs of similar people, and say little about others. So only
the rates that many pairs stand for are read directly. Below those, the tail goes on as a Gaussian's would, at the slope
that the upper part of the scores shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from spkrec.arrays import Array

RATES = np.geomspace(0.5, 1e-9, 64)  # at which thresholds are stored. Between them, straight lines are close enough.
LEAST_SPEAKER_PAIRS, LEAST_TRIALS = 2, 50  # must lie beyond a threshold that is read directly
ALWAYS_MEASURED_RATE = 0.05  # even the fewest speakers show this much of the tail
# The slope is measured over the highest tenth of the scores, and over rates that differ by a factor of four at least.
TAIL_FROM_RATE, LEAST_TAIL_FACTOR = 0.1, 4
SAME_GENDER_SHARE = 0.5  # of the pairs. The others are a woman and a man, who hardly ever score high.
FAR = 100  # factors of e in a rate
SECONDS_GROUPS = 3  # short, middling and long speech
VARIED_SECONDS = 1.5  # long utterances must be this many times as long as short ones, or there is only one group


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
    tail_scales: Array  # (C, S): below the last rate, how much the threshold rises when the rate falls by a factor e

    @classmethod
    def fit(cls, trials: Sequence[Strangers], speaker_pairs: int) -> "Thresholds":
        """`speaker_pairs` is how many different pairs of people the trials hold."""
        groups = [part.by_seconds() for part in trials]
        lowest_rate = lowest_measured_rate(trials, speaker_pairs)
        scores = np.array([[passed_at(RATES, group.scores, lowest_rate) for group in row] for row in groups])
        seconds = np.array([[np.median(group.seconds) for group in row] for row in groups])
        counts = np.array([part.utterances for part in trials])
        steps = np.diff(scores) / np.diff(-np.log(RATES))
        return cls(counts, np.nan_to_num(seconds, nan=1.0), RATES, scores, tail_scales=steps[..., -1])

    def at(self, rate: float, count: int, seconds: float) -> float:
        return self.curve(np.array([rate]), count, seconds).item()

    def curve(self, rates: Array, count: int, seconds: float) -> Array:
        """The thresholds of one comparison, given its enrolment's utterances and its shorter side's seconds."""
        # One more point carries the tail on, far beyond the stored rates.
        places = np.append(-np.log(self.rates), FAR - np.log(self.rates.min()))
        scores = np.dstack([self.scores, self.scores[..., -1] + FAR * self.tail_scales])
        by_count = []
        for by_seconds, known_seconds in zip(scores, self.seconds, strict=True):
            safest = by_seconds.max(axis=0)
            by_count.append(safest if np.isnan(seconds) else _shares(seconds, known_seconds) @ by_seconds)
        # The noise in a mean of n utterances falls as 1 / n.
        return np.interp(-np.log(rates), places, _shares(-1 / count, -1 / self.counts) @ by_count)


def _shares(value: float, known_values: Array) -> Array:
    """How much each known value counts in a straight line between the two around this one."""
    places = np.arange(len(known_values))
    return (1 - np.abs(places - np.interp(value, known_values, places))).clip(0)


def lowest_measured_rate(trials: Sequence[Strangers], speaker_pairs: int) -> float:
    fewest_trials = min(len(group.scores) for part in trials for group in part.by_seconds())
    return min(max(LEAST_SPEAKER_PAIRS / speaker_pairs, LEAST_TRIALS / fewest_trials), ALWAYS_MEASURED_RATE)


def passed_at(rates: Array, scores: Array, lowest_rate: float) -> Array:
    """The threshold at each of these rates. Below the lowest rate, it follows the trend."""
    measured = np.quantile(scores, 1 - rates.clip(lowest_rate))
    start_rate = max(TAIL_FROM_RATE, LEAST_TAIL_FACTOR * lowest_rate)
    tail_start, tail_end = np.quantile(scores, [1 - start_rate, 1 - lowest_rate])
    slope = (tail_end - tail_start) / (_deviations(lowest_rate) - _deviations(start_rate))
    deviations_beyond = _deviations(rates.clip(max=lowest_rate)) - _deviations(lowest_rate)
    return measured + slope * deviations_beyond


def _deviations(rate: Array | float) -> Array:
    """How many standard deviations above its mean the tail's Gaussian is passed, at this rate of all pairs."""
    return -ndtri(rate / SAME_GENDER_SHARE)
