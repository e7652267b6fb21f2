"""Where there is speech, and the overlapping windows of it that each get a vector.

Time is counted in frames. A window is taken from the speech alone, so it reaches across pauses.
"""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array, covers, runs

FRAME_SECONDS = 270 / 16000  # that of the segmentation model
WINDOW_SECONDS = 1.5  # a shorter window says too little about its speaker, and a longer one often holds two
WINDOW_FRAMES = round(WINDOW_SECONDS / FRAME_SECONDS)
HOP_FRAMES = WINDOW_FRAMES / 2
LEAST_FRAMES = round(0.2 / FRAME_SECONDS)  # a shorter sound is a click, and not a word

# Probabilities. The model is slow to hear the weak ends of words, and to hear a second speaker.
SPEECH, OVERLAP = 0.3, 0.35
CLEAR = 0.5  # only such speech goes into windows. Doubtful sounds would form speakers of their own.
PAUSE_FRAMES = round(0.3 / FRAME_SECONDS)  # a shorter gap is part of a turn, as in NIST's references


@dataclass(frozen=True)
class Activity:
    is_speech: Array  # (frames,)
    is_clear: Array  # (frames,) a part of the speech
    is_overlap: Array  # (frames,) two people speak
    is_break: Array  # (frames,) a pause ends here, or a change of speaker was heard

    @classmethod
    def of_probabilities(cls, probabilities: Array, is_change: Array) -> "Activity":
        """`probabilities` (frames, 3) are those of nobody, of one speaker, and of two."""
        nobody, _, two = probabilities.T
        is_speech = 1 - nobody > SPEECH
        for start, stop in runs(~is_speech):
            is_inside = start > 0 and stop < len(is_speech)
            is_speech[start:stop] = is_inside and stop - start < PAUSE_FRAMES
        is_overlap = two > OVERLAP
        for start, stop in runs(is_overlap):
            is_overlap[start:stop] = stop - start >= LEAST_FRAMES
        is_clear = 1 - nobody > CLEAR
        return cls(is_speech, is_clear, is_overlap, is_change | _beginnings(is_speech) | _beginnings(is_clear))

    @classmethod
    def of_times(cls, times: Array) -> "Activity":
        """`times` (stretches, 2) comes from a detector that cannot hear overlap."""
        edges = np.round(times / FRAME_SECONDS).astype(int)
        is_speech = np.zeros(edges.max(initial=0), bool)
        for start, stop in edges:
            is_speech[start:stop] = True
        return cls(is_speech, is_speech, np.zeros_like(is_speech), _beginnings(is_speech))

    def without(self, times: Array) -> "Activity":
        """With no speech in these stretches (N, 2)."""
        is_kept = ~covers(times, FRAME_SECONDS * np.arange(len(self.is_speech)))
        is_speech = self.is_speech & is_kept
        is_break = self.is_break | _beginnings(is_speech)
        return Activity(is_speech, self.is_clear & is_kept, self.is_overlap & is_kept, is_break)


def _beginnings(flags: Array) -> Array:
    return np.diff(flags.astype(int), prepend=0) > 0


@dataclass(frozen=True)
class Windows:
    frames: Array  # the numbers of all the frames of clear speech
    starts: Array  # (windows,) places in `frames`

    @classmethod
    def of(cls, activity: Activity, num_series: int = 1) -> "Windows":
        """They are spread evenly, so that the last one ends where the speech does.

        Several series of windows take turns. Within one series, neighbours share half of their audio.
        """
        frames = np.flatnonzero(activity.is_clear)
        last_start = max(len(frames) - WINDOW_FRAMES, 0)
        count = num_series * round(last_start / HOP_FRAMES) + 1 if len(frames) >= LEAST_FRAMES else 0
        return cls(frames, np.linspace(0, last_start, count).astype(int))

    @property
    def middles(self) -> Array:
        """(windows,) places in `frames`."""
        return self.starts + WINDOW_FRAMES / 2

    def times(self, start: int) -> Array:
        """(stretches, 2): the seconds that the window at this start covers."""
        own = self.frames[start : start + WINDOW_FRAMES]
        stretches = np.split(own, np.flatnonzero(np.diff(own) > 1) + 1)
        return FRAME_SECONDS * np.array([(stretch.min(), stretch.max() + 1) for stretch in stretches])
