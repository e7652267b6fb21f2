"""Finding the speakers among unlabelled vectors.

Ward's clustering is cut where the silhouette is best. The clusters then show how a voice varies in this domain, which
gives a better space, in which we cluster again.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import ndtri

from spkrec.arrays import Array, matrix_power, spans, unit_length
from spkrec.backend.speakers import Labelled, mean_and_cov
from spkrec.resources import parallel_map
from spkrec.system.space import Space, towards_identity

MAX_VECTORS = 5000  # Ward's method holds a distance for every pair
NEIGHBOURS = 25
ROUNDS, CUTS, MOVES = 5, 30, 6
TOLERANCE = 0.004  # of the silhouette
FEW_CLUSTERS = 6
CHANCE_PARTNERS = 0.01  # the share of vectors that would seem to have a partner, if strangers' scores were Gaussian
LEAST_PARTNERS = 0.4  # real strangers gave up to a third
CLEAR_SILHOUETTE = 0.25  # real strangers gave up to 0.12


def neighbourhoods(unit_vectors: Array, seed: int) -> Array:
    """At most MAX_VECTORS rows. A random sample would hold few speakers twice, so each row brings its neighbours."""
    if len(unit_vectors) <= MAX_VECTORS:
        return np.arange(len(unit_vectors))
    centred = unit_length(unit_vectors - unit_vectors.mean(axis=0))
    seeds = np.random.default_rng(seed).choice(len(centred), MAX_VECTORS // NEIGHBOURS, replace=False)
    return np.unique([np.argpartition(centred @ centred[row], -NEIGHBOURS)[-NEIGHBOURS:] for row in seeds])


def without_main_directions(unit_vectors: Array, share: float) -> Array:
    """Partly whiten, so that what many speakers have in common, such as their sex, does not decide."""
    mean, cov = mean_and_cov(unit_vectors)
    whiten = matrix_power(towards_identity(cov, share * len(cov), 1 - share), -0.5)
    return unit_length((unit_vectors - mean) @ whiten).astype(np.float32)


def share_with_partner(points: Array, sessions: Array) -> float:
    """The share of unit vectors that have a neighbour in another session that is too close to be a stranger."""
    scores, apart = points @ points.T, sessions[:, None] != sessions
    if not apart.any():
        return 0.0
    middle, upper = np.quantile(scores[:500][apart[:500]], [0.5, 0.841])
    limit = middle - ndtri(CHANCE_PARTNERS / len(points)) * (upper - middle)
    return float(np.mean((apart & (scores > limit)).any(axis=1)))


def find_speakers(unit_vectors: Array, sessions: Array, view: Array | None = None) -> Array | None:
    """A cluster number for each of up to MAX_VECTORS vectors. None if nobody seems to speak in two sessions.

    `view` is the same vectors in a space that is known to suit them.
    """
    is_evident = any(
        share_with_partner(without_main_directions(points, 0.2), sessions) >= LEAST_PARTNERS
        for points in ([unit_vectors] if view is None else [unit_vectors, view])
    )
    count, dim = unit_vectors.shape
    points = without_main_directions(unit_vectors, count / (count + dim) / 2) if view is None else view
    labels, quality = _best_cut(points)
    # With very few speakers, so many pairs share one that no neighbour stands out. Their clusters are clear, though.
    if not (is_evident or (quality > CLEAR_SILHOUETTE and labels.max() < count / 3)):
        return None
    for _ in range(ROUNDS - 1):
        labels, _ = _best_cut(Space.fit(Labelled(unit_vectors, labels)).directions(unit_vectors))
    num_sessions = Labelled(unit_vectors, labels, sessions).sessions_per_speaker()
    return labels if np.mean(num_sessions[labels] > 1) >= LEAST_PARTNERS else None


def _sums(points: Array, labels: Array) -> tuple[Array, Array]:
    order, counts = labels.argsort(kind="stable"), np.bincount(labels)
    return np.add.reduceat(points[order], counts.cumsum() - counts), counts


def own_and_other(points: Array, labels: Array) -> tuple[Array, Array]:
    """Each unit vector's mean cosine to the rest of its own cluster (NaN if alone), and to the best other cluster."""
    (sums, counts), rows = _sums(points, labels), np.arange(len(points))
    totals = points @ sums.T
    own = np.where(counts[labels] > 1, (totals[rows, labels] - 1) / np.maximum(counts[labels] - 1, 1), np.nan)
    totals /= counts.astype(totals.dtype)
    totals[rows, labels] = -1
    return own, totals.max(axis=1)


