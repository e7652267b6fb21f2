"""What a system knows about its domain, beside its weights. These facts steer its decisions."""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array

ENOUGH_SECONDS = 0.6  # of speech. A vector of less says more about the sounds spoken than about the speaker.
SHARE_OF_USUAL = 1 / 3  # a domain of single words needs only this share of its usual speech


@dataclass(frozen=True)
class Domain:
    calibrated: bool  # whether scores are log-likelihood ratios
    median_seconds: float | None  # None if the training vectors had no durations
    vector_scale: list[float] | None  # as `Vectors.scale` gives it

    @classmethod
    def of(cls, calibrated: bool, seconds: Array, vector_scale: list[float] | None) -> "Domain":
        """`seconds` (N,) is the speech in each training utterance, or NaN."""
        median_seconds = float(np.median(seconds))
        return cls(calibrated, None if np.isnan(median_seconds) else median_seconds, vector_scale)

    @property
    def min_seconds(self) -> float:
        """The speech that a decision needs."""
        if self.median_seconds is None:
            return ENOUGH_SECONDS
        return min(ENOUGH_SECONDS, SHARE_OF_USUAL * self.median_seconds)
