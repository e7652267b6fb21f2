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

`plda_near_cosine` puts the same knowledge into a plain PLDA, for those who need a model that Kaldi can use.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, matrix_power, symmetric, unit_length
from spkrec.backend.model import Backend, Chain
from spkrec.backend.speakers import Labelled, SpeakerStats, mean_and_cov, speaker_stats

# How much the prior I weighs, for each dimension: in utterances for W, and in speakers for the other two.
# They were chosen on four domains of real speech.
USUAL_WITHIN_PRIOR = 10
ACROSS_PRIOR = 0.5
TOTAL_PRIOR = 0.3
SEEN_PRIOR = 0.1  # against data of weight 1. It keeps a direction in which nothing was seen from having no variance.
# A lone PLDA is not fused with the plain cosine, so it has priors so much stronger, and so much less of the mean.
PLDA_CAUTION = 2
# The speakers' share of the variance: where nobody speaks twice, and the range that real speech gives.
USUAL_SPEAKERS_SHARE, SPEAKERS_SHARES = 0.5, (0.2, 0.8)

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


class _Seen(NamedTuple):
    """What labelled unit vectors show, before any prior."""

    stats: SpeakerStats
    mean: Array  # of the speakers' means
    across_cov: Array
    within_scatter: Array

    @classmethod
    def of(cls, data: Labelled) -> "_Seen":
        stats = speaker_stats(data, np.asarray)
        mean, across = mean_and_cov(stats.speaker_sums / stats.counts[:, None])
        return cls(stats, mean, across, stats.within_scatter() if stats.within_dof else np.zeros_like(across))

    def trusted_mean(self) -> Array:
        """Step 1. Part of a few speakers' mean only says who they are (James and Stein)."""
        sampling_error = np.trace(self.across_cov) / max(self.stats.num_speakers - 1, 1)
        share = 1 - sampling_error / max(self.mean @ self.mean, TINY)
        return max(LEAST_MEAN_SHARE, share) * self.mean

    def whitening(self, within_prior: float) -> Array:
        """Step 2."""
        direction = unit_length(self.mean)
        noise_cov = towards_identity(self.within_scatter, self.stats.within_dof, within_prior)
        noise_cov += MEAN_DAMPING * np.outer(direction, direction)
        return matrix_power(noise_cov, -0.5)

    def speakers_share(self) -> float:
        if not self.stats.within_dof:
            return USUAL_SPEAKERS_SHARE
        within = np.trace(self.within_scatter) / self.stats.within_dof
        return float(np.clip(1 - within / max(np.trace(_total_cov(self.stats)), TINY), *SPEAKERS_SHARES))

    def speakers_cov(self, whitening: Array, across_prior: float = ACROSS_PRIOR) -> Array:
        """The speakers' covariance after step 2, with a mean variance of 1."""
        across_cov = towards_identity(self.across_cov, self.stats.num_speakers, across_prior)
        return symmetric(with_unit_variance(whitening @ across_cov @ whitening))


@dataclass(frozen=True)
class Space:
    mean: Array  # (D,) of the unit vectors
    projection: Array  # (D, D) steps 2 and 3
    total_cov: Array  # (D, D) T, after the projection
    within_cov: Array  # (D, D) W as it was seen, with a mean variance of 1
    across_cov: Array  # (D, D) the same for the speakers' covariance

    @classmethod
    def fit(cls, data: Labelled, within_prior: float = USUAL_WITHIN_PRIOR, shared_cov: Array | float = 0) -> "Space":
        """`data` holds unit vectors. Where no speaker has two of them, only steps 1, 4 and 5 have any effect.

        `shared_cov` (D, D) is that of what strangers are known to share. It is added to W.
        """
        seen = _Seen.of(data)
        seen = seen._replace(within_scatter=seen.within_scatter + seen.stats.within_dof * shared_cov)
        stats, dim = seen.stats, len(seen.mean)
        projection = seen.whitening(within_prior)
        if stats.within_dof:
            projection = projection @ _weighting(seen.speakers_cov(projection))
        total = projection.T @ _total_cov(stats) @ projection
        return cls(
            mean=seen.trusted_mean(),
            projection=projection,
            total_cov=symmetric(towards_identity(total, stats.num_speakers, TOTAL_PRIOR)),
            within_cov=towards_identity(seen.within_scatter, dim, SEEN_PRIOR),
            across_cov=towards_identity(seen.across_cov, dim, SEEN_PRIOR),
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


def plda_near_cosine(data: Labelled) -> Backend:
    """Steps 1, 2 and 4 are its chain. PLDA's own score then does the work of steps 3 and 5."""
    seen = _Seen.of(replace(data, vectors=unit_length(data.vectors)))
    dim = len(seen.mean)
    whitening = seen.whitening(PLDA_CAUTION * USUAL_WITHIN_PRIOR)
    chain = Chain(dim**0.5 * seen.trusted_mean() / PLDA_CAUTION, whitening, length_norm_first=True)
    share = seen.speakers_share()
    across_cov = share * seen.speakers_cov(whitening, PLDA_CAUTION * ACROSS_PRIOR)
    return Backend(chain, np.zeros(dim), across_cov, (1 - share) * np.eye(dim), rank=dim)


def _weighting(speakers_cov: Array) -> Array:
    """Step 3."""
    psi, axes = np.linalg.eigh(speakers_cov)
    weights = np.sqrt(psi / (1 + 2 * psi))
    return (axes * weights) @ axes.T


def _total_cov(stats: SpeakerStats) -> Array:
    mean = stats.speaker_sums.sum(axis=0) / stats.num_utterances
    return stats.scatter / stats.num_utterances - np.outer(mean, mean)