def silhouette(points: Array, labels: Array) -> float:
    own, other = own_and_other(points, labels)
    return float(np.nan_to_num((own - other) / (1 - np.minimum(own, other)).clip(1e-6)).mean())


def _best_cut(points: Array) -> tuple[Array, float]:
    distances = np.sqrt((2 - 2 * (points @ points.T)[~np.tri(len(points), dtype=bool)]).clip(0))
    tree = linkage(distances, "ward")
    sizes = np.unique(np.geomspace(2, max(2, 0.8 * len(points)), CUTS).astype(int))

    def rated(sizes: Array) -> dict[int, float]:
        found = zip(sizes, parallel_map(lambda size: silhouette(points, cut(size)), sizes), strict=True)
        # A few vague clusters are groups such as women and men, and not speakers.
        return {size: quality if size >= FEW_CLUSTERS or quality > CLEAR_SILHOUETTE else -1 for size, quality in found}

    def cut(size: int) -> Array:
        return fcluster(tree, size, "maxclust") - 1

    qualities = rated(sizes)
    best = max(qualities, key=qualities.__getitem__)
    qualities |= rated(np.unique(np.linspace(max(2, best / 1.25), min(1.25 * best, sizes[-1]), 17, dtype=int)))
    # Where the silhouette is flat, its peak splits speakers, so the fewest clusters that come close are taken.
    size = min(size for size, quality in qualities.items() if quality >= max(qualities.values()) - TOLERANCE)
    return _moved(points, cut(size)), qualities[size]


def _moved(points: Array, labels: Array) -> Array:
    """Ward's method never undoes a step. So move each vector to the cluster that it is most like, without itself."""
    rows = np.arange(len(points))
    for _ in range(MOVES):
        sums, counts = _sums(points, labels)
        products, squares = points @ sums.T, np.tile(np.vecdot(sums, sums), (len(points), 1))
        squares[rows, labels] += 1 - 2 * products[rows, labels]
        products[rows, labels] -= 1
        cosines = products / np.sqrt(squares.clip(1e-6))
        # A vector that is alone stays so, unless another cluster suits it as well as clusters suit most of their own.
        alone = counts[labels] == 1
        cosines[rows[alone], labels[alone]] = (
            np.quantile(cosines[rows[~alone], labels[~alone]], 0.05) if not alone.all() else 1
        )
        labels = np.unique(cosines.argmax(axis=1), return_inverse=True)[1]
    return labels


def average_linkage(points: Array, threshold: float) -> Array:
    """Merge clusters while their mean cosine exceeds `threshold`, in memory that grows only with the vectors.

    Two clusters that are each other's nearest can be merged at once, whatever happens to the others.
    """
    labels, means, sizes = np.arange(len(points)), points.astype(np.float32), np.ones(len(points), np.float32)
    active = labels.copy()
    while len(active) > 1:
        current = means[active]

        def nearest_in(block: slice, current: Array = current) -> tuple[Array, Array]:
            scores = current[block] @ current.T
            np.fill_diagonal(scores[:, block], -1)
            return (best := scores.argmax(axis=1)), scores[np.arange(len(best)), best]

        nearest, scores = map(np.concatenate, zip(*parallel_map(nearest_in, spans(len(active), 256)), strict=True))
        places = np.arange(len(active))
        merges = (nearest[nearest] == places) & (places < nearest) & (scores > threshold)
        if not merges.any():
            break
        kept, gone = active[merges], active[nearest[merges]]
        total = sizes[kept] + sizes[gone]
        means[kept] = (sizes[kept, None] * means[kept] + sizes[gone, None] * means[gone]) / total[:, None]
        sizes[kept], renamed = total, np.arange(len(points))
        renamed[gone] = kept
        labels, active = renamed[labels], np.setdiff1d(active[scores > threshold], gone)
    return np.unique(labels, return_inverse=True)[1]


def cluster_all(vectors: Array, space: Space | None = None, seed: int = 0) -> Array | None:
    """A cluster number for any number of vectors. Of many, a part gives the space and the threshold for the rest."""
    unit_vectors = unit_length(vectors).astype(np.float32)
    part = unit_vectors[neighbourhoods(unit_vectors, seed)]
    labels = find_speakers(part, np.arange(len(part)), space.directions(part) if space else None)
    if labels is None or len(part) == len(vectors):
        return labels
    space = Space.fit(Labelled(part, labels))
    own, other = own_and_other(space.directions(part), labels)
    return average_linkage(space.directions(unit_vectors), float(np.nanmedian(own) + np.median(other)) / 2)
