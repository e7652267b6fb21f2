"""The two models of the extractor, as plain data."""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array


@dataclass(frozen=True)
class Ubm:
    """The universal background model: a Gaussian mixture with diagonal covariances.

    Posteriors use only the variances. The extractor also uses the features' correlations within each Gaussian.
    """

    weights: Array  # (C,)
    means: Array  # (C, F)
    variances: Array  # (C, F)
    correlations: Array | None = None  # (C, F, F). None during training, and in format 1.

    @property
    def arrays(self) -> dict[str, Array]:
        return {name: values for name, values in vars(self).items() if values is not None}

    @property
    def whiteners(self) -> Array:
        """W_c with W_c S_c W_c' = I, where S_c is a Gaussian's covariance. The shape is (C, F, F)."""
        roots = np.eye(self.means.shape[1]) if self.correlations is None else np.linalg.cholesky(self.correlations)
        return (np.linalg.inv(roots) / np.sqrt(self.variances)[:, None, :]).astype(np.float32)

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
