"""Grouping a recording's windows by speaker, and finding how many speakers there are.

This is VBx (Landini et al., 2022) without its HMM. Ward's tree gives too many clusters, and variational Bayes lets
those fall away that explain nothing. VBx takes a voice to be constant. A real one drifts, so in a long recording it
still has several clusters. Those are merged by a likelihood that allows for the drift.

Everywhere, `labels` (N,) number the windows' clusters from 0, and `weights` (N,) say how much each window counts.
"""

import numpy as np
from scipy.special import softmax

from spkrec.arrays import Array, spans
from spkrec.speakers.bounds import Bounds
from spkrec.speakers.merging import IN_ONE_RECORDING, Clusters, merged
from spkrec.speakers.partitions import Tree, count, membership, renumbered
from spkrec.speakers.voice_model import DIRECTIONS, Points

BLOCK_WINDOWS = 1200  # a quarter of an hour. The first clusters are found in each block, so time grows in proportion.
FEWEST_FIRST_CLUSTERS, FIRST_CLUSTER_SIZE = 6, 6
ROUNDS = 5  # of variational Bayes. Hardly a window moves later.
INDEPENDENT_SHARE = 0.7  # windows overlap, so they say as much as this share of their number would
# The prior log odds for a merge are SIZE_WEIGHT log(mean size / EVEN_SIZE). Where people speak for long, a cluster is
# more often an odd moment of somebody else than a person of its own.
SIZE_WEIGHT, EVEN_SIZE = 0.5, 4


def speaker_labels(points: Points, weights: Array, bounds: Bounds) -> Array:
    """If there are too few windows, there may be fewer speakers than `bounds` asks for."""
    labels = np.empty(0, int)
    for block in spans(len(weights), BLOCK_WINDOWS):
        own = _first_clusters(points.rows(block), weights[block], bounds)
        labels = np.append(labels, labels.max(initial=-1) + 1 + own)
    while True:
        sizes = np.bincount(labels, weights)
        prior = SIZE_WEIGHT * np.log(sizes.mean() / EVEN_SIZE)
        people = merged(Clusters.of(centres(points, weights, labels), sizes), IN_ONE_RECORDING, prior, bounds)
        if count(people) == count(labels):
            return labels
        labels = _refined(points, weights, people[labels], bounds)


def centres(points: Points, weights: Array, labels: Array) -> Points:
    """The mean of each cluster."""
    sizes = np.bincount(labels, weights)
    means = membership(labels, weights / sizes[labels]) @ points.values
    return Points(means, 1 / (INDEPENDENT_SHARE * sizes), points.variances)


def _first_clusters(points: Points, weights: Array, bounds: Bounds) -> Array:
    if len(weights) == 1:
        return np.zeros(1, int)
    size = max(len(weights) // FIRST_CLUSTER_SIZE, FEWEST_FIRST_CLUSTERS, 2 * bounds.fewest)
    size = max(min(size, len(weights) // 2), bounds.fewest, 2)
    return _refined(points, weights, Tree(points.directions).cut(size), bounds)


def _refined(points: Points, weights: Array, labels: Array, bounds: Bounds) -> Array:
    """The updates of VBx. Its F_A and F_B are both DIRECTIONS / D."""
    values, variances = points.values, points.variances
    shares = np.eye(count(labels), dtype=np.float32)[labels]  # (N, K): gamma, each window's share in each speaker
    weights = weights[:, None].astype(np.float32)
    for _ in range(ROUNDS):
        weighted = weights * shares
        sizes = weighted.sum(axis=0)
        uncertainties = variances / (1 + sizes[:, None] * variances)  # (K, D): of each voice
        voices = uncertainties * (weighted.T @ values)
        log_likelihoods = values @ voices.T - (uncertainties + voices**2).sum(axis=1) / 2
        log_priors = np.log(sizes + np.finfo(np.float32).tiny)
        shares = softmax(DIRECTIONS / len(variances) * weights * log_likelihoods + log_priors, axis=1)
    refined = renumbered(shares.argmax(axis=1))
    return refined if count(refined) >= bounds.fewest else labels  # the user's number comes first
