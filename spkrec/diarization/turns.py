"""The result of diarization."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, covers, runs


class Turn(NamedTuple):
    """One stretch of one speaker's speech, in seconds from the recording's start. Two speakers' turns may overlap."""

    start: float
    end: float
    speaker: str


class Speaker(NamedTuple):
    """One speaker of one recording."""

    label: str
    times: Array  # (turns, 2): start and end in seconds
    channel: int | None = None  # from 0. None if all the channels hold the same people.

    @property
    def seconds(self) -> float:
        return float(np.diff(self.times).sum())


def turns_of(speakers: Iterable[Speaker]) -> list[Turn]:
    return sorted(Turn(start, end, speaker.label) for speaker in speakers for start, end in speaker.times.tolist())


def alone(speakers: Sequence[Array]) -> list[Array]:
    """Each speaker's turns (turns, 2), without the parts in which another speaks too."""
    everybody = np.concatenate([np.empty((0, 2)), *map(joined, speakers)])
    starts, ends = np.sort(everybody, axis=0).T
    # Sorted like this, two people speak from a start until the end before it.
    overlaps = np.column_stack([starts[1:], ends[:-1]])[starts[1:] < ends[:-1]]
    return [without(times, overlaps) for times in speakers]


def joined(times: Array) -> Array:
    """The same time in stretches that are in order, and do not overlap."""
    return without(times, np.empty((0, 2)))


def without(times: Array, others: Array) -> Array:
    """The parts of these stretches that the others do not cover. All shapes are (stretches, 2)."""
    edges, middles = _pieces(times, others)
    return edges[runs(covers(times, middles) & ~covers(others, middles))]


def within(times: Array, others: Array) -> Array:
    """The parts of these stretches that the others cover."""
    edges, middles = _pieces(times, others)
    return edges[runs(covers(times, middles) & covers(others, middles))]


def _pieces(times: Array, others: Array) -> tuple[Array, Array]:
    """The edges and the middles of the pieces within which nothing starts or ends."""
    edges = np.unique(np.concatenate([times, others]))
    return edges, (edges[:-1] + edges[1:]) / 2
