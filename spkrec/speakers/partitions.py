"""Rating and improving a partition of unit vectors into clusters. These are the steps that the clusterer takes.

Everywhere, `points` (N, D) are unit vectors, and `labels` (N,) number their clusters from 0 without gaps.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from spkrec.arrays import Array, spans, unit_length
from spkrec.resources import parallel_map
from spkrec.speakers.groups import Groups

MOVES = 6  # rounds of moving vectors between clusters. Hardly any moves later.
POOR_FIT = 0.05  # a vector that is alone joins a cluster that suits it better than this share of members are suited
BLOCK_ROWS = 256  # clusters that look for their nearest at a time, so that memory grows only with their number
TINY = 1e-6  # stands in for zero in a division


class Tree:
    """Ward's tree, which holds a partition into any number of clusters. It needs a distance for every pair."""

    def __init__(self, points: Array) -> None:
        cosines = (points @ points.T)[~np.tri(len(points), dtype=bool)]
        distances = np.sqrt((2 - 2 * cosines).clip(0))
        self._merges = linkage(distances, "ward")

    def cut(self, num_clusters: int) -> Array:
        return fcluster(self._merges, num_clusters, "maxclust") - 1


class Fit(NamedTuple):
    """For each vector, its mean cosine to the vectors of a cluster."""

    own: Array  # (N,) the rest of its own; NaN if it is alone
    other: Array  # (N,) the best other one

    @classmethod
    def of(cls, points: Array, labels: Array) -> "Fit":
        groups = Groups(points, labels, count(labels))
        rows = np.arange(len(points))
        cosine_sums = points @ groups.sums.T  # (N, clusters)
        num_others = groups.counts[labels] - 1
        own = (cosine_sums[rows, labels] - 1) / np.where(num_others > 0, num_others, np.nan)
        cosine_means = cosine_sums / groups.counts.astype(cosine_sums.dtype)
        cosine_means[rows, labels] = -1
        return cls(own, cosine_means.max(axis=1))

    @property
    def silhouette(self) -> float:
        """1 if clusters are far apart, and 0 if they are arbitrary. A vector that is alone counts as 0."""
        larger_distance = 1 - np.minimum(self.own, self.other)
        each = (self.own - self.other) / larger_distance.clip(TINY)
        return float(np.nan_to_num(each).mean())


def count(labels: Array) -> int:
    return int(labels.max()) + 1


def renumbered(labels: Array) -> Array:
    _, numbers = np.unique(labels, return_inverse=True)
    return numbers


def moved(points: Array, labels: Array) -> Array:
    """Move each vector to the cluster whose mean is nearest. The mean of its own cluster leaves it out."""
    rows = np.arange(len(points))
    for _ in range(MOVES):
        groups = Groups(points, labels, count(labels))
        products = points @ groups.sums.T  # (N, clusters)
        squared_lengths = np.tile(np.vecdot(groups.sums, groups.sums), (len(points), 1))
        squared_lengths[rows, labels] += 1 - 2 * products[rows, labels]
        products[rows, labels] -= 1
        cosines = products / np.sqrt(squared_lengths.clip(TINY))

        is_alone = groups.counts[labels] == 1
        members_cosines = cosines[rows, labels][~is_alone]
        staying_alone = np.quantile(members_cosines, POOR_FIT) if len(members_cosines) else 1
        cosines[rows[is_alone], labels[is_alone]] = staying_alone
        labels = renumbered(cosines.argmax(axis=1))
    return labels


def merged(points: Array, labels: Array, consistency: float, least_likeness: float) -> Array:
    """Merge clusters while their likeness is above `least_likeness`.

    The likeness of two clusters is the cosine that their means would have without noise, so it is near 1 for one
    person. `consistency` is the usual cosine between two vectors of one person, which says how noisy a mean is.
    """
    while count(labels) > 1:
        groups = Groups(points, labels, count(labels))
        signal_shares = groups.counts * consistency / (1 + (groups.counts - 1) * consistency)
        centres = unit_length(groups.means) / np.sqrt(signal_shares)[:, None].astype(points.dtype)
        nearest, likeness = _nearest(centres)
        # Two clusters that are each other's nearest can be merged at once, whatever happens to the others.
        numbers = np.arange(len(centres))
        merges = (nearest[nearest] == numbers) & (likeness > least_likeness)
        if not merges.any():
            break
        new_numbers = np.where(merges, np.minimum(numbers, nearest), numbers)
        labels = renumbered(new_numbers)[labels]
    return labels


def _nearest(centres: Array) -> tuple[Array, Array]:
    """For each row, the other row with the highest dot product, and that product."""

    def of_block(block: slice) -> Array:
        products = centres[block] @ centres.T
        np.fill_diagonal(products[:, block], -np.inf)
        return products.argmax(axis=1)

    nearest = np.concatenate(list(parallel_map(of_block, spans(len(centres), BLOCK_ROWS))))
    return nearest, np.vecdot(centres, centres[nearest])
