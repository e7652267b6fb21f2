"""The space in which a system compares vectors.

A pretrained network is made for the cosine, so the cosine is our prior: every covariance starts as I, and the user's
data moves it only as far as its amount allows. (A prime means transpose.) For a vector x:

1. Scale x to length 1, and subtract the domain's mean, as far as it can be trusted.
2. Whiten with the within-speaker covariance W. The direction of the mean is damped too: how much of it a vector
   holds says more about the recording than about the speaker.
3. Weight each direction as PLDA does, by psi / (1 + 2 psi), where psi is the speakers' variance there.
4. Scale to length 1 again, which makes the score tolerant of poor vectors, as heavy-tailed PLDA is.
5. Divide by the fourth root of z' T z, where T is the domain's covariance. That is the variance of z's scores against
   strangers, so this is half of a score normalisation, and needs no cohort.
"""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array, matrix_power, symmetric, unit_length
from spkrec.backend.speakers import Labelled, SpeakerStats, mean_and_cov, speaker_stats

# How much the prior I weighs, for each dimension: in utterances for W, and in speakers for the other two.
# They were chosen on four domains of real speech.
USUAL_WITHIN_PRIOR = 10
ACROSS_PRIOR = 0.5
TOTAL_PRIOR = 0.3
SEEN_PRIOR = 0.1  # against data of weight 1. It keeps a direction in which nothing was seen from having no variance.

MEAN_DAMPING = 3  # extra variance in the direction of the mean, where an average direction has 1
LEAST_MEAN_SHARE = 0.1  # of the mean is always kept, so that its direction stays known
TINY = 1e-30  # stands in for zero in a division
LEAST_VARIANCE = 1e-12


def with_unit_variance(cov: Array) -> Array:
    """`cov` (D, D), scaled so that its mean variance is 1."""
    return len(cov) / max(np.trace(cov), TINY) * cov


def towards_identity(cov: Array, count: float, prior: float) -> Array:
    """`cov` of `count` samples, with a mean variance of 1, mixed with I as if `prior` times D more had shown I."""
    dim = len(cov)
    share = count / (count + prior * dim) if np.trace(cov) > 0 else 0
    return share * with_unit_variance(cov) + (1 - share) * np.eye(dim)


@dataclass(frozen=True)
class Space:
    mean: Array  # (D,) of the unit vectors
    projection: Array  # (D, D) steps 2 and 3
    total_cov: Array  # (D, D) T, after the projection
    within_cov: Array  # (D, D) W as it was seen, with a mean variance of 1
    across_cov: Array  # (D, D) the same for the speakers' covariance

    @classmethod
    def fit(cls, data: Labelled, within_prior: float = USUAL_WITHIN_PRIOR) -> "Space":
        """`data` holds unit vectors. Where no speaker has two of them, only steps 1, 4 and 5 have any effect."""
        stats = speaker_stats(data, np.asarray)
        mean, across = mean_and_cov(stats.speaker_sums / stats.counts[:, None])
        within = stats.within_scatter() if stats.within_dof else np.zeros_like(across)

        projection = _whitening(within, stats.within_dof, within_prior, mean)
        if stats.within_dof:
            projection = _weighted(projection, towards_identity(across, stats.num_speakers, ACROSS_PRIOR))
        total = projection.T @ _total_cov(stats) @ projection
        return cls(
            mean=_trusted_share(mean, across, stats.num_speakers) * mean,
            projection=projection,
            total_cov=symmetric(towards_identity(total, stats.num_speakers, TOTAL_PRIOR)),
            within_cov=towards_identity(within, len(mean), SEEN_PRIOR),
            across_cov=towards_identity(across, len(mean), SEEN_PRIOR),
        )

    @classmethod
    def of_strangers(cls, unit_vectors: Array) -> "Space":
        return cls.fit(Labelled(unit_vectors, np.arange(len(unit_vectors))))

    def directions(self, unit_vectors: Array) -> Array:
        """Steps 1 to 4, from (N, D) to (N, D), in the precision of the vectors."""
        dtype = unit_vectors.dtype
        centred = unit_vectors - self.mean.astype(dtype)
        return unit_length(centred @ self.projection.astype(dtype))

    def place(self, unit_vectors: Array) -> tuple[Array, Array]:
        """The vectors (N, D) after all five steps, and the log of z' T z for each, (N,)."""
        directions = self.directions(unit_vectors)
        variances = np.vecdot(directions @ self.total_cov, directions).clip(LEAST_VARIANCE)
        return directions / variances[:, None] ** 0.25, np.log(variances)


def _trusted_share(mean: Array, across_cov: Array, num_speakers: int) -> float:
    """Part of a few speakers' mean only says who they are (James and Stein)."""
    sampling_error = np.trace(across_cov) / max(num_speakers - 1, 1)
    return max(LEAST_MEAN_SHARE, 1 - sampling_error / max(mean @ mean, TINY))


def _whitening(within_scatter: Array, within_dof: int, within_prior: float, mean: Array) -> Array:
    """Step 2."""
    direction = unit_length(mean)
    noise_cov = towards_identity(within_scatter, within_dof, within_prior)
    noise_cov += MEAN_DAMPING * np.outer(direction, direction)
    return matrix_power(noise_cov, -0.5)


def _weighted(whitening: Array, across_cov: Array) -> Array:
    """Steps 2 and 3 as one matrix."""
    psi, axes = np.linalg.eigh(with_unit_variance(whitening @ across_cov @ whitening))
    weights = np.sqrt(psi / (1 + 2 * psi))
    return whitening @ (axes * weights) @ axes.T


def _total_cov(stats: SpeakerStats) -> Array:
    mean = stats.speaker_sums.sum(axis=0) / stats.num_utterances
    return stats.scatter / stats.num_utterances - np.outer(mean, mean)
