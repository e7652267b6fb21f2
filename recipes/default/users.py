"""Small systems such as users build, and what happens to them on other audio.

They teach two things: when a system should doubt its own thresholds, and how strangers score in a system that has no
second opinion.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from cells import some
from fitting import CellPairs
from rows import Rows

from spkrec.arrays import Array
from spkrec.backend.speakers import Labelled
from spkrec.data.labels import numbered
from spkrec.decisions import building
from spkrec.decisions.training import Trained
from spkrec.decisions.views import OwnView
from spkrec.errors import SpkrecError
from spkrec.logs import quietly

CHANNEL_SYSTEMS = 24  # beside two for each population
OTHER_CELLS = 80  # that each system meets


class UserSystem(NamedTuple):
    data: Rows
    trained: Trained
    own_cells: list[Array]  # of its own kind of audio, and of other people
    other_cells: list[Array]


def user_systems(data: Rows) -> Iterator[UserSystem]:
    """Each is built on half of the people: of one population as it is, or of sentences through one channel."""
    random = np.random.default_rng(0)
    domains = [(data.populations == name) & (data.channels == 0) for name in np.unique(data.populations)] * 2
    channels = random.permutation(np.unique(data.channels[data.channels > 0]))[:CHANNEL_SYSTEMS]
    domains += [(data.channels == channel) & (data.corpora != "words") for channel in channels]
    for is_own in domains:
        is_seen = random.permutation(data.people.max() + 1)[data.people] % 2 == 0
        originals = is_own & (data.cells < 0)
        rows = np.flatnonzero(is_seen & (originals if originals.any() else is_own))
        embeddings = data.embeddings.rows(rows)
        labelled = Labelled(embeddings.vectors, numbered(data.people[rows]), numbered(data.sessions[rows]))
        # A phrase or a joined sentence is longer than any original, so it is not the same kind of audio.
        is_as_long = data.embeddings.seconds <= embeddings.seconds.max()
        # Other people on a plain channel are the hardest to notice, so they are half of what it meets.
        plain, changed = (
            list(data.each_cell(~is_own & ~is_seen & own)) for own in (data.channels == 0, data.channels > 0)
        )
        others = some(plain, OTHER_CELLS // 2, random) + some(changed, OTHER_CELLS // 2, random)
        with suppress(SpkrecError), quietly():  # some channels leave too little of the voices
            own_cells = list(data.each_cell(is_own & ~is_seen & is_as_long))
            yield UserSystem(data, building.build(labelled, embeddings).trained, own_cells, others)


def own_view_trials(systems: Sequence[UserSystem]) -> Iterator[CellPairs]:
    random = np.random.default_rng(0)
    for data, trained, _, other_cells in systems:
        view = OwnView(trained.fusion, trained.familiarity)
        for cell in other_cells:
            yield CellPairs.of(data, view, data.within(cell))
            yield CellPairs.of(data, view, data.across_channels(cell, random))
