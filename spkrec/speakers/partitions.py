"""Rating and improving a partition of unit vectors into clusters. These are the steps that the clusterer takes.

Everywhere, `points` (N, D) are unit vectors, and `labels` (N,) number their clusters from 0 without gaps.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from spkrec.arrays import Array
from spkrec.speakers.groups import Groups

MOVES = 6  # rounds of moving vectors between clusters. Hardly any moves later.
POOR_FIT = 0.05  # a vector that is alone joins a cluster that suits it better than this share of members are suited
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
        """1 if clusters are far apart, and 0 if they are arbitrary. A vector that is alone counts as 0.

        scikit-learn's gives the same. It needs every pair's distance, which takes over twenty times as long.
        """
        larger_distance = 1 - np.minimum(self.own, self.other)
        each = (self.own - self.other) / larger_distance.clip(TINY)
        return float(np.nan_to_num(each).mean())


def count(labels: Array) -> int:
    return int(labels.max()) + 1


def membership(labels: Array, weights: Array | None = None) -> csr_array:
    """(clusters, N): each vector's weight, or 1, in the row of its cluster."""
    weights = np.ones(len(labels), np.float32) if weights is None else weights
    return csr_array((weights, (labels, np.arange(len(labels)))))


def members(labels: Array) -> list[Array]:
    """The rows of each cluster."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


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
