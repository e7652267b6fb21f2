"""Finding the speakers among unlabelled vectors.

Among many speakers, most pairs are strangers, so the data itself shows how alike strangers are. Ward's tree is then cut
where the silhouette is best. Those clusters show how a voice varies in this domain, which gives a better space, in
which we cluster again.

Among a few speakers, nothing stands out in that way: one voice looks just like a crowd in which nobody speaks twice.
There we rely on the cosine's own scale. Small clusters are merged while they are alike, and the result is believed if
each cluster is as consistent as a voice is. If it is not, nobody speaks twice.
"""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import ndtri

from spkrec.arrays import Array, matrix_power, unit_length
from spkrec.backend.space import Space, towards_identity
from spkrec.backend.speakers import Labelled, mean_and_cov
from spkrec.errors import SpkrecError
from spkrec.resources import parallel_map
from spkrec.speakers.groups import LEAST_CONSISTENCY, Groups, middle_and_spread
from spkrec.speakers.partitions import Fit, Tree, count, merged, moved, renumbered

MAX_VECTORS = 5000  # Ward's method holds a distance for every pair
NEIGHBOURS = 25  # of a vector, which usually include most of its speaker's other ones

# Among many speakers.
LEAST_CROWD = 20  # among fewer vectors, strangers can look like pairs
ROUNDS = 5  # of clustering. The space hardly improves after these.
COARSE_CUTS, FINE_CUTS, FINE_RANGE = 30, 17, 1.25  # sizes that are tried: first all over, and then around the best
MOST_CLUSTERS = 0.8  # of the vectors. With more, nearly every vector would be alone.
TOLERANCE = 0.004  # of the silhouette. Where it is flat, its peak splits speakers, so fewer clusters may lose this.
GROUP_CLUSTERS = 6  # fewer vague clusters than this are groups such as women and men, and not speakers
CLEAR_SILHOUETTE = 0.25  # real strangers gave up to 0.12
CLEAR_CLUSTER_SIZE = 3  # vectors, on average. Smaller clusters have a good silhouette by chance.
PARTNER_WHITENING = 0.2  # enough that sex alone does not make two strangers look like partners
SAMPLE_ROWS = 500  # their scores show how alike strangers are
CHANCE_PARTNERS = 0.01  # the share of vectors that would seem to have a partner, if strangers' scores were Gaussian
LEAST_PARTNERS = 0.4  # real strangers gave up to a third

# Among a few speakers.
FIRST_CLUSTERS = 12  # more than the speakers of nearly any conversation
FIRST_CLUSTER_SIZE = 5  # vectors, on average. The mean of fewer is too noisy to compare.
# Two clusters that are less alike than the first of these are two people, and more alike than the last, one person.
# Between them it depends on the domain, so the partition that lasts over the widest range is taken.
LIKENESSES = np.linspace(0.5, 0.8, 13)
# The least mean cosine between two vectors of one voice, by their seconds of speech. Strangers on the telephone, who
# are the most alike that we have met, stay below it.
VOICE_SECONDS, VOICE_CONSISTENCY = (0.5, 1.5, 3), (0.34, 0.42, 0.52)
USUAL_SECONDS = 2.5  # where they are not known


@dataclass(frozen=True)
class Bounds:
    """What the user knows about the number of speakers."""

    fewest: int = 1
    most: int | None = None

    def __post_init__(self) -> None:
        if self.fewest < 1 or (self.most is not None and self.most < self.fewest):
            raise SpkrecError(
                f"there cannot be at least {self.fewest} speakers and at most {self.most}. "
                "Correct `min_speakers` or `max_speakers`."
            )

    def nearest(self, num_speakers: int) -> int:
        return max(self.fewest, min(num_speakers, self.most or num_speakers))

    def allow(self, num_speakers: int) -> bool:
        return self.nearest(num_speakers) == num_speakers


UNKNOWN = Bounds()


@dataclass(frozen=True)
class Unlabelled:
    vectors: Array  # (N, D) of length 1, in float32
    sessions: Array  # (N,). Two vectors of one session are no evidence that somebody speaks twice.
    seconds: Array  # (N,) of speech; NaN if not known
    view: Array | None = None  # (N, d): the same as unit vectors in a space that is known to suit them
    has_repeats: bool = False  # the user says that people speak several times. Noisy vectors may show no sign of it.

    def rows(self, chosen: Array) -> "Unlabelled":
        view = None if self.view is None else self.view[chosen]
        return Unlabelled(self.vectors[chosen], self.sessions[chosen], self.seconds[chosen], view, self.has_repeats)


