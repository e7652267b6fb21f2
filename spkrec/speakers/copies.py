"""Finding recordings that are stored more than once.

Two copies look like the easiest pair of one speaker that there could be. A system that learnt from them would expect
every pair to be that easy, and would miss most real ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from spkrec.arrays import Array, connected, unit_length

# A cosine of two rhythms. Copies through a poor codec stay above it, and one word said twice stays below it.
SAME_RHYTHM = 0.6
CODEC_PADDING_SECONDS = 0.3

# These are distances: one less the cosine of two centred vectors.
EQUAL = 1e-5  # rounding moves a vector less than this
VERY_CLOSE = 0.02  # two long utterances of one session are further apart
CLOSE = 0.15  # a good codec moves a vector less than this. So may a second utterance, so the durations must agree too.
GAP = 0.4  # a copy is at most this share as far away as the nearest vector that is no copy
GAP_BY_CHANCE = 1e-3  # in few dimensions such a gap is common, so it must be wider until it is this rare
SAME_SECONDS = 0.1  # the speech detector finds about the same speech in two copies
VARIED_SECONDS = 1  # the least spread of the durations at which two equal ones mean something

NEIGHBOURS = 6  # of each recording. More copies than this are still found, through each other, if they are equal.
GROUP_ROWS = 4000  # more vectors than this are searched in groups of similar ones, because all pairs would take long
GROUPINGS = 3  # two copies may fall into two groups, so the groups are drawn several times


class Rhythms(NamedTuple):
    """What the audio itself says about each recording."""

    values: Array  # (N, R) unit vectors
    seconds: Array  # (N,) of the whole recording, and not only of its speech


class Neighbours(NamedTuple):
    rows: Array  # (N, K), the nearest first
    distances: Array  # (N, K)


def find_copies(vectors: Array, seconds: Array | None, rhythms: Rhythms | None = None) -> Array:
    """A number for each of the N vectors. Copies of one recording get the same number.

    `seconds` (N,) is the speech in each. Without `rhythms`, a copy through a poor codec cannot be found.
    """
    count = len(vectors)
    if count < 2:
        return np.arange(count)
    first, second = np.hstack(list(_same_rhythm(rhythms) if rhythms else _same_vector(vectors, seconds)))
    return connected(first, second, count)


def _same_rhythm(rhythms: Rhythms) -> Iterator[Array]:
    """Pairs of rows, as arrays of shape (2, pairs)."""
    near = _neighbours(rhythms.values)
    same_length = np.abs(rhythms.seconds[near.rows] - rhythms.seconds[:, None]) < CODEC_PADDING_SECONDS
    yield _pairs(near, same_length & (near.distances < 1 - SAME_RHYTHM))


def _same_vector(vectors: Array, seconds: Array | None) -> Iterator[Array]:
    unit = unit_length(vectors).astype(np.float32)
    points = unit_length(unit - unit.mean(axis=0))
    gap = min(GAP, GAP_BY_CHANCE ** (2 / max(points.shape[1] - 1, 1)))
    durations_tell = seconds is not None and np.ptp(np.quantile(seconds, [0.25, 0.75])) > VARIED_SECONDS
    for rows in _groups(points):
        near = _neighbours(points[rows])
        is_close = near.distances < VERY_CLOSE
        if seconds is not None and durations_tell:
            same_seconds = np.abs(seconds[rows][near.rows] - seconds[rows, None]) < SAME_SECONDS
            is_close |= same_seconds & (near.distances < CLOSE)
        # A neighbour is a copy if it and all nearer ones are close, and a gap follows them.
        gap_follows = np.zeros_like(is_close)
        gap_follows[:, :-1] = near.distances[:, :-1] < gap * near.distances[:, 1:]
        is_last_copy = np.logical_and.accumulate(is_close, axis=1) & gap_follows
        is_copy = np.logical_or.accumulate(is_last_copy[:, ::-1], axis=1)[:, ::-1]
        yield rows[_pairs(near, is_copy | (near.distances < EQUAL))]


def _groups(points: Array) -> Iterator[Array]:
    """The rows of groups in which every vector's copies probably lie."""
    if len(points) <= GROUP_ROWS:
        yield np.arange(len(points))
        return
    random = np.random.default_rng(0)
    for _ in range(GROUPINGS):
        centres = points[random.choice(len(points), 8 * len(points) // GROUP_ROWS, replace=False)]
        nearest = (points @ centres.T).argmax(axis=1)
        groups = (np.flatnonzero(nearest == centre) for centre in range(len(centres)))
        yield from (rows for rows in groups if len(rows) > 1)


def _neighbours(points: Array) -> Neighbours:
    """Between unit vectors, half the squared distance is 1 less the cosine."""
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(points) - 1), algorithm="brute")
    distances, rows = search.fit(points).kneighbors()
    return Neighbours(rows, distances**2 / 2)


def _pairs(near: Neighbours, chosen: Array) -> Array:
    first, place = np.nonzero(chosen)
    return np.array([first, near.rows[first, place]])
