"""The result of diarization."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from spkrec.arrays import Array, covers, runs

Key = TypeVar("Key")


class Turn(NamedTuple):
    """One stretch of one speaker's speech, in seconds from the recording's start. Two speakers' turns may overlap."""

    start: float
    end: float
    speaker: str


def timeline(turns: Iterable[Turn]) -> dict[str, Array]:
    """For each speaker, (turns, 2): start and end."""
    times = defaultdict(list)
    for turn in turns:
        times[turn.speaker].append((turn.start, turn.end))
    return {speaker: np.array(own) for speaker, own in times.items()}


def seconds_by_speaker(turns: Iterable[Turn]) -> dict[str, float]:
    return {speaker: float(np.diff(times).sum()) for speaker, times in timeline(turns).items()}


def alone(speakers: Mapping[Key, Array]) -> dict[Key, Array]:
    """Each speaker's turns, without the parts in which another speaks too."""
    edges = np.unique(np.concatenate([np.empty((0, 2)), *speakers.values()]))
    middles = (edges[:-1] + edges[1:]) / 2
    speaks = {speaker: covers(times, middles) for speaker, times in speakers.items()}
    is_one = np.sum(list(speaks.values()), axis=0) == 1
    return {speaker: edges[runs(own & is_one)] for speaker, own in speaks.items()}
