"""How the vectors of short speech vary between people, and for one person.

It is a two-covariance PLDA for windows of WINDOW_SECONDS. In its basis, a vector is a voice plus noise. The voice has
the variance `variances` in each direction, and the noise of one window has the variance 1. Longer speech has less.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, diagonalise, unit_length
from spkrec.backend import adaptation
from spkrec.backend.model import Backend, Chain
from spkrec.backend.space import Space
from spkrec.backend.speakers import Labelled, speaker_stats

WINDOW_SECONDS = 1.5  # a shorter window says too little about its speaker, and a longer one often holds two
# Real vectors are no Gaussians, and their directions are not independent. They say as much as so many that are.
DIRECTIONS = 25
USUAL_VARIANCE = 1.0  # of a voice, where nothing was learnt: the voice is half of a window's vector
PRIOR_SPEAKERS = 400  # in adaptation, the model counts as much as so many of the user's speakers


class Points(NamedTuple):
    """Vectors in the model's basis."""

    values: Array  # (N, D)
    noise: Array  # (N,) the variance of each one's noise
    variances: Array  # (D,) of a voice

    def rows(self, chosen: Array | slice) -> "Points":
        return Points(self.values[chosen], self.noise[chosen], self.variances)

    @property
    def directions(self) -> Array:
        """(N, D) of length 1. The more of a direction is voice and not noise, the more it counts."""
        return unit_length(self.values * np.sqrt(self.variances / (1 + self.variances)))


@dataclass(frozen=True)
class VoiceModel:
    backend: Backend

    @classmethod
    def of(cls, mean: Array, projection: Array, across_cov: Array, within_cov: Array) -> "VoiceModel":
        """A unit vector x becomes `projection` (x - `mean`). The covariances are for those, at a mean square of 1."""
        dim = len(mean)
        chain = Chain(dim**0.5 * mean, projection, length_norm_first=True)
        scale = dim / np.trace(across_cov + within_cov)
        return cls(Backend(chain, np.zeros(dim), scale * across_cov, scale * within_cov, rank=dim))

    @classmethod
    def of_space(cls, space: Space) -> "VoiceModel":
        """For a network whose windows were never seen. In a system's space, every direction counts the same."""
        identity = np.eye(len(space.mean))
        return cls.of(space.mean, space.projection.T, USUAL_VARIANCE * identity, identity)

    @classmethod
    def plain(cls, dim: int) -> "VoiceModel":
        """For vectors whose cosine is all that is known to count."""
        return cls.of(np.zeros(dim), np.eye(dim), USUAL_VARIANCE * np.eye(dim), np.eye(dim))

    def adapted(self, data: Labelled) -> "VoiceModel":
        """Towards the speakers of a new domain, by the approximate MAP method."""
        stats = speaker_stats(data, self.backend.centred)
        weight = stats.num_speakers / (stats.num_speakers + PRIOR_SPEAKERS)
        alpha = adaptation.Alpha(across=weight, within=weight * bool(stats.within_dof))
        return VoiceModel(adaptation.approximate_map(adaptation.Task(self.backend, stats), alpha))

    def points(self, vectors: Array, seconds: Array) -> Points:
        """`vectors` is (N, D), and `seconds` (N,) is the speech in each.

        A vector's length says little about its voice. So each gets the length that the model expects.
        """
        variances, basis = self._basis
        noise = (WINDOW_SECONDS / seconds).astype(np.float32)
        lengths = np.sqrt(variances.sum() + len(variances) * noise)
        directions = unit_length(self.backend.centred(vectors.astype(np.float32)) @ basis.T)
        return Points(lengths[:, None] * directions, noise, variances)

    @cached_property
    def _basis(self) -> tuple[Array, Array]:
        variances, basis = diagonalise(self.backend.across_cov, self.backend.within_cov)
        return variances.astype(np.float32), basis.astype(np.float32)
