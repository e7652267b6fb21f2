"""Groups of unit vectors, such as speakers or clusters, and how alike they are."""

import numpy as np
from scipy.sparse import coo_array
from scipy.special import ndtr

from spkrec.arrays import Array
from spkrec.backend.speakers import UNLABELLED

PRIOR_PAIRS = 6  # a group is taken to be as consistent as the others, as firmly as three utterances would show it
LEAST_CONSISTENCY = 0.05  # dividing by less would only magnify noise


class Groups:
    """Each group's mean, and its consistency: the mean cosine between two of its own vectors."""

    def __init__(self, points: Array, labels: Array, size: int) -> None:
        """`points` is (N, D). `labels` (N,) holds group numbers below `size`, or UNLABELLED."""
        rows = np.flatnonzero(labels != UNLABELLED)
        membership = coo_array((np.ones(len(rows), points.dtype), (labels[rows], rows)), (size, len(points)))
        self.counts = np.bincount(labels[rows], minlength=size)  # (G,)
        self.sums: Array = membership @ points  # (G, D)
        self.means = self.sums / self.counts.clip(1)[:, None].astype(points.dtype)

        cosine_sums = np.vecdot(self.sums, self.sums) - self.counts  # each vector's cosine to itself is 1
        pairs = self.counts * (self.counts - 1)
        self.seen_consistency = cosine_sums / pairs.clip(1)  # (G,)
        self.usual_consistency = 1.0
        if pairs.any():
            self.usual_consistency = max(float(np.median(self.seen_consistency[pairs > 0])), LEAST_CONSISTENCY)
        with_prior = (cosine_sums + PRIOR_PAIRS * self.usual_consistency) / (pairs + PRIOR_PAIRS)
        self.consistency = with_prior.clip(self.usual_consistency / 2)  # (G,)

    @property
    def centres(self) -> Array:
        """(G, D). The dot product of two is their groups' likeness: near 1 for one person, however noisy they are."""
        return self.means / np.sqrt(self.consistency)[:, None].astype(self.means.dtype)


def middle_and_spread(scores: Array) -> tuple[float, float]:
    """The median, and the standard deviation above it. A few very high scores move neither."""
    middle, upper = np.quantile(scores, [0.5, ndtr(1)])
    return float(middle), float(upper - middle)
