"""Adaptation without speaker labels, for a model that `recenter` has already centred on the new domain."""

from dataclasses import replace

import numpy as np

from spkrec.arrays import Array, diagonalise, matrix_power, symmetric
from spkrec.backend.model import Backend
from spkrec.backend.speakers import mean_and_cov


def excess(matrix: Array, reference: Array) -> Array:
    """MAX(matrix, reference) - reference: the variance that `matrix` has beyond `reference`, direction by direction.

    It is found in the range of their sum, since either may be singular.
    """
    values, axes = np.linalg.eigh(matrix + reference)
    kept = values > 1e-10 * values[-1]
    whiten, restore = axes[:, kept] / np.sqrt(values[kept]), axes[:, kept] * np.sqrt(values[kept])
    shares, turn = np.linalg.eigh(whiten.T @ matrix @ whiten)
    factor = restore @ turn * np.sqrt((2 * shares - 1).clip(0))
    return factor @ factor.T


def keep_covariances(model: Backend, vectors: Array) -> Backend:
    """The method "recenter": moving the centre was all."""
    return model


def kaldi(
    model: Backend, vectors: Array, within_covar_scale: float = 0.75, between_covar_scale: float = 0.25
) -> Backend:
    """Kaldi's ivector-adapt-plda: share the variance that the model did not expect between its covariances."""
    shift, cov = mean_and_cov(vectors, transform=model.centred)
    extra = excess(cov + np.outer(shift, shift), model.across_cov + model.within_cov)
    return _grown(replace(model, mean=model.mean + shift), between_covar_scale * extra, within_covar_scale * extra)


def coral_plus(model: Backend, vectors: Array, alpha: float = 0.8, alpha_within: float | None = None) -> Backend:
    """CORAL+ (Lee, Wang and Koshinaka): recolour each covariance like the new domain, and keep only what grew."""
    old_cov, dim = model.across_cov + model.within_cov, model.chain.dim
    _, cov = mean_and_cov(vectors, transform=model.centred)
    if len(vectors) < 2 * dim or diagonalise(cov, old_cov)[0][-1] < 1e-6:
        cov = (len(vectors) * cov + dim * old_cov) / (len(vectors) + dim)
    recolour = matrix_power(cov, 0.5) @ matrix_power(old_cov, -0.5)
    across, within = (
        excess(symmetric(recolour @ old @ recolour.T), old) for old in (model.across_cov, model.within_cov)
    )
    return _grown(model, alpha * across, (alpha if alpha_within is None else alpha_within) * within)


def _grown(model: Backend, more_across: Array, more_within: Array) -> Backend:
    rank = min(model.chain.dim, model.rank + int(np.linalg.matrix_rank(more_across, hermitian=True)))
    return replace(
        model, across_cov=model.across_cov + more_across, within_cov=model.within_cov + more_within, rank=rank
    )
