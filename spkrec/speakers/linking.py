"""Finding the same people in many recordings.

Two voices of one recording are two people. So they show how much strangers share in this collection, and no threshold
has to be given. `merging` does the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from spkrec.arrays import Array
from spkrec.backend.speakers import UNLABELLED
from spkrec.speakers.merging import Clusters, likeness, merged, usual_likeness
from spkrec.speakers.partitions import count, members, membership, renumbered
from spkrec.speakers.voice_model import Points

PRIOR_PAIRS = 3  # the likeness of any two voices counts as much as so many pairs of strangers
# The prior log odds that two voices are one person. They are low, because joining two people is worse than splitting
# one. They fall further with the log of the number of voices, because the nearest stranger gets nearer.
PRIOR, SIZE_WEIGHT = -1.15, 0.25
MOST_UNLIKE = 0.2  # of the pairs with one label may sound like strangers, if the labels are linked
SEAM_PAIRS = 2  # so many more unlike pairs than like ones reach over a seam. One could be chance.
SHARPNESS = 3  # the model's log odds are too timid by so much, as the links of simulated collections show
LEAST_DOUBT = 0.02  # a link that is less likely to be wrong is not worth listening to


class Doubt(NamedTuple):
    """Two voices to listen to. They are of one person in the labels, or of two."""

    first: int
    second: int
    chance: float  # that they are one person


class _Rated(NamedTuple):
    doubt: Doubt
    wrong_seconds: float  # of speech that is expected to have the wrong label


@dataclass(frozen=True)
class Linker:
    """Each array has a row for each voice."""

    points: Points
    recordings: Array  # their numbers

    @cached_property
    def shared(self) -> float:
        """How much strangers share."""
        strangers = likeness(self.points, *_pairs_with_one_label(self.recordings))
        return max(float(np.mean([*strangers, *PRIOR_PAIRS * [usual_likeness(self.points)]])), 0)

    @property
    def prior(self) -> float:
        return PRIOR - SIZE_WEIGHT * np.log(len(self.recordings))

    def people(self, earlier: Array) -> Array:
        """A person's number for each voice. Those with one number in `earlier` are one person, and no other."""
        is_earlier = earlier != UNLABELLED
        first = renumbered(np.where(is_earlier, earlier, earlier.max() + 1 + np.arange(len(earlier))))
        groups = hstack([membership(self.recordings).T, csr_array(is_earlier[:, None].astype(float))], "csr")
        return merged(Clusters.of(self.points, groups=groups).joined(first), self.shared, self.prior)[first]

    def are_linked(self, labels: Array, places: Array) -> bool:
        """Whether these labels seem to mean one person in all recordings. `places` are the recordings' in the RTTM.

        Two results that were linked apart both count from person1. If one is small, few pairs are unlike. But those
        few all reach over the seam, where one result ends and the other starts.
        """
        order = np.argsort(places, kind="stable")
        first, second = (order[rows] for rows in _pairs_with_one_label(labels[order]))
        is_unlike = Clusters.of(self.points).log_ratios(first, second, self.shared) < 0
        votes = np.where(is_unlike, 1, -1)
        starting, ending = (np.bincount(places[rows], votes, count(places)) for rows in (first, second))
        has_seam = np.cumsum(starting - ending).max() >= SEAM_PAIRS
        return not has_seam and bool(is_unlike.sum() <= MOST_UNLIKE * len(is_unlike))

    def doubts(self, people: Array, seconds: Array, most: int) -> list[Doubt]:
        """The links in which the most speech is probably wrong. A person is heard in their most typical voice."""
        voices = Clusters.of(self.points, groups=csr_array(membership(self.recordings).T))
        everybody = voices.joined(people)
        typicality = np.vecdot(voices.means, everybody.means[people]) + np.log(seconds)
        typical = np.array([rows[typicality[rows].argmax()] for rows in members(people)])

        totals = np.bincount(people, seconds, count(people))
        rated = [
            *self._doubts_between(everybody, typical, totals),
            *self._doubts_within(voices, everybody, people, typical, seconds),
        ]
        rated.sort(key=lambda own: -own.wrong_seconds)
        return [own.doubt for own in rated[:most]]

    def _doubts_between(self, everybody: Clusters, typical: Array, seconds: Array) -> Iterator[_Rated]:
        """Two people who may be one. `typical` and `seconds` have each person's typical voice, and all their speech."""
        first, second = everybody.near_pairs()
        chances = self._chances(everybody.log_ratios(first, second, self.shared))
        for one, other, chance in zip(first, second, chances.tolist(), strict=True):
            if chance > LEAST_DOUBT:
                doubt = Doubt(int(typical[one]), int(typical[other]), chance)
                yield _Rated(doubt, wrong_seconds=chance * min(seconds[one], seconds[other]))

    def _doubts_within(
        self, voices: Clusters, everybody: Clusters, people: Array, typical: Array, seconds: Array
    ) -> Iterator[_Rated]:
        """A voice that may not be its person's. `seconds` has each voice's speech."""
        rows = np.setdiff1d(np.arange(len(people)), typical)
        # A voice's mean ratio against its person includes that against itself, which is taken out again.
        sizes = np.bincount(people)[people[rows]]
        with_all = voices.beside(everybody).log_ratios(rows, len(voices) + people[rows], self.shared)
        with_itself = voices.log_ratios(rows, rows, self.shared)
        chances = self._chances((sizes * with_all - with_itself) / (sizes - 1))
        for row, chance in zip(rows.tolist(), chances.tolist(), strict=True):
            if 1 - chance > LEAST_DOUBT:
                doubt = Doubt(int(typical[people[row]]), row, chance)
                yield _Rated(doubt, wrong_seconds=(1 - chance) * seconds[row])

    def _chances(self, log_ratios: Array) -> Array:
        return expit(SHARPNESS * (log_ratios + self.prior))


def _pairs_with_one_label(labels: Array) -> tuple[Array, Array]:
    """Two arrays of rows: each row, with the next one that has the same label."""
    order = np.argsort(labels, kind="stable")
    have_one_label = np.diff(labels[order]) == 0
    return order[:-1][have_one_label], order[1:][have_one_label]
