"""Prior-weighted logistic regression, which turns one system's scores, or several, into log-likelihood ratios."""

import logging
from dataclasses import dataclass

import numpy as np
import scipy

from spkrec.arrays import Array
from spkrec.evaluation.metrics import require_both_classes

log = logging.getLogger(__name__)

MAX_TRIALS = 2_000_000  # of each class: ample for a handful of weights
OUTLIER_SPANS = 8  # a span reaches from the lower class's first quartile to the upper class's third
WEAK_PENALTY = 0.01  # it matters only for a small or perfectly separated list, which would claim infinite certainty


@dataclass(frozen=True)
class Calibration:
    weights: Array  # (systems,)
    offset: Array  # ()

    def apply(self, scores: Array) -> Array:
        """(trials, systems) to (trials,)."""
        return scores @ self.weights + self.offset


def train(scores: Array, is_target: Array, prior: float = 0.5) -> Calibration:
    """Minimise cross-entropy as if targets had this prior, whatever their share of the trials."""
    require_both_classes(is_target)
    random = np.random.default_rng(0)
    classes = [np.flatnonzero(is_target), np.flatnonzero(~is_target)]
    rows = np.concatenate([random.choice(rows, MAX_TRIALS) if len(rows) > MAX_TRIALS else rows for rows in classes])
    scores, is_target = scores[rows].astype(np.float64), is_target[rows]
    if (outliers := _outliers(scores, is_target)).any():
        log.warning(
            "left out %d trials whose scores are far from all others, such as %g. Is that a mark for a failure?",
            *(outliers.sum(), scores[outliers].flat[np.abs(scores[outliers]).argmax()]),
        )
        scores, is_target = scores[~outliers], is_target[~outliers]
    sizes = np.count_nonzero(is_target), np.count_nonzero(~is_target)
    effective_trials = 1 / (prior**2 / sizes[0] + (1 - prior) ** 2 / sizes[1])
    scale = np.where(np.ptp(scores, axis=0) > 0, scores.std(axis=0), 1)
    return logistic_regression(scores, is_target, WEAK_PENALTY / effective_trials * np.diag(scale**2), prior)


def _outliers(scores: Array, is_target: Array) -> Array:
    """One score such as -1e10 would otherwise outweigh all the other trials."""
    quartiles = np.vstack(
        [np.quantile(scores[rows], [0.25, 0.75], axis=0, method="nearest") for rows in (is_target, ~is_target)]
    )
    low, high = quartiles.min(axis=0), quartiles.max(axis=0)
    reach = np.where(high > low, OUTLIER_SPANS * (high - low), np.inf)
    return ((scores < low - reach) | (scores > high + reach)).any(axis=1)


def logistic_regression(
    inputs: Array, is_target: Array, penalty: Array, prior: float = 0.5, weights: Array | None = None
) -> Calibration:
    """Minimise the mean cross-entropy plus w' penalty w / 2, by Newton's method.

    `weights` are the trials' weights within their class. The classes get the total weights prior and 1 - prior.
    """
    weights = np.ones(len(inputs)) if weights is None else weights
    weights = weights * np.where(is_target, prior / weights[is_target].sum(), (1 - prior) / weights[~is_target].sum())
    center, scale = inputs.mean(axis=0), np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)
    signed = np.column_stack([(inputs - center) / scale, np.ones(len(inputs))]) * np.where(is_target, 1, -1)[:, None]
    penalty = np.pad(penalty / np.outer(scale, scale), (0, 1))

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        margins = signed @ parameters
        loss = weights @ np.logaddexp(0, -margins) + parameters @ penalty @ parameters / 2
        return loss, penalty @ parameters - (weights * scipy.special.expit(-margins)) @ signed

    def hessian(parameters: Array) -> Array:
        right = scipy.special.expit(signed @ parameters)
        return penalty + (signed.T * (weights * right * (1 - right))) @ signed

    start = np.zeros(len(penalty))
    fit = scipy.optimize.minimize(
        loss_and_gradient, start, jac=True, hess=hessian, method="trust-exact", options={"gtol": 1e-7}
    )
    slopes = fit.x[:-1] / scale
    return Calibration(slopes, np.asarray(fit.x[-1] - slopes @ center - np.log(prior / (1 - prior))))
