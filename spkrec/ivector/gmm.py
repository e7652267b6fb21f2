"""The universal background model as plain data: a Gaussian mixture with diagonal covariances."""

from dataclasses import dataclass

from spkrec.arrays import Array


@dataclass(frozen=True)
class Ubm:
    weights: Array  # (C,)
    means: Array  # (C, F)
    variances: Array  # (C, F)

    @property
    def center(self) -> Array:
        """The mean of the whole mixture. Frames are taken relative to it, so float32 keeps its digits."""
        return (self.weights @ self.means).astype("float32")
