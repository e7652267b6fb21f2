"""From the speakers of windows to the speakers of frames."""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy.sparse import csr_array

from spkrec.arrays import Array, runs
from spkrec.diarization.activity import FRAME_SECONDS, WORD_FRAMES, Activity, whole_words
from spkrec.speakers.partitions import membership

# A change of speaker must gain this much cosine, summed over frames. Most changes come at a break.
CHANGE_COST, BREAK_CHANGE_COST = 8.0, 1.0
SURE_GAIN = 1e6  # more than any path can lose


def speaker_times(activity: Activity, windows: Sequence[Array], scores: Array, fewest: int = 1) -> list[Array]:
    """For each speaker who gets a turn, (turns, 2) in seconds. They are in the order in which they first speak.

    `scores` (windows, speakers) are the cosines between windows and speakers. `fewest` of the speakers get a turn.
    """
    is_speech = whole_words(activity.is_speech)
    frames = np.flatnonzero(is_speech)
    if not len(frames):
        return []
    is_break = activity.is_break
    starts = _step_starts(is_speech, is_break)
    steps = np.searchsorted(starts, frames, "right") - 1
    gains = membership(steps) @ _window_shares(windows, len(is_speech))[frames] @ scores
    change_costs = np.where(is_break[starts], BREAK_CHANGE_COST, CHANGE_COST)
    path = best_path(gains, change_costs)
    if len(set(path)) < fewest:
        path = best_path(gains + SURE_GAIN * _best_steps(gains), change_costs)

    own_frames = [frames[path[steps] == speaker] for speaker in dict.fromkeys(path.tolist())]
    overlap = frames[activity.is_overlap[frames]]
    second_speakers = _second_speakers(own_frames, overlap)
    times = []
    for speaker, own in enumerate(own_frames):
        speaks = np.zeros_like(is_speech)
        speaks[own] = speaks[overlap[second_speakers == speaker]] = True
        times.append(FRAME_SECONDS * runs(whole_words(speaks)))
    return times


def _step_starts(is_speech: Array, is_break: Array) -> Array:
    """The frames at which the speaker may change. They lie at breaks where they can, and at least a word apart."""
    starts: list[int] = []
    for start, stop in runs(is_speech):
        edges = [start]
        for frame in start + np.flatnonzero(is_break[start : stop - WORD_FRAMES + 1]):
            if frame >= edges[-1] + WORD_FRAMES:
                edges.append(frame)
        for first, last in zip(edges, [*edges[1:], stop], strict=True):
            starts += range(first, last - WORD_FRAMES + 1, WORD_FRAMES)
    return np.array(starts)


def _window_shares(windows: Sequence[Array], num_frames: int) -> csr_array:
    """(frames, windows): how much each window says about each frame. It says most about its middle."""
    frames = np.concatenate(windows)
    numbers = np.repeat(np.arange(len(windows)), [len(window) for window in windows])
    weights = np.concatenate([np.hanning(len(window) + 2)[1:-1] for window in windows])
    shares = weights / np.bincount(frames, weights)[frames]
    return csr_array((shares, (frames, numbers)), shape=(num_frames, len(windows)))


def _best_steps(gains: Array) -> Array:
    """(steps, speakers): for each speaker, a 1 at a step of their own, where the others lose least."""
    chosen = np.zeros_like(gains)
    leads = gains - gains.mean(axis=1, keepdims=True)
    chosen[scipy.optimize.linear_sum_assignment(leads, maximize=True)] = 1
    return chosen


def best_path(gains: Array, change_costs: Array) -> Array:
    """Viterbi's search. `gains` is (steps, speakers), and a change on entering a step has that step's cost."""
    everybody = np.arange(gains.shape[1])
    totals = np.zeros(len(everybody))
    came_from = np.empty(gains.shape, int)
    for step, (gain, cost) in enumerate(zip(gains, change_costs, strict=True)):
        after_change = totals.max() - cost
        came_from[step] = np.where(totals >= after_change, everybody, totals.argmax())
        totals = np.maximum(totals, after_change) + gain

    path = np.empty(len(gains), int)
    speaker = totals.argmax()
    for step in reversed(range(len(gains))):
        path[step] = speaker
        speaker = came_from[step, speaker]
    return path


def _second_speakers(own_frames: list[Array], overlap: Array) -> Array:
    """For each frame of overlap, the other speaker who talks nearest in time. That is the only one, if there is one."""
    distances = []
    for own in own_frames:
        after = np.searchsorted(own, overlap).clip(max=len(own) - 1)
        before = (after - 1).clip(0)
        nearest = np.minimum(np.abs(own[after] - overlap), np.abs(own[before] - overlap))
        distances.append(np.where(nearest == 0, np.inf, nearest))
    return np.asarray(np.argmin(distances, axis=0))
