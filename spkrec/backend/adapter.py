"""From one setting of a search to an adapted model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import adaptation
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.methods import Method
from spkrec.backend.model import Backend
from spkrec.backend.search import Setting
from spkrec.backend.space import plda_near_cosine
from spkrec.backend.speakers import Labelled, SpeakerStats, speaker_stats

NEAR_COSINE = {"near_cosine": 1.0}  # the setting that stands for `plda_near_cosine`, which uses no old model


class KeptChain(NamedTuple):
    """The shares of the old model's centre and whitening that a setting keeps."""

    centre: float
    whitening: float

    @classmethod
    def of(cls, setting: Setting) -> "KeptChain":
        return cls(setting["centre_kept"], setting["whitening_kept"])


class Adapter:
    """Adapts one centred model to one set of labels, with any setting. It keeps what several settings share."""

    def __init__(
        self,
        model: Backend,
        data: Labelled,
        method: str | Method = "interpolate",
        out_of_domain: SpeakerStats | None = None,
        num_iters: int | None = None,
    ) -> None:
        self._model, self._data, self._method = model, data, method
        self._out_of_domain, self._num_iters = out_of_domain, num_iters
        self._tasks: dict[KeptChain, Task] = {}
        self._adapted: dict[tuple[KeptChain, Alpha], Backend] = {}

    def adapted(self, setting: Setting) -> Backend:
        if setting == NEAR_COSINE:
            return plda_near_cosine(self._data)
        kept, alpha = KeptChain.of(setting), Alpha(setting["alpha_across"], setting["alpha_within"])
        if kept.whitening and not any(alpha):
            return shrunk(self._model, setting)
        if kept not in self._tasks:
            self._tasks[kept] = self._task(kept)
        if (kept, alpha) not in self._adapted:
            self._adapted[kept, alpha] = adaptation.adapt(self._tasks[kept], self._method, alpha)
        return shrunk(self._adapted[kept, alpha], setting)

    def _task(self, kept: KeptChain) -> Task:
        model, old = self._model, self._out_of_domain
        if not kept.whitening:
            model, mapping = _without_whitening(model, kept.centre, self._data.vectors)
            old = old.projected(mapping) if old else None
        return Task(model, speaker_stats(self._data, model.centred), old, self._num_iters, self._data)


def _without_whitening(model: Backend, centre_kept: float, vectors: Array) -> tuple[Backend, Array]:
    """The model on orthonormal axes of the input space, and the matrix that carries its covariances there.

    With no centre kept and full shrinkage, it ranks trials exactly as the plain cosine does.
    """
    axes, triangle = np.linalg.qr(model.chain.projection.T)
    chain = replace(model.chain, center=centre_kept * model.chain.center, projection=axes.T, length_norm=True)
    mapping = np.linalg.inv(triangle.T)
    # Length normalisation is not linear, so the scale is taken from the data.
    variance = chain.apply(vectors[:: max(1, len(vectors) // 2000)]).var(axis=0, dtype=np.float64).sum()
    mapping *= np.sqrt(variance / np.vdot(mapping @ (model.across_cov + model.within_cov), mapping))
    across_cov, within_cov = (mapping @ cov @ mapping.T for cov in (model.across_cov, model.within_cov))
    return replace(model, chain=chain, mean=0 * model.mean, across_cov=across_cov, within_cov=within_cov), mapping


def shrunk(model: Backend, setting: Setting) -> Backend:
    return replace(model, across_shrink=setting["across_shrink"], within_shrink=setting["within_shrink"])
