"""The windows of speech that each get a vector.

A window holds the numbers of its frames. It is taken from clear speech of one person, and reaches across short pauses.
"""

from itertools import pairwise

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.activity import FRAME_SECONDS, Activity
from spkrec.speakers.voice_model import WINDOW_SECONDS

WINDOW_FRAMES = round(WINDOW_SECONDS / FRAME_SECONDS)
WINDOWS_PER_FRAME = 2  # so neighbours share half of their audio
LONG_PAUSE_FRAMES = round(0.6 / FRAME_SECONDS)  # after a longer pause, it is often somebody else's turn
LEAST_FRAMES = round(0.4 / FRAME_SECONDS)  # the vector of less says nothing about its speaker
MIXED_WINDOWS = 2  # at most so many reach across one change of speaker


def find_windows(activity: Activity) -> list[Array]:
    """They are spread evenly over each stretch in which the speaker probably stays the same."""
    frames = np.flatnonzero(activity.is_clear & ~activity.is_overlap)
    doubts = np.cumsum(activity.is_change | activity.is_overlap)[frames]
    is_cut = (np.diff(frames) > LONG_PAUSE_FRAMES) | (np.diff(doubts) > 0)
    stretches = [own for own in np.split(frames, 1 + np.flatnonzero(is_cut)) if len(own) >= LEAST_FRAMES]
    if not stretches and activity.is_speech.any():  # somebody speaks, however unclearly
        stretches = [np.flatnonzero(activity.is_speech)]

    windows = []
    for stretch in stretches:
        last_start = max(len(stretch) - WINDOW_FRAMES, 0)
        count = 1 + round(WINDOWS_PER_FRAME * last_start / WINDOW_FRAMES)
        if count == 1:
            windows.append(stretch)
        else:
            windows += [
                stretch[start : start + WINDOW_FRAMES] for start in np.linspace(0, last_start, count, dtype=int)
            ]
    return windows


def window_times(window: Array) -> Array:
    """(stretches, 2): the seconds that it covers."""
    stretches = np.split(window, np.flatnonzero(np.diff(window) > 1) + 1)
    return FRAME_SECONDS * np.array([(stretch.min(), stretch.max() + 1) for stretch in stretches])


def window_weights(windows: list[Array]) -> Array:
    """A short window counts less."""
    return np.sqrt(np.array([len(window) for window in windows]) / WINDOW_FRAMES)


def are_mixtures(windows: list[Array], labels: Array) -> Array:
    """For each cluster, whether it lies only where one speaker gives way to another. Its windows then hold both."""
    shares_audio = np.array([later.min() <= earlier.max() for earlier, later in pairwise(windows)], bool)
    run_starts = np.flatnonzero(np.append(True, (np.diff(labels) != 0) | ~shares_audio))
    run_stops = np.append(run_starts[1:], len(labels))
    is_joined = np.concatenate([[False], shares_audio, [False]])  # to the window before
    is_between = is_joined[run_starts] & is_joined[run_stops] & (run_stops - run_starts <= MIXED_WINDOWS)
    return np.bincount(labels[run_starts], ~is_between) == 0
