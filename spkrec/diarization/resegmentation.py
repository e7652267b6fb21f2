"""From the speakers of windows to the speakers of frames."""

import numpy as np

from spkrec.arrays import Array, runs
from spkrec.diarization.windows import FRAME_SECONDS, Activity, Windows

STEP_FRAMES = 15  # inside a stretch of speech, the speaker may change every quarter of a second
# A change of speaker must gain this much cosine, summed over frames. Most changes come at a break.
CHANGE_COST, BREAK_CHANGE_COST = 8.0, 0.5


def speaker_times(activity: Activity, windows: Windows, scores: Array) -> list[Array]:
    """For each speaker who gets a turn, (turns, 2) in seconds. They are in the order in which they first speak.

    `scores` (windows, speakers) are the cosines between windows and speakers.
    """
    frames = np.flatnonzero(activity.is_speech)
    places = np.searchsorted(windows.frames, frames)
    is_break = activity.is_break[frames]
    steps = np.flatnonzero(is_break | (frames % STEP_FRAMES == 0))
    gains = [np.add.reduceat(np.interp(places, windows.middles, own), steps) for own in scores.T]
    path = best_path(np.column_stack(gains), np.where(is_break[steps], BREAK_CHANGE_COST, CHANGE_COST))
    speakers = np.repeat(path, np.diff(steps, append=len(frames)))

    own_frames = [frames[speakers == speaker] for speaker in dict.fromkeys(path.tolist())]
    overlap = frames[activity.is_overlap[frames]]
    second_speakers = _second_speakers(own_frames, overlap)
    times = []
    for speaker, own in enumerate(own_frames):
        speaks = np.zeros_like(activity.is_speech)
        speaks[own] = speaks[overlap[second_speakers == speaker]] = True
        times.append(FRAME_SECONDS * runs(speaks))
    return times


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
