"""The two models of the extractor, as plain data."""

from dataclasses import dataclass

from spkrec.arrays import Array


@dataclass(frozen=True)
class Ubm:
    """The universal background model: a Gaussian mixture with diagonal covariances."""

    weights: Array  # (C,)
    means: Array  # (C, F)
    variances: Array  # (C, F)

    @property
    def center(self) -> Array:
        """The mean of the whole mixture. Frames are taken relative to it, so float32 keeps its digits."""
        return (self.weights @ self.means).astype("float32")


@dataclass(frozen=True)
class Tvm:
    """The total variability model."""

    ubm: Ubm
    loadings: Array  # T, (C, F, R), float32

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]
