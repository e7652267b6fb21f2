"""Where there is speech in a recording, where two people speak, and where the speaker may change."""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array, covers, runs
from spkrec.neural.segmentation import FRAME, RATE, Segmentation

FRAME_SECONDS = FRAME / RATE
WORD_FRAMES = round(0.2 / FRAME_SECONDS)  # a shorter sound is a click, and not a word
PAUSE_FRAMES = round(0.3 / FRAME_SECONDS)  # a shorter gap is part of a turn, as in NIST's references

# Probabilities. The model is slow to hear the weak ends of words, and to hear a second speaker.
SPEECH, OVERLAP = 0.3, 0.45
CLEAR = 0.5  # only such speech goes into windows. Doubtful sounds would form speakers of their own.


@dataclass(frozen=True)
class Activity:
    """Every field has a flag for each frame."""

    is_speech: Array
    is_clear: Array  # a part of the speech
    is_overlap: Array  # two people speak
    is_change: Array  # a change of speaker was heard

    @classmethod
    def of_segmentation(cls, segmentation: Segmentation) -> "Activity":
        nobody, _, two = segmentation.counts.T
        is_speech = 1 - nobody > SPEECH
        for start, stop in runs(~is_speech):
            is_inside = start > 0 and stop < len(is_speech)
            is_speech[start:stop] = is_inside and stop - start < PAUSE_FRAMES
        return cls(is_speech, 1 - nobody > CLEAR, whole_words(two > OVERLAP), segmentation.is_change)

    @classmethod
    def of_times(cls, times: Array) -> "Activity":
        """`times` (stretches, 2) comes from a detector that hears neither overlap nor changes."""
        is_speech = covers(times, np.arange(FRAME_SECONDS / 2, times.max(initial=0), FRAME_SECONDS))
        return cls(is_speech, is_speech, np.zeros_like(is_speech), np.zeros_like(is_speech))

    def without(self, times: Array) -> "Activity":
        """With no speech in these stretches (N, 2)."""
        is_kept = ~covers(times, FRAME_SECONDS * np.arange(len(self.is_speech)))
        return Activity(self.is_speech & is_kept, self.is_clear & is_kept, self.is_overlap & is_kept, self.is_change)

    @property
    def is_break(self) -> Array:
        """A pause ends here, or a change of speaker was heard."""
        return self.is_change | _beginnings(self.is_speech) | _beginnings(self.is_clear)


def whole_words(flags: Array) -> Array:
    """Without the runs that are shorter than a word."""
    kept = flags.copy()
    for start, stop in runs(flags):
        kept[start:stop] = stop - start >= WORD_FRAMES
    return kept


def _beginnings(flags: Array) -> Array:
    return np.diff(flags.astype(int), prepend=0) > 0
