"""What embed.py wrote, and the pairs of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.data.labels import numbered
from spkrec.decisions.embeddings import Embeddings

LEAST_PEOPLE = 4  # in a cell. Fewer say more about who they are than about their audio.
ACROSS_CHANNELS = 0.15  # the weight of a cell's pairs with recordings as they are, beside those within the cell


class Pairs(NamedTuple):
    """Pairs among some rows, all of one gender."""

    rows: Array
    first: Array  # places in `rows`
    second: Array
    is_target: Array
    weight: float  # of all of them together


@dataclass(frozen=True)
class Rows:
    """Each array has an entry for each utterance."""

    embeddings: Embeddings
    windows: Array  # NaN where the speech is too short
    corpora: Array
    populations: Array
    people: Array
    voices: Array  # a person at another speed is another voice
    sessions: Array
    channels: Array  # 0 is the audio as it is
    cells: Array  # -1 for the original recordings

    @classmethod
    def load(cls, arrays: dict[str, Array]) -> "Rows":
        voices = (f"{name} {speed}" for name, speed in zip(arrays["speakers"], arrays["speeds"], strict=True))
        return cls(
            Embeddings.of(arrays["vectors"], arrays["seconds"], arrays["sounds"], arrays["disguises"]),
            people=numbered(arrays["speakers"]),
            voices=numbered(voices),
            sessions=numbered(arrays["sessions"]),
            **{name: arrays[name] for name in ("windows", "corpora", "populations", "channels", "cells")},
        )

    def each_cell(self, chosen: Array) -> Iterator[Array]:
        for cell in np.unique(self.cells[chosen & (self.cells >= 0)]):
            rows = np.flatnonzero(chosen & (self.cells == cell))
            if len(np.unique(self.people[rows])) >= LEAST_PEOPLE:
                yield rows

    def within(self, cell: Array) -> Pairs:
        return self._pairs(cell, *np.triu_indices(len(cell), 1), weight=1)

    def across_channels(self, cell: Array, random: np.random.Generator) -> Pairs:
        """The cell's utterances against original recordings of its people."""
        originals = np.flatnonzero((self.cells < 0) & np.isin(self.people, self.people[cell]))
        originals = random.permutation(originals)[: len(cell)]
        first, second = np.indices((len(cell), len(originals))).reshape(2, -1)
        return self._pairs(np.append(cell, originals), first, len(cell) + second, ACROSS_CHANNELS)

    def _pairs(self, rows: Array, first: Array, second: Array, weight: float) -> Pairs:
        one, other = rows[first], rows[second]
        is_target = (self.voices[one] == self.voices[other]) & (self.sessions[one] != self.sessions[other])
        is_used = is_target | (self.people[one] != self.people[other])
        return Pairs(rows, first[is_used], second[is_used], is_target[is_used], weight)
