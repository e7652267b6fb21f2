"""Finding wrong labels: an utterance of somebody else, one person under two names, and two people under one name.

All three rest on one measure, the likeness of two sets of unit vectors: the mean cosine between the sets, over the
mean cosine within them. It is near 1 for one person and near 0 for two, however noisy the vectors are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spkrec.arrays import Array, spans, unit_length
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.system.space import Space

SAME_PERSON = 0.65  # of the way from a close pair of strangers to 1
MARGIN = 0.25  # of likeness, by which another speaker must suit an utterance better than its own
MAX_UTTERANCES = 500  # of one speaker, in the search for two people


class Mislabelled(NamedTuple):
    row: int
    better: int  # the speaker whom it suits best, or UNLABELLED if it suits nobody
    strength: float


class Findings(NamedTuple):
    """Each list is ranked, with the clearest case first."""

    mislabelled: list[Mislabelled]
    same_people: list[tuple[int, int, float]]  # two speakers, and their likeness
    two_people: list[tuple[int, Array, float]]  # a speaker, the rows of the smaller part, and the parts' unlikeness


class _Speakers:
    """Each speaker's mean, and the mean cosine between two of that speaker's vectors."""

    def __init__(self, points: Array, speakers: Array, size: int) -> None:
        rows = np.flatnonzero(speakers != UNLABELLED)
        self.counts = np.bincount(speakers[rows], minlength=size)
        self.sums = coo_array((np.ones(len(rows), points.dtype), (speakers[rows], rows)), (size, len(points))) @ points
        self.means = self.sums / self.counts.clip(1)[:, None].astype(points.dtype)
        totals, pairs = np.vecdot(self.sums, self.sums) - self.counts, self.counts * (self.counts - 1)
        self.usual = max(float(np.median(totals[pairs > 0] / pairs[pairs > 0])), 0.05) if pairs.any() else 1.0
        # A speaker with few utterances is taken to be about as consistent as the others.
        self.consistency = ((totals + 6 * self.usual) / (pairs + 6)).clip(self.usual / 2)


def same_people(points: Array, data: Labelled) -> list[tuple[int, int, float]]:
    speakers = _Speakers(points, data.speakers, data.speakers.max() + 1)
    scaled, present = speakers.means / np.sqrt(speakers.consistency)[:, None].astype(points.dtype), speakers.counts > 0
    sample = scaled[present][:1000]
    # The upper side of the strangers' likeness, from quantiles that a few true matches do not move.
    middle, upper = np.quantile((sample @ sample.T)[~np.eye(len(sample), dtype=bool)], [0.5, 0.84])
    close = min(middle + 2 * (upper - middle), 0.6)
    found: list[tuple[int, int, float]] = []
    for block in spans(len(scaled), 1024):
        likeness = scaled[block] @ scaled.T
        # The mean of a few utterances is uncertain, so it must be closer.
        noise = (1 / speakers.usual - 1) / speakers.counts.clip(1)
        doubt = 2 * (upper - middle) * (np.sqrt((1 + noise[block, None]) * (1 + noise)) - 1)
        first, second = np.nonzero(np.triu(likeness > close + SAME_PERSON * (1 - close) + doubt / 2, block.start + 1))
        found += zip((first + block.start).tolist(), second.tolist(), likeness[first, second].tolist(), strict=True)
    return sorted(found, key=lambda pair: -pair[2])


def joined(pairs: list[tuple[int, int, float]], size: int) -> Array:
    """A person's number for each of `size` speakers, given the pairs who are one person."""
    links = np.array([pair[:2] for pair in pairs], int).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(len(pairs)), tuple(links)), (size, size)), directed=False)[1]


def audit(data: Labelled, space: Space | None = None) -> Findings:
    unit = unit_length(data.vectors).astype(np.float32)
    points = (space or Space.fit(replace(data, vectors=unit))).directions(unit)
    size, trusted = data.speakers.max() + 1, data.speakers
    for _ in range(2):  # the second round is not misled by what the first one found
        pairs = same_people(points, replace(data, speakers=trusted))
        person = joined(pairs, size)
        wrong = list(_mislabelled(points, data.speakers, trusted, person))
        trusted = data.speakers.copy()
        trusted[[finding.row for finding in wrong]] = UNLABELLED
    # A space that was learnt from these labels would have learnt to ignore what separates two people under one name.
    unadapted = points if space else unit_length(unit - unit.mean(axis=0))
    split = sorted(_two_people(unadapted, trusted, size), key=lambda finding: -finding[2])
    return Findings(sorted(wrong, key=lambda finding: -finding.strength), pairs, split)


def _mislabelled(points: Array, labels: Array, trusted: Array, person: Array) -> Iterator[Mislabelled]:
    speakers = _Speakers(points, trusted, len(person))
    scales = 1 / np.sqrt(speakers.consistency * speakers.usual)
    rows = np.flatnonzero(labels != UNLABELLED)
    for block in spans(len(rows), 2048):
        own_rows, places = rows[block], np.arange(len(rows[block]))
        own, counted = labels[own_rows], trusted[own_rows] != UNLABELLED
        likeness = points[own_rows] @ speakers.means.T * scales
        rest = speakers.counts[own] - counted
        likeness[places, own] = (np.vecdot(points[own_rows], speakers.sums[own]) - counted) / rest.clip(1) * scales[own]
        is_own = person[own][:, None] == person
        fit, others = np.where(is_own, likeness, -9).max(axis=1), np.where(is_own, -9, likeness)
        better, best = others.argmax(axis=1), others.max(axis=1)
        suits_another = (best - fit > MARGIN) & (best > 0.5) & (fit < 0.5)
        for place in np.flatnonzero((rest > 1) & (suits_another | (fit < 0.1))):
            speaker = int(better[place]) if suits_another[place] else UNLABELLED
            yield Mislabelled(int(own_rows[place]), speaker, float(max(best[place], 0.5) - fit[place]))


def _two_people(points: Array, speakers: Array, size: int) -> Iterator[tuple[int, Array, float]]:
    order = np.argsort(speakers, kind="stable")
    for speaker, rows in enumerate(np.split(order, np.searchsorted(speakers[order], np.arange(size)))[1:]):
        if len(rows := rows[:MAX_UTTERANCES]) < 6:
            continue
        cosines = points[rows] @ points[rows].T
        centred = cosines - cosines.mean(axis=0) - cosines.mean(axis=1)[:, None] + cosines.mean()
        side = np.linalg.eigh(centred)[1][:, -1] > 0
        if min(side.sum(), (~side).sum()) < 3:
            continue
        within = [
            (cosines[np.ix_(part, part)].sum() - part.sum()) / (part.sum() * (part.sum() - 1)) for part in (side, ~side)
        ]
        likeness = cosines[np.ix_(side, ~side)].mean() / np.sqrt(max(within[0] * within[1], 1e-6))
        if likeness < 0.35 and min(within) > 0:
            yield speaker, rows[side if side.sum() < len(side) / 2 else ~side], float(1 - likeness)
