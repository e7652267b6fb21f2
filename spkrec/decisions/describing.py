"""What a system's score needs to know about each utterance, and the terms that two of them give."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer
from spkrec.backend.space import Space
from spkrec.backend.validation import Pairs
from spkrec.decisions.terms import Qualities, Similarities, Terms

OUTLIER_SHARE = 0.005  # of the training utterances at each end of a range, which do not count for its limits
# An unusual channel gives a vector of unusual length, so there the trend is followed some way beyond the data.
LENGTH_REACH = 0.5  # of the range that was seen
TINY = 1e-30  # stands in for zero under a logarithm
LEAST_VARIANCE = 1e-12


class Limits(NamedTuple):
    """The range of one quality in training. A weight is valid only over the range on which it was learnt."""

    low: float
    usual: float
    high: float

    @classmethod
    def of(cls, values: Array, reach: float = 0.0) -> "Limits":
        """`reach` widens the range by this share at each end. Values that are not known give zeros."""
        low, usual, high = np.nan_to_num(np.quantile(values, [OUTLIER_SHARE, 0.5, 1 - OUTLIER_SHARE]))
        margin = reach * (high - low)
        return cls(low - margin, usual, high + margin)

    def applied(self, values: Array) -> Array:
        """The values within the limits. One that is not known is taken to be the usual one."""
        known = np.where(np.isnan(values), self.usual, values)
        return known.clip(self.low, self.high)


class RecordingLimits(NamedTuple):
    shortness: Limits
    log_length: Limits

    @classmethod
    def of(cls, vectors: Array, seconds: Array) -> "RecordingLimits":
        return cls(Limits.of(_shortness(seconds)), Limits.of(_log_length(vectors), LENGTH_REACH))

    @property
    def longest_seconds(self) -> float:
        """Infinite if the lengths were not known."""
        return self.shortness.low**-2 if self.shortness.low else np.inf

    def qualities(self, vectors: Array, seconds: Array) -> tuple[Array, Array]:
        """Each recording's shortness and the log of its vector's length, within these limits."""
        return self.shortness.applied(_shortness(seconds)), self.log_length.applied(_log_length(vectors))


def _shortness(seconds: Array) -> Array:
    return 1 / np.sqrt(seconds.astype(np.float64))


def _log_length(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1)
    return np.log(lengths.clip(TINY))


class Sides(NamedTuple):
    """N utterances, each ready to be one side of a trial."""

    adapted: Array  # (N, D) in the adapted space
    plain: Array  # (N, D) of length 1
    old: Array  # (N, d). The dot product of two rows, plus their `old_terms`, is the old domain's PLDA score.
    old_terms: Array  # (N,)
    qualities: Qualities  # each (N,)


@dataclass(frozen=True)
class Describer:
    space: Space
    limits: RecordingLimits
    old_model: Backend | None = None

    def sides(self, vectors: Array, seconds: Array) -> Sides:
        """`vectors` is (N, D), and `seconds` (N,) is the speech in each: NaN where it is not known."""
        vectors = vectors.astype(np.float64)
        plain = unit_length(vectors)
        adapted, typicality = self.space.place(plain)
        within_variances = np.vecdot(plain @ self.space.within_cov, plain)
        shortness, log_length = self.limits.qualities(vectors, seconds)
        qualities = Qualities(
            shortness=shortness,
            log_length=log_length,
            closeness=plain @ unit_length(self.space.mean),
            noisiness=np.log(within_variances.clip(LEAST_VARIANCE)),
            typicality=typicality,
        )
        old, old_terms = self._old_view(vectors)
        return Sides(adapted, plain, old, old_terms, qualities)

    def terms(self, sides: Sides, pairs: Pairs) -> Terms:
        """The terms of each pair, where `pairs` holds rows of `sides`."""

        def products(left: Array, right: Array) -> Array:
            return (left @ right.T)[pairs]

        similarities = Similarities(
            adapted=products(sides.adapted, sides.adapted),
            plain=products(sides.plain, sides.plain),
            noisy=products(sides.adapted @ self.space.within_cov, sides.adapted),
            speaker=products(sides.adapted @ self.space.across_cov, sides.adapted),
            old=products(sides.old, sides.old) + sides.old_terms[pairs.first] + sides.old_terms[pairs.second],
        )
        qualities = np.array(sides.qualities)
        first = qualities[:, pairs.first]
        second = qualities[:, pairs.second]
        return Terms(similarities, Qualities(*(first + second)), Qualities(*((first - second) ** 2)))

    @cached_property
    def _old_scorer(self) -> Scorer | None:
        return Scorer(self.old_model) if self.old_model else None

    def _old_view(self, vectors: Array) -> tuple[Array, Array]:
        """The fields `old` and `old_terms` of `Sides`."""
        scorer = self._old_scorer
        if scorer is None:
            return np.empty((len(vectors), 0)), np.zeros(len(vectors))
        view = scorer.view(vectors)
        speaker_shares = scorer.psi / (1 + scorer.psi)
        return view, -(view**2) @ speaker_shares / 2
