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
from spkrec.backend.speakers import Labelled, mean_and_cov, speaker_stats

# How much the prior I weighs, for each dimension: in utterances for W, and in speakers for the other two.
WITHIN_PRIORS = (10, 1, 0.1, 0.01)  # held-out speakers may choose a weaker one
ACROSS_PRIOR, TOTAL_PRIOR = 0.5, 0.3
MEAN_DAMPING = 3  # extra variance in the direction of the mean, where an average direction has 1
FLOOR = 0.1


def towards_identity(cov: Array, count: float, prior: float) -> Array:
    """`cov`, scaled to a mean variance of 1, and mixed with I as if `prior` times D more samples had shown I."""
    share = count / (count + prior * len(cov)) if np.trace(cov) > 0 else 0
    return share * len(cov) / max(np.trace(cov), 1e-30) * cov + (1 - share) * np.eye(len(cov))


@dataclass(frozen=True)
class Space:
    mean: Array  # of the unit vectors, (D,)
    projection: Array  # steps 2 and 3, (D, D)
    total_cov: Array  # T, after the projection
    within_cov: Array  # W and the speakers' covariance as they were seen, with a mean variance of 1
    across_cov: Array

    @classmethod
    def fit(cls, data: Labelled, within_prior: float = WITHIN_PRIORS[0]) -> "Space":
        """`data` holds unit vectors. Where no speaker has two of them, only steps 1, 4 and 5 have any effect."""
        stats, dim = speaker_stats(data, np.asarray), data.vectors.shape[1]
        mean, across = mean_and_cov(stats.speaker_sums / stats.counts[:, None])
        within = stats.within_scatter() * bool(stats.within_dof)
        direction = unit_length(mean)
        # Part of a few speakers' mean only says who they are (James and Stein).
        mean *= max(0.1, 1 - np.trace(across) / max(stats.num_speakers - 1, 1) / max(mean @ mean, 1e-30))
        noise = towards_identity(within, stats.within_dof, within_prior) + MEAN_DAMPING * np.outer(direction, direction)
        projection = matrix_power(noise, -0.5)
        if stats.within_dof:
            prior_across = towards_identity(across, stats.num_speakers, ACROSS_PRIOR)
            psi, axes = np.linalg.eigh(towards_identity(projection @ prior_across @ projection, 1, 0))
            projection = projection @ (axes * np.sqrt(psi / (1 + 2 * psi))) @ axes.T
        centre = stats.speaker_sums.sum(axis=0) / stats.num_utterances
        total = projection.T @ (stats.scatter / stats.num_utterances - np.outer(centre, centre)) @ projection
        seen = (towards_identity(cov, dim, FLOOR) for cov in (within, across))
        return cls(mean, projection, symmetric(towards_identity(total, stats.num_speakers, TOTAL_PRIOR)), *seen)

    @classmethod
    def of_strangers(cls, unit_vectors: Array) -> "Space":
        return cls.fit(Labelled(unit_vectors, np.arange(len(unit_vectors))))

    def directions(self, unit_vectors: Array) -> Array:
        """Steps 1 to 4, in the precision of the vectors."""
        dtype = unit_vectors.dtype
        return unit_length((unit_vectors - self.mean.astype(dtype)) @ self.projection.astype(dtype))

    def place(self, unit_vectors: Array) -> tuple[Array, Array]:
        """The vectors after all five steps, and the log of z' T z."""
        directions = self.directions(unit_vectors)
        variances = np.vecdot(directions @ self.total_cov, directions).clip(1e-12)
        return directions / variances[:, None] ** 0.25, np.log(variances)
