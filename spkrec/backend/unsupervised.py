"""Adaptation without speaker labels, for a model that `recenter` has already centred on the new domain."""

from dataclasses import replace

import numpy as np

from spkrec.arrays import Array, diagonalise, matrix_power, symmetric
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import Labelled, mean_and_cov
from spkrec.errors import SpkrecError
from spkrec.logs import QuietableLog

log = QuietableLog(__name__)

MAX_CLUSTERED = 10_000  # clustering holds a score for every pair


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


def cluster(model: Backend, vectors: Array, seed: int = 0) -> Labelled:
    """Guess the speakers by average-linkage clustering of the model's own scores. "interpolate" then adapts to them.

    Merging stops at the score where a two-Gaussian mixture, fitted to all pair scores, puts the log ratio at 0.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.mixture import GaussianMixture

    if len(vectors) < 10:
        raise SpkrecError(f"{len(vectors)} vectors are too few to cluster. Give more, or use `method` recenter.")
    random = np.random.default_rng(seed)
    if len(vectors) > MAX_CLUSTERED:
        log.info("clustering a random %d of the %d vectors", MAX_CLUSTERED, len(vectors))
        vectors = vectors[np.sort(random.choice(len(vectors), MAX_CLUSTERED, replace=False))]
    scores = Scorer(model).table(vectors, vectors).matrix()[~np.tri(len(vectors), dtype=bool)]
    sample = random.choice(scores, min(len(scores), 200_000), replace=False)[:, None]
    # Same-speaker pairs are rare, so one component starts in the upper tail.
    start = np.quantile(sample, [0.5, 0.995], axis=0)
    mixture = GaussianMixture(
        2, covariance_type="tied", weights_init=[0.99, 0.01], means_init=start, precisions_init=[[1 / sample.var()]]
    ).fit(sample)
    top = scores.max()
    labels = fcluster(linkage(top - scores, "average"), top - mixture.means_.mean(), "distance")
    log.info("found %d clusters in %d vectors", labels.max(), len(vectors))
    if labels.max() in (1, len(vectors)):
        raise SpkrecError("clustering found no groups of speakers. Label some speakers, or use `method` recenter.")
    return Labelled(vectors, labels - 1)
