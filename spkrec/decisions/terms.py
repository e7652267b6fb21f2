"""The terms of a system's score, by name.

The same types hold the terms' values in many trials, their weights, and the penalties on those weights. So a field is
an array with an entry for each trial or utterance, or it is one number.
"""

from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array


class Similarities(NamedTuple):
    """Five ways in which two utterances are alike."""

    adapted: Any  # the dot product in the adapted space
    plain: Any  # the cosine of the vectors as the extractor gave them
    noisy: Any  # the adapted one, in the directions in which one speaker varies
    speaker: Any  # the adapted one, in the directions in which speakers differ
    old: Any  # the PLDA score of an old domain's model, or 0 without one


class Qualities(NamedTuple):
    """Five measures of one utterance. The first two belong to the recording, and should not say who speaks."""

    shortness: Any  # 1 / sqrt(seconds of speech)
    log_length: Any  # of the vector
    closeness: Any  # its cosine to the domain's mean
    noisiness: Any  # the log of the within-speaker variance in its direction
    typicality: Any  # the log of the variance of its scores against strangers


class Terms(NamedTuple):
    similarities: Similarities
    quality_sums: Qualities  # of the two sides
    quality_gaps: Qualities  # the squared differences between the two sides

    def as_array(self) -> Array:
        """The shape is (NUM_TERMS,) for numbers, and (trials, NUM_TERMS) for arrays."""
        return np.stack([*self.similarities, *self.quality_sums, *self.quality_gaps], axis=-1)

    @classmethod
    def of_array(cls, values: Array) -> "Terms":
        """The reverse of `as_array`."""
        similarities, sums, gaps = np.split(values.T, [NUM_SIMILARITIES, NUM_SIMILARITIES + NUM_QUALITIES])
        return cls(Similarities(*similarities), Qualities(*sums), Qualities(*gaps))


NUM_SIMILARITIES = len(Similarities._fields)
NUM_QUALITIES = len(Qualities._fields)
NUM_TERMS = NUM_SIMILARITIES + 2 * NUM_QUALITIES


class Weights(NamedTuple):
    """A score is the sum of its terms, each times its weight, plus the offset."""

    terms: Terms
    offset: float

    @classmethod
    def of_adapted_cosine(cls, scale: float = 1.0, offset: float = 0.0) -> "Weights":
        """A score that uses no other term."""
        nothing = Terms.of_array(np.zeros(NUM_TERMS))
        similarities = nothing.similarities._replace(adapted=scale)
        return cls(nothing._replace(similarities=similarities), offset)

    def as_array(self) -> Array:
        """(NUM_TERMS + 1,), with the offset last."""
        return np.append(self.terms.as_array(), self.offset)

    @classmethod
    def of_array(cls, values: Array) -> "Weights":
        return cls(Terms.of_array(values[:NUM_TERMS]), float(values[NUM_TERMS]))

    def scores(self, trials: Array) -> Array:
        """(trials, NUM_TERMS) to (trials,)."""
        return trials @ self.terms.as_array() + self.offset
