"""Finding the speakers among unlabelled vectors.

Among many speakers, most pairs are strangers, so the data itself shows how alike strangers are. Ward's tree is then cut
where the silhouette is best. Those clusters show how a voice varies in this domain, which gives a better space, in
which we cluster again.

Among a few speakers, nothing stands out in that way: one voice looks just like a crowd in which nobody speaks twice.
There the model of voices decides, which also counts the speakers of a recording. See `merging`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from spkrec.arrays import Array, matrix_power, unit_length
from spkrec.backend.space import Space, towards_identity
from spkrec.backend.speakers import Labelled, mean_and_cov
from spkrec.resources import parallel_map
from spkrec.speakers.bounds import UNKNOWN, Bounds
from spkrec.speakers.groups import LEAST_CONSISTENCY, Groups, middle_and_spread
from spkrec.speakers.merging import IN_ONE_RECORDING, Clusters, merged, usual_likeness
from spkrec.speakers.partitions import Fit, Tree, count, moved, renumbered
from spkrec.speakers.voice_model import WINDOW_SECONDS, Points, VoiceModel

MAX_VECTORS = 5000  # Ward's method holds a distance for every pair
NEIGHBOURS = 25  # of a vector, which usually include most of its speaker's other ones

# Among many speakers.
LEAST_CROWD = 20  # among fewer vectors, strangers can look like pairs
FEW_VECTORS = 40  # among fewer, the model of voices counts better than the silhouette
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
FEW_SPEAKERS = 12  # more than those of nearly any conversation
USUAL_SECONDS = 2.5  # of speech, where they are not known
# The nearest strangers are more alike than the usual ones, and the more so the more people there are. Among K people,
# they differ by K to the power of minus this, where the usual ones differ by 1.
CROWDING = 0.25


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

    may_be_many = bounds.most is None or bounds.most > FEW_SPEAKERS
    if may_be_many and num_vectors >= (LEAST_CROWD if data.has_repeats else FEW_VECTORS):
        labels = _among_many(data, bounds)
        if labels is not None:
            return labels
    labels = _among_few(data, bounds)
    # Among many strangers, a few are alike by chance.
    is_chance = num_vectors >= FEW_VECTORS and not _speak_twice(data, labels)
    return np.arange(num_vectors) if is_chance and bounds.allow(num_vectors) else labels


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
    if count(part_labels) <= FEW_SPEAKERS:  # so many vectors of so few people hold nobody else
        return _nearest_clusters(points, Groups(points[rows], part_labels, count(part_labels)))
    fit = Fit.of(points[rows], part_labels)
    consistency = max(float(np.nanmedian(fit.own)), LEAST_CONSISTENCY)
    # So much speech would make one person's vectors as alike as these are.
    seconds = np.full(len(points), WINDOW_SECONDS * consistency / (1 - consistency))
    shared = max(float(np.median(fit.other)), 0) / consistency
    return merged(Clusters.of(_points(points, seconds)), min(shared, IN_ONE_RECORDING))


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
    return labels if _speak_twice(data, labels) else None


def _speak_twice(data: Unlabelled, labels: Array) -> bool:
    """Whether enough of the vectors are in clusters that have two sessions."""
    num_sessions = Labelled(data.vectors, labels, data.sessions).sessions_per_speaker()
    return bool(np.mean(num_sessions[labels] > 1) >= LEAST_PARTNERS)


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
    """Most pairs are strangers, and show what strangers share. If most are more alike than that, it is one person."""
    points = _points(_view(data), np.nan_to_num(data.seconds, nan=USUAL_SECONDS))
    clusters, usual = Clusters.of(points), usual_likeness(points)

    def among(num_people: int) -> Array:
        shared = 1 - (1 - usual) * num_people**-CROWDING
        return merged(clusters, shared, bounds=bounds)

    first_guess = among(num_people=len(clusters))  # as if everybody spoke once
    return among(count(first_guess))


def _points(unit_vectors: Array, seconds: Array) -> Points:
    return VoiceModel.plain(unit_vectors.shape[1]).points(unit_vectors, seconds)


def _view(data: Unlabelled) -> Array:
    return _levelled(data.vectors) if data.view is None else data.view


def _levelled(unit_vectors: Array) -> Array:
    """Some networks give only positive numbers, which makes any two vectors alike. This takes that away."""
    return unit_length(unit_vectors - unit_vectors.mean(axis=1, keepdims=True))
