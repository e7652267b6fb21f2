"""The model of how high strangers score against one enrolment, on one kind of audio.

Whatever two recordings share moves both vectors the same way: a channel, the words, a mood. So the likeness of two
strangers of one gender is a Gaussian whose mean and spread depend on the terms of `views`, with a tail as it was
measured. The right person's likeness is a second such Gaussian. The recipe `default` fits all the weights.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from spkrec.arrays import Array
from spkrec.decisions.regression import Regression

# A curve holds the threshold at each of these rates. They are evenly spaced for a Gaussian, from nearly 1 to 1e-15.
DEVIATES = np.linspace(-3, 8, 45)
RATES = ndtr(-DEVIATES)
USUAL_RATE = 0.01
DENIED_SHARE = 0.02  # of the right people may get a firm no


class Expected(NamedTuple):
    """What one comparison should give, as a likeness or as a score."""

    strangers: Array  # (RATES,): strangers pass each of these at its rate
    right_person: float  # all but DENIED_SHARE of the right people pass this

    @property
    def spread(self) -> float:
        """The standard deviation of strangers."""
        middle, upper = np.interp([0, 1], DEVIATES, self.strangers)
        return float(upper - middle)

    @property
    def usual_threshold(self) -> float:
        return float(np.interp(-ndtri(USUAL_RATE), DEVIATES, self.strangers))

    def mixed(self, other: "Expected", share: float) -> "Expected":
        """That share of the way towards the other."""
        strangers = self.strangers + share * (other.strangers - self.strangers)
        return Expected(strangers, self.right_person + share * (other.right_person - self.right_person))

    def scaled(self, scale: float, offset: float) -> "Expected":
        return Expected(scale * self.strangers + offset, scale * self.right_person + offset)


class Knowledge(IntEnum):
    """What is known about two recordings. Each includes the one before."""

    VECTORS = 0
    SOUNDS = 1
    DISGUISES = 2


class Signs(NamedTuple):
    """That two recordings are not of a system's own kind."""

    by_vector: float  # their strangeness, as `familiarity` measures it
    by_sound: float  # NaN if it is not known
    longer: float  # the log of how much longer they are than any it has seen. Single words say little about sentences.
    disagreement: float  # the standard deviations by which the threshold for any audio lies above its own


@dataclass(frozen=True)
class StrangerModel:
    strangers: Regression
    tail: Array  # (RATES,): the standard deviations above their mean that strangers pass at each rate
    right_people: Regression
    low_tail: float  # the standard deviations under their mean that DENIED_SHARE of the right people fall
    steady_share: float  # of a stranger's variance lies in the two voices, so more recordings do not lessen it
    gallery_prior: float  # the model counts as much as so many people of a gallery
    # These two have a row for each `Knowledge`.
    sign_weights: Array  # (3, 5): an offset, and a weight for each of `Signs`
    cautions: Array  # (3,): the log odds that are added against a system's own thresholds, whose failure costs more

    def expected(self, terms: Array, noise_share: float = 1.0) -> Expected:
        """`terms` is (T,). The mean of n recordings has a `noise_share` of 1 / n."""
        (mean,), (spread,) = self.strangers.predict(terms[None])
        spread *= np.sqrt(self.steady_share + (1 - self.steady_share) * noise_share)
        (own_mean,), (own_spread,) = self.right_people.predict(terms[None])
        return Expected(mean + spread * self.tail, own_mean - own_spread * self.low_tail)

    def log_odds(self, signs: Signs, knowledge: Knowledge) -> float:
        """That a system's own thresholds fail on this audio."""
        return float(self.sign_weights[knowledge] @ np.nan_to_num([1, *signs]))

    def doubt(self, signs: Signs, knowledge: Knowledge) -> float:
        """How far a system goes from its own thresholds to those for any audio, from 0 to 1."""
        return float(expit(self.log_odds(signs, knowledge) + self.cautions[knowledge]))

    def gallery_shift(self, deviate: float, num_people: int) -> float:
        """By how many standard deviations strangers score higher, if so many other people did so by `deviate`.

        It is never negative. A gallery's other people may be of the other gender, or on another channel.
        """
        return max(deviate, 0) * num_people / (num_people + self.gallery_prior)
