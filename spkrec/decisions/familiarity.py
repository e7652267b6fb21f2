"""Whether a recording is like those that a system was built on.

It is measured twice: on the recording's sound, which shows another channel, and on its vector, which shows other
people. Each measure is a Mahalanobis distance from the training data, and is given in standard deviations of what
held-out speakers of that same data get. So it is near 0 in the system's own domain, whatever the extractor.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtr

from spkrec.arrays import Array, inverse_cholesky, unit_length
from spkrec.backend.space import Space
from spkrec.backend.speakers import UNLABELLED, mean_and_cov
from spkrec.backend.validation import Fold
from spkrec.decisions.embeddings import Embeddings
from spkrec.speakers.groups import middle_and_spread

UNFAMILIAR = 2  # standard deviations. About one in twenty of a domain's own recordings lies further out.

# How much of each covariance is its diagonal, however much data there is. A few speakers give a vector's many
# dimensions badly, and a sound's few dimensions well.
VECTOR_PRIOR, SOUND_PRIOR = 0.5, 0.1
LEAST_SOUND_VARIANCE = 0.05**2  # of a logarithm. A change of a few percent is never another channel.
LEAST_SOUNDS = 12  # recordings with a known sound, to learn anything from them
LEAST_SPREAD = 0.05  # of a distance's logarithm, which a few recordings could put too low by chance
TINY = 1e-12


@dataclass(frozen=True)
class Range:
    """Where the training data lies, in one description of it."""

    mean: Array  # (F,)
    whitening: Array  # (F, W)
    middle: float = 0.0  # of the log distances of held-out recordings
    spread: float = 1.0

    def strangeness(self, values: Array) -> Array:
        """(N, F) to (N,), in standard deviations. It is NaN where the values are."""
        white = (values - self.mean) @ self.whitening
        log_distances = np.log(np.vecdot(white, white) + TINY)
        return (log_distances - self.middle) / self.spread


@dataclass(frozen=True)
class Familiarity:
    vectors: Range
    sounds: Range | None = None  # None if the system was built on bare vectors

    @classmethod
    def fit(cls, embeddings: Embeddings, speakers: Array, folds: Sequence[Fold]) -> "Familiarity":
        """`speakers` (N,) says which recordings are used. The folds hold some of those speakers out."""
        is_used = speakers != UNLABELLED
        vectors = _learn(_vector_range, unit_length(embeddings.vectors), is_used, folds)
        is_heard = is_used & embeddings.has_sound
        if np.count_nonzero(is_heard) < max(LEAST_SOUNDS, np.count_nonzero(is_used) / 2):
            return cls(vectors)
        return cls(vectors, _learn(_sound_range, embeddings.sounds, is_heard, folds))

    @classmethod
    def of_space(cls, space: Space) -> "Familiarity":
        """All that a system of format 2 can tell: whether a vector has its share of the domain's mean."""
        direction = unit_length(space.mean)
        mean_variance = (1 - space.mean @ space.mean) / len(direction)  # of a unit vector about that mean
        variance = mean_variance * direction @ (space.within_cov + space.across_cov) @ direction / 2
        whitening = direction[:, None] / np.sqrt(variance + TINY)
        middle, upper = np.log(chdtri(1, [0.5, ndtr(-1)]))  # the squared distance has one degree of freedom
        return cls(Range(space.mean, whitening, middle, upper - middle))

    def strangeness(self, embeddings: Embeddings) -> Array:
        """(N, 2): by the vector and by the sound. The second is NaN where a sound is not known."""
        by_vector = self.vectors.strangeness(unit_length(embeddings.vectors))
        by_sound = self.sounds.strangeness(embeddings.sounds) if self.sounds else np.full(len(embeddings), np.nan)
        return np.column_stack([by_vector, by_sound])

    def count_unfamiliar(self, embeddings: Embeddings) -> int:
        return int(np.count_nonzero((self.strangeness(embeddings) > UNFAMILIAR).any(axis=1)))


def _learn(fit: Callable[[Array], Range], values: Array, is_used: Array, folds: Sequence[Fold]) -> Range:
    """The range of all the used rows, on the scale that the held-out ones show."""
    log_distances = []
    for fold in folds:
        is_training = is_used & (fold.training.speakers != UNLABELLED)
        held_out = fold.rows[is_used[fold.rows]]
        log_distances.append(fit(values[is_training]).strangeness(values[held_out]))
    middle, spread = middle_and_spread(np.concatenate(log_distances))
    whole = fit(values[is_used])
    return Range(whole.mean, whole.whitening, middle, max(spread, LEAST_SPREAD))


def _vector_range(unit_vectors: Array) -> Range:
    mean, cov = mean_and_cov(unit_vectors)
    variances = np.full(len(cov), np.trace(cov) / len(cov) + TINY)
    return _shrunk_range(mean, cov, variances, len(unit_vectors), VECTOR_PRIOR)


def _sound_range(sounds: Array) -> Range:
    mean, cov = mean_and_cov(sounds)
    cov += LEAST_SOUND_VARIANCE * np.eye(len(cov))
    return _shrunk_range(mean, cov, np.diag(cov), len(sounds), SOUND_PRIOR)


def _shrunk_range(mean: Array, cov: Array, variances: Array, count: int, least_prior: float) -> Range:
    prior = max(least_prior, len(cov) / (len(cov) + count))
    mixed = (1 - prior) * cov + prior * np.diag(variances)
    return Range(mean, inverse_cholesky(mixed).T)
