"""The result of diarization."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, covers, runs
from spkrec.decisions.embeddings import Embedding


class Turn(NamedTuple):
    """One stretch of one speaker's speech, in seconds from the recording's start. Two speakers' turns may overlap."""

    start: float
    end: float
    speaker: str


class Voice(NamedTuple):
    """One speaker of one recording. It has a `label`, its `turns`, their `seconds`, and a `vector`.

    `channel` counts from 0. It is None if you chose no channel, and all channels hold the same people.
    """

    label: str
    times: Array  # (turns, 2): start and end in seconds
    channel: int | None = None
    embedding: Embedding | None = None

    @property
    def turns(self) -> list[Turn]:
        """When this voice speaks, in order."""
        return [Turn(start, end, self.label) for start, end in self.times.tolist()]

    @property
    def seconds(self) -> float:
        """The length of all its turns."""
        return total_seconds(self.times)

    @property
    def vector(self) -> Array | None:
        """The network's vector of what it says alone. None if it never speaks alone."""
        return self.embedding.vector if self.embedding else None


def nameless_labels() -> Iterator[str]:
    """The labels of voices that have no name, without end."""
    return (f"speaker{number}" for number in count(1))


def numbered_voices(voices: Iterable[Voice]) -> list[Voice]:
    return [voice._replace(label=label) for voice, label in zip(voices, nameless_labels(), strict=False)]


def turns_of(voices: Iterable[Voice]) -> list[Turn]:
    return sorted(turn for voice in voices for turn in voice.turns)


def total_seconds(times: Array) -> float:
    """The length of these turns (turns, 2) together."""
    return float(np.diff(times).sum())


def first_seconds(times: Array, seconds: float) -> Array:
    """The beginning of these turns, up to that length in all."""
    starts, ends = times.T
    seconds_before = np.cumsum(ends - starts) - (ends - starts)
    cut_ends = np.minimum(ends, starts + seconds - seconds_before)
    return np.column_stack([starts, cut_ends])[cut_ends > starts]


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