def cluster(data: Unlabelled, bounds: Bounds = UNKNOWN, seed: int = 0) -> Array:
    """A speaker's number for each vector, from 0. If nobody seems to speak twice, each has a number of its own."""
    num_vectors = len(data.vectors)
    if num_vectors == 1 or bounds.most == 1:
        return np.zeros(num_vectors, int)
    if num_vectors > MAX_VECTORS:
        return _cluster_from_a_part(data, bounds, seed)

    may_be_many = bounds.most is None or bounds.most > FIRST_CLUSTERS
    if may_be_many and num_vectors >= LEAST_CROWD:
        labels = _among_many(data, bounds)
        if labels is not None:
            return labels
    labels = _among_few(data, bounds)
    if _are_voices(data, labels) or not bounds.allow(num_vectors):
        return labels
    return np.arange(num_vectors)


def neighbourhoods(unit_vectors: Array, seed: int) -> Array:
    """At most MAX_VECTORS rows. A random sample would hold few speakers twice, so each row brings its neighbours."""
    if len(unit_vectors) <= MAX_VECTORS:
        return np.arange(len(unit_vectors))
    centred = unit_length(unit_vectors - unit_vectors.mean(axis=0))
    drawn = np.random.default_rng(seed).choice(len(centred), MAX_VECTORS // NEIGHBOURS, replace=False)
    neighbours = [np.argpartition(centred @ centred[row], -NEIGHBOURS)[-NEIGHBOURS:] for row in drawn]
    return np.unique(neighbours)


def _cluster_from_a_part(data: Unlabelled, bounds: Bounds, seed: int) -> Array:
    """The clusters of a part give the space, and the likeness at which all the vectors are merged."""
    rows = neighbourhoods(data.vectors, seed)
    part = data.rows(rows)
    labels = cluster(part, Bounds(most=bounds.most))
    if count(labels) == len(rows):
        labels = np.arange(len(data.vectors))
        points = _view(data)
    else:
        points = Space.fit(Labelled(part.vectors, labels)).directions(data.vectors)
        labels = _extended(points, rows, labels)
    return labels if bounds.allow(count(labels)) else _with_count(points, labels, bounds.nearest(count(labels)))


def _extended(points: Array, rows: Array, part_labels: Array) -> Array:
    if count(part_labels) <= FIRST_CLUSTERS:  # so many vectors of so few people hold nobody else
        return _nearest_clusters(points, Groups(points[rows], part_labels, count(part_labels)))
    fit = Fit.of(points[rows], part_labels)
    consistency = max(float(np.nanmedian(fit.own)), LEAST_CONSISTENCY)
    halfway = (consistency + float(np.median(fit.other))) / 2
    return merged(points, np.arange(len(points)), consistency, halfway / consistency)


def _with_count(points: Array, labels: Array, wanted: int) -> Array:
    """Exactly as many clusters as the user says: the largest are kept, or more are started from single vectors."""
    groups = Groups(points, labels, count(labels))
    kept = np.argsort(-groups.counts, kind="stable")[:wanted]
    centres = unit_length(groups.sums[kept])
    worst_suited = np.argsort(np.vecdot(points, unit_length(groups.sums)[labels]))[: wanted - len(kept)]
    centres = np.vstack([centres, points[worst_suited]])
    return _nearest_clusters(points, Groups(centres, np.arange(len(centres)), len(centres)))


def _nearest_clusters(points: Array, groups: Groups) -> Array:
    return renumbered((points @ unit_length(groups.sums).T).argmax(axis=1))


def _among_many(data: Unlabelled, bounds: Bounds) -> Array | None:
    """None if this finds no sign that anybody speaks twice."""
    num_vectors, dim = data.vectors.shape
    points = data.view
    if points is None:
        trust = num_vectors / (num_vectors + dim)  # in the vectors' own covariance
        points = _partly_whitened(data.vectors, trust / 2)
    labels, silhouette = _best_cut(points, bounds)
    # With very few speakers, so many pairs share one that no neighbour stands out. Their clusters are clear, though.
    are_clear = silhouette > CLEAR_SILHOUETTE and count(labels) * CLEAR_CLUSTER_SIZE <= num_vectors
    if not (data.has_repeats or are_clear or _have_partners(data)):
        return None

    for _ in range(ROUNDS - 1):
        space = Space.fit(Labelled(data.vectors, labels))
        labels, _ = _best_cut(space.directions(data.vectors), bounds)
    num_sessions = Labelled(data.vectors, labels, data.sessions).sessions_per_speaker()
    share_repeated = np.mean(num_sessions[labels] > 1)
    return labels if share_repeated >= LEAST_PARTNERS else None


def _partly_whitened(unit_vectors: Array, share: float) -> Array:
    """So that what many speakers have in common, such as their sex, does not decide."""
    mean, cov = mean_and_cov(unit_vectors)
    mixed_cov = towards_identity(cov, count=share * len(cov), prior=1 - share)
    return unit_length((unit_vectors - mean) @ matrix_power(mixed_cov, -0.5)).astype(np.float32)


def _have_partners(data: Unlabelled) -> bool:
    """Whether enough vectors have a neighbour in another session that is too close to be a stranger."""
    are_apart = data.sessions[:, None] != data.sessions
    if not are_apart.any():
        return False
    for vectors in (data.vectors, data.view):
        if vectors is None:
            continue
        points = _partly_whitened(vectors, PARTNER_WHITENING)
        scores = points @ points.T
        middle, spread = middle_and_spread(scores[:SAMPLE_ROWS][are_apart[:SAMPLE_ROWS]])
        too_close = middle - ndtri(CHANCE_PARTNERS / len(points)) * spread
        has_partner = (are_apart & (scores > too_close)).any(axis=1)
        if has_partner.mean() >= LEAST_PARTNERS:
            return True
    return False


def _best_cut(points: Array, bounds: Bounds) -> tuple[Array, float]:
    """The partition with the best silhouette, and that silhouette."""
    tree = Tree(points)
    fewest = bounds.nearest(2)
    most = bounds.nearest(int(MOST_CLUSTERS * len(points)))

    def rating(size: int) -> float:
        silhouette = Fit.of(points, tree.cut(size)).silhouette
        return silhouette if size >= GROUP_CLUSTERS or silhouette > CLEAR_SILHOUETTE else -1

    def rated(sizes: Array) -> dict[int, float]:
        whole_sizes = np.unique(sizes.astype(int).clip(fewest, most)).tolist()
        return dict(zip(whole_sizes, parallel_map(rating, whole_sizes), strict=True))

    ratings = rated(np.geomspace(fewest, most, COARSE_CUTS))
    best = max(ratings, key=ratings.__getitem__)
    ratings |= rated(np.linspace(max(fewest, best / FINE_RANGE), min(most, best * FINE_RANGE), FINE_CUTS))
    good_enough = max(ratings.values()) - TOLERANCE
    size = min(size for size, value in ratings.items() if value >= good_enough)
    return _moved_within(points, tree.cut(size), bounds), ratings[size]


def _moved_within(points: Array, labels: Array, bounds: Bounds) -> Array:
    """Moving vectors may empty a cluster, and then the user's bounds come first."""
    result = moved(points, labels)
    return result if count(result) >= bounds.fewest else labels


def _among_few(data: Unlabelled, bounds: Bounds) -> Array:
    points = _view(data)
    tree = Tree(points)
    size = min(max(FIRST_CLUSTERS, 2 * bounds.fewest), len(points) // FIRST_CLUSTER_SIZE)
    labels = moved(points, tree.cut(max(size, 1)))

    partitions = []
    for likeness in reversed(LIKENESSES):
        labels = _merged_and_moved(points, labels, likeness)
        partitions.append(labels)
    lasting = [list(same) for _, same in groupby(reversed(partitions), count)]  # of equals, the fewest come first
    labels = max(lasting, key=len).pop()
    if not bounds.allow(count(labels)):
        labels = tree.cut(bounds.nearest(count(labels)))
    return _moved_within(points, labels, bounds)


def _merged_and_moved(points: Array, labels: Array, least_likeness: float) -> Array:
    """Small clusters were chosen for being tight, so a voice's true consistency shows only as they are merged."""
    while True:
        consistency = max(_consistency(points, labels), LEAST_CONSISTENCY)
        fewer = merged(points, labels, consistency, least_likeness)
        if count(fewer) == count(labels):
            return labels
        labels = moved(points, fewer)


def _consistency(points: Array, labels: Array) -> float:
    groups = Groups(points, labels, count(labels))
    return float(np.average(groups.seen_consistency, weights=groups.counts))


def _view(data: Unlabelled) -> Array:
    return _levelled(data.vectors) if data.view is None else data.view


def _levelled(unit_vectors: Array) -> Array:
    """Some networks give only positive numbers, which makes any two vectors alike. This takes that away."""
    return unit_length(unit_vectors - unit_vectors.mean(axis=1, keepdims=True))


def _are_voices(data: Unlabelled, labels: Array) -> bool:
    consistency = _consistency(_levelled(data.vectors), labels)
    seconds = np.nan_to_num(np.median(data.seconds), nan=USUAL_SECONDS)
    return bool(consistency > np.interp(seconds, VOICE_SECONDS, VOICE_CONSISTENCY))
