"""Merging vectors into people, by the likelihood of `voice_model`.

A voice has three parts. Strangers share the first, such as a channel. The second is the person's own. The third drifts
with the day, the mood and the microphone. So two voices have a higher correlation if they are one person's:

    strangers:   shared
    one person:  shared + STEADY_SHARE (1 - shared)

Two clusters are merged while the mean log-likelihood ratio of their pairs, with the prior, is above zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from spkrec.arrays import Array, connected, spans
from spkrec.resources import parallel_map
from spkrec.speakers.bounds import UNKNOWN, Bounds
from spkrec.speakers.partitions import membership
from spkrec.speakers.voice_model import DIRECTIONS, Points

STEADY_SHARE = 0.7  # of what strangers do not share stays the same for one person
IN_ONE_RECORDING = 0.45  # strangers share so much there: the channel, and often their gender
SAMPLE_PAIRS = 2000  # show how alike strangers are
CANDIDATES = 3  # of a cluster: the nearest others by their dot product. Only those get a likelihood.
BLOCK_ROWS = 256  # clusters that look for their nearest at a time, so that memory grows only with their number


@dataclass(frozen=True)
class Clusters:
    """The weighted means, over each cluster's points, of all that a log-likelihood ratio depends on."""

    weights: Array  # (K,)
    means: Array  # (K, D)
    squares: Array  # (K, D)
    noise: Array  # (K,)
    groups: csr_array  # (K, G). Two clusters with a group in common are two people, such as the voices of a recording.
    variances: Array  # (D,)

    @classmethod
    def of(cls, points: Points, weights: Array | None = None, groups: csr_array | None = None) -> "Clusters":
        """Each point is a cluster."""
        values = points.values.astype(np.float32, copy=False)
        weights = np.ones(len(values)) if weights is None else weights
        groups = csr_array((len(values), 1)) if groups is None else groups
        return cls(weights, values, values**2, points.noise, groups, points.variances)

    def __len__(self) -> int:
        return len(self.weights)

    def rows(self, chosen: Array) -> "Clusters":
        parts = self.weights[chosen], self.means[chosen], self.squares[chosen], self.noise[chosen]
        return Clusters(*parts, self.groups[chosen], self.variances)

    def beside(self, other: "Clusters") -> "Clusters":
        """These, and then the others."""
        return Clusters(
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.squares, other.squares]),
            np.concatenate([self.noise, other.noise]),
            vstack([self.groups, other.groups], "csr"),
            self.variances,
        )

    def joined(self, labels: Array) -> "Clusters":
        """One cluster for each number in `labels` (K,)."""
        weights = np.bincount(labels, self.weights)
        shares = membership(labels, (self.weights / weights[labels]).astype(np.float32))
        means = shares @ self.means, shares @ self.squares, shares @ self.noise
        return Clusters(weights, *means, shares @ self.groups, self.variances)

    def log_ratios(self, first: Array, second: Array, shared: float) -> Array:
        """For each pair of rows: the evidence that they are one person."""

        def of_block(block: slice) -> Array:
            pairs = first[block], second[block]
            one_person = self._log_likelihoods(*pairs, shared + STEADY_SHARE * (1 - shared))
            return one_person - self._log_likelihoods(*pairs, shared)

        return np.concatenate([np.empty(0), *map(of_block, spans(len(first), BLOCK_ROWS))])

    def _log_likelihoods(self, first: Array, second: Array, correlation: float) -> Array:
        """In each direction, the two values have a Gaussian with the covariance [[a, c], [c, b]]."""
        a, b = (self.variances + self.noise[rows, None] for rows in (first, second))
        c = correlation * self.variances
        determinants = a * b - c**2
        products = self.means[first] * self.means[second]
        distances = (b * self.squares[first] + a * self.squares[second] - 2 * c * products) / determinants
        return np.asarray(-DIRECTIONS / 2 * np.mean(distances + np.log(determinants), axis=1))

    def near_pairs(self) -> tuple[Array, Array]:
        """Two arrays of rows: each cluster with its CANDIDATES nearest others that may be the same person."""
        by_group = csr_array(self.groups.T)

        def of_block(block: slice) -> Array:
            products = self.means[block] @ self.means.T
            np.fill_diagonal(products[:, block], -np.inf)
            products[(self.groups[block] @ by_group).nonzero()] = -np.inf
            rows, pairs = np.arange(len(products)), []
            for _ in range(CANDIDATES):
                nearest = products.argmax(axis=1)
                is_possible = products[rows, nearest] > -np.inf
                pairs.append(np.column_stack([block.start + rows, nearest])[is_possible])
                products[rows, nearest] = -np.inf
            return np.concatenate(pairs)

        pairs = np.concatenate([np.empty((0, 2), int), *parallel_map(of_block, spans(len(self), BLOCK_ROWS))])
        first, second = np.unique(np.sort(pairs, axis=1), axis=0).T
        return first, second


class _Merges(NamedTuple):
    first: Array  # a row of each of the two clusters
    second: Array
    log_odds: Array


def merged(clusters: Clusters, shared: float, prior: float = 0.0, bounds: Bounds = UNKNOWN) -> Array:
    """A person's number for each cluster. `prior` is the log odds that two of them are one person."""
    merges = _merges(clusters, shared, prior, least_log_odds=-np.inf if bounds.most else 0)
    num_people = bounds.nearest(len(clusters) - int(np.count_nonzero(merges.log_odds > 0)))
    made = np.argsort(-merges.log_odds, kind="stable")[: max(len(clusters) - num_people, 0)]
    return connected(merges.first[made], merges.second[made], len(clusters))


def _merges(clusters: Clusters, shared: float, prior: float, least_log_odds: float) -> _Merges:
    """Two clusters that are each other's best can be merged at once, whatever happens to the others."""
    rows = np.arange(len(clusters))  # one of the original rows for each cluster
    found = []
    while True:
        first, second = clusters.near_pairs()
        log_odds = clusters.log_ratios(first, second, shared) + prior
        order = np.argsort(-log_odds, kind="stable")[: np.count_nonzero(log_odds > least_log_odds)]
        first, second, log_odds = first[order], second[order], log_odds[order]
        # A cluster's best pair is the first in which it appears.
        active, places = np.unique(np.column_stack([first, second]), return_index=True)
        are_mutual = np.bincount(places // 2, minlength=len(order)) == 2
        found.append(_Merges(rows[first[are_mutual]], rows[second[are_mutual]], log_odds[are_mutual]))
        if not len(order):
            return _Merges(*map(np.concatenate, zip(*found, strict=True)))
        # A mean is never above its largest part, so a cluster that has no good pair now will never have one.
        labels = connected(first[are_mutual], second[are_mutual], len(clusters))
        _, kept, labels = np.unique(labels[active], return_index=True, return_inverse=True)
        clusters, rows = clusters.rows(active).joined(labels), rows[active[kept]]


def likeness(points: Points, first: Array, second: Array) -> Array:
    """For each pair of rows, the correlation of their voices. Noise does not lower it."""
    return np.vecdot(points.values[first], points.values[second]) / points.variances.sum()


def usual_likeness(points: Points) -> float:
    """The median of any two points. Most pairs are strangers, unless so many are alike that they are one person."""
    first, second = np.random.default_rng(0).integers(len(points.values), size=(2, SAMPLE_PAIRS))
    found = likeness(points, first, second)[first != second]
    return float(np.clip(np.median(found), 0, IN_ONE_RECORDING)) if len(found) else 0.0
