"""Finding hold music and jingles, which the segmentation model often takes for speech.

The speech detector is seldom fooled by them, but it misses some faint speech. Speech has pauses, and music has none.
So a long stretch in which the detector hears nothing is music if it never gets as quiet as the recording's pauses.
"""

import numpy as np

from spkrec.arrays import Array, covers
from spkrec.diarization.turns import without
from spkrec.frontend.sides import STEP_SECONDS

LEAST_SECONDS = 4  # a shorter stretch may be one faint sentence
AROUND_SPEECH = 0.5  # seconds. A pause is looked for so far from the speech.
WORD_END = 0.2  # seconds. The detector may cut a word by so much.
PAUSE_PERCENTILE, QUIET_PERCENTILE = 2, 10  # of the levels around the speech, and of those in a stretch
ABOVE_PAUSES_DB = 6


def music_times(speech: Array, levels: Array) -> Array:
    """`speech` is what the detector heard, and `levels` has the decibels of each step. Times are (stretches, 2)."""
    times = STEP_SECONDS * (np.arange(len(levels)) + 1 / 2)
    around_speech = levels[covers(np.add(speech, [-AROUND_SPEECH, AROUND_SPEECH]), times)]
    pause_level = np.percentile(around_speech, PAUSE_PERCENTILE) if len(around_speech) else -np.inf

    found = []
    for start, end in without(np.array([[0, STEP_SECONDS * len(levels)]]), speech):
        own = levels[slice(*np.searchsorted(times, [start, end]))]
        if end - start > LEAST_SECONDS and np.percentile(own, QUIET_PERCENTILE) > pause_level + ABOVE_PAUSES_DB:
            found.append((start + WORD_END, end - WORD_END))
    return np.reshape(found, (-1, 2))
