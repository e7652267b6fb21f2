"""Grouping a recording's windows by speaker, and finding how many speakers there are.

Ward's tree gives too many clusters, and the two that are most alike are merged until none are alike enough. Unlike
separate utterances, windows come in order. Neighbours share half of their audio, so they say nothing about how
consistent a voice is. And a window beside a change of speaker probably holds both, so it counts for little.

Everywhere, `points` (N, D) are the windows' unit vectors in order, and `labels` (N,) number their clusters from 0.
"""

from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.speakers.clustering import MAX_VECTORS, Bounds
from spkrec.speakers.groups import LEAST_CONSISTENCY
from spkrec.speakers.partitions import Tree, count, moved, renumbered

FEWEST_FIRST_CLUSTERS, MOST_FIRST_CLUSTERS = 14, 60  # more than the speakers that a recording is likely to have
WINDOWS_PER_SPEAKER = 60  # a longer recording starts from one cluster for so many windows
LEAST_WINDOWS = 3  # of a speaker, about two seconds. Fewer are as often a laugh, a cough or two people at once.
# A longer recording has more chances of an odd moment, so a speaker needs this share of its windows, up to a limit.
SMALL_SHARE, ALWAYS_ENOUGH = 0.1, 5
EDGE_WEIGHT = 0.05  # of a window whose neighbour is in another cluster
INDEPENDENT_SHARE = 0.65  # overlapping windows say as much as this share of their number would, if they were apart

# Two clusters are one speaker if they are more alike than a limit. Small clusters differ in their words too, so the
# limit depends on the smaller one's size, on a logarithmic scale. These were chosen on simulated calls and meetings.
LIMIT_SIZES, LIKENESS_LIMITS = (3, 40), (0.4, 0.76)
# A channel such as the telephone makes all windows more alike, also those of two people. That shows in how consistent
# the first clusters are, and it moves the limit.
CONSISTENCIES, LIMIT_SHIFTS = (0.46, 0.6), (-0.03, 0.05)


class Clusters(NamedTuple):
    sizes: Array  # (K,)
    centres: Array  # (K, D) of length 1
    effective_sizes: Array  # (K,) as many independent windows would give as good a centre

    @classmethod
    def of(cls, points: Array, labels: Array) -> "Clusters":
        is_like_next = labels[1:] == labels[:-1]
        is_inside = np.append(True, is_like_next) & np.append(is_like_next, True)
        weights = _membership(labels) * np.where(is_inside, 1, EDGE_WEIGHT)
        weighted_sizes = weights.sum(axis=1) ** 2 / np.vecdot(weights, weights)
        return cls(np.bincount(labels), unit_length(weights @ points), INDEPENDENT_SHARE * (weighted_sizes + 1))


def agreed_centres(points: Array, num_series: int, bounds: Bounds) -> Array:
    """(speakers, D). Each series of windows is grouped by itself, and the answer that is nearest to the others wins.

    Where a window happens to fall can tip one merge, and that may lose a whole speaker. It seldom tips two series.
    """
    answers = [speaker_centres(points[first::num_series], bounds) for first in range(min(num_series, len(points)))]
    groupings = [_membership(_nearest(points, centres)) for centres in answers]
    support = [sum(_windows_in_common(one, other) for other in groupings) for one in groupings]
    return answers[np.argmax(support)]


def _windows_in_common(one: Array, other: Array) -> float:
    """Under the best pairing of two groupings' clusters, each (K, N)."""
    if one is other:
        return one.shape[1]
    from scipy.optimize import linear_sum_assignment  # a query has one series, and is spared this slow import

    shared = one @ other.T
    return float(shared[linear_sum_assignment(shared, maximize=True)].sum())


def speaker_centres(points: Array, bounds: Bounds) -> Array:
    """(speakers, D). If there are too few windows, there may be fewer speakers than `bounds` asks for."""
    labels = _first_clusters(points, bounds)
    shift = float(np.interp(_consistency(points, labels), CONSISTENCIES, LIMIT_SHIFTS))
    while count(labels) > bounds.fewest:
        fewer = _with_one_less(points, labels, shift, must=not bounds.allow(count(labels)))
        if fewer is None:
            break
        labels = _moved(points, fewer, bounds)
    return Clusters.of(points, labels).centres


def _first_clusters(points: Array, bounds: Bounds) -> Array:
    wanted = np.clip(len(points) // WINDOWS_PER_SPEAKER, FEWEST_FIRST_CLUSTERS, MOST_FIRST_CLUSTERS)
    size = max(min(max(wanted, 2 * bounds.fewest), len(points) // LEAST_WINDOWS), bounds.fewest)
    if size == 1 or len(points) == 1:
        return np.zeros(len(points), int)
    sample = points[:: -(-len(points) // MAX_VECTORS)]
    labels = Tree(sample).cut(size)
    if len(sample) < len(points):
        labels = _nearest(points, unit_length(_membership(labels) @ sample))
    return _moved(points, labels, bounds)


def _with_one_less(points: Array, labels: Array, limit_shift: float, must: bool) -> Array | None:
    """None if all the clusters are speakers, unless one `must` go."""
    clusters = Clusters.of(points, labels)
    excess = _excess_likeness(clusters, _consistency(points, labels)) - limit_shift
    first, second = np.unravel_index(excess.argmax(), excess.shape)
    least_size = np.clip(SMALL_SHARE * len(points), LEAST_WINDOWS, ALWAYS_ENOUGH)
    if excess.max() <= 0 and clusters.sizes.min() < least_size:
        return _nearest(points, np.delete(clusters.centres, clusters.sizes.argmin(), axis=0))
    if excess.max() > 0 or must:
        return renumbered(np.where(labels == first, second, labels))
    return None


def _excess_likeness(clusters: Clusters, consistency: float) -> Array:
    """(K, K): positive for two clusters of one speaker. Likeness is the cosine that two centres have without noise."""
    sizes = clusters.effective_sizes
    signal_shares = sizes * consistency / (1 + (sizes - 1) * consistency)
    centres = clusters.centres / np.sqrt(signal_shares)[:, None]
    smaller = np.minimum.outer(clusters.sizes, clusters.sizes)
    excess = centres @ centres.T - np.interp(np.log(smaller), np.log(LIMIT_SIZES), LIKENESS_LIMITS)
    np.fill_diagonal(excess, -np.inf)
    return np.asarray(excess)


def _consistency(points: Array, labels: Array) -> float:
    """The mean cosine between two windows of one cluster that share no audio."""
    sums = _membership(labels) @ points
    sizes = np.bincount(labels)
    neighbours = np.vecdot(points[1:], points[:-1])[labels[1:] == labels[:-1]]
    cosine_sum = np.vdot(sums, sums) - len(points) - 2 * neighbours.sum()
    num_pairs = sizes @ sizes - len(points) - 2 * len(neighbours)
    return max(float(cosine_sum / max(num_pairs, 1)), LEAST_CONSISTENCY)


def _moved(points: Array, labels: Array, bounds: Bounds) -> Array:
    """Moving windows may empty a cluster, and then the user's bounds come first."""
    result = moved(points, labels)
    return result if count(result) >= bounds.fewest else labels


def _nearest(points: Array, centres: Array) -> Array:
    return renumbered((points @ centres.T).argmax(axis=1))


def _membership(labels: Array) -> Array:
    """(K, N): 1 where a window is in a cluster."""
    return np.asarray(np.arange(count(labels))[:, None] == labels, float)
