"""How alike a channel makes strangers. Only the ready-made system has met enough channels to know this.

A harsh channel leaves little of a voice, and moves all vectors the same way. The mean score of a recording against
strangers of its own channel is its crowding. It is predicted from the recording's sound, and raises the threshold.
"""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.decisions.describing import RecordingLimits
from spkrec.decisions.recordings import Recordings
from spkrec.frontend.streams import SOUND_SIZE

NUM_MEASURES = 2 + SOUND_SIZE  # shortness, the length of the vector, and the sound
PENALTY = 0.02  # on the squared weights of standardised measures. It was chosen on channels that were left out.
MOST_CROWDING = 0.5  # a straight line must not be followed beyond the channels that were seen


@dataclass(frozen=True)
class Crowding:
    usual: Array  # (F,) the mean of each measure. It also stands in for one that is not known.
    weights: Array  # (F,)
    offset: float

    @classmethod
    def fit(cls, recordings: Recordings, limits: RecordingLimits, crowding: Array) -> "Crowding":
        """Ridge regression. `crowding` (N,) comes from a scorer that saw neither the speaker nor the channel."""
        measures = _measures(recordings, limits)
        usual = measures.mean(axis=0)
        deviations = measures.std(axis=0)
        standard = (measures - usual) / deviations
        cov = standard.T @ standard / len(standard) + PENALTY * np.eye(len(usual))
        weights = np.linalg.solve(cov, standard.T @ crowding / len(standard))
        return cls(usual, weights / deviations, float(crowding.mean()))

    def of(self, recordings: Recordings, limits: RecordingLimits) -> Array:
        """(N,)"""
        differences = np.nan_to_num(_measures(recordings, limits) - self.usual)
        return (differences @ self.weights + self.offset).clip(0, MOST_CROWDING)


def shared_crowding(first: Array | float, second: Array | float) -> Array:
    """Two recordings are alike only as far as both are crowded."""
    return np.sqrt(first * second)


def raised(threshold: float, crowding: float) -> float:
    """Crowding takes up that share of the way from 0 to the score 1, and the threshold applies to the rest."""
    return crowding + (1 - crowding) * threshold


def lowered(scores: Array, crowding: Array) -> Array:
    """The reverse of `raised`."""
    return (scores - crowding) / (1 - crowding)


def _measures(recordings: Recordings, limits: RecordingLimits) -> Array:
    shortness, log_length = limits.qualities(recordings.vectors, recordings.seconds)
    return np.column_stack([shortness, log_length, recordings.sounds])
