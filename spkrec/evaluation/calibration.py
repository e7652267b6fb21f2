"""Prior-weighted logistic regression, which turns one system's scores, or several, into log-likelihood ratios."""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.evaluation.metrics import require_both_classes

MAX_TRIALS = 2_000_000  # of each class: ample for a handful of weights


@dataclass(frozen=True)
class Calibration:
    weights: Array  # (systems,)
    offset: Array  # ()

    def apply(self, scores: Array) -> Array:
        """(trials, systems) to (trials,)."""
        return scores @ self.weights + self.offset


def train(scores: Array, is_target: Array, prior: float = 0.5) -> Calibration:
    """Minimise cross-entropy as if targets had this prior, whatever their share of the trials."""
    from sklearn.linear_model import LogisticRegression

    require_both_classes(is_target)
    random = np.random.default_rng(0)
    classes = [np.flatnonzero(is_target), np.flatnonzero(~is_target)]
    classes = [random.choice(rows, MAX_TRIALS) if len(rows) > MAX_TRIALS else rows for rows in classes]
    sizes = [len(rows) for rows in classes]
    sample = scores[np.concatenate(classes)].astype(np.float64)
    center, scale = sample.mean(axis=0), sample.std(axis=0)
    scale[scale == 0] = 1
    # Weights sum to the effective number of trials. The weak penalty then matters only for a small or perfectly
    # separated list, which would otherwise claim infinite certainty.
    effective = 1 / (prior**2 / sizes[0] + (1 - prior) ** 2 / sizes[1])
    weights = effective * np.repeat([prior / sizes[0], (1 - prior) / sizes[1]], sizes)
    fit = LogisticRegression(C=100, tol=1e-8, max_iter=1000)
    fit.fit((sample - center) / scale, np.repeat([True, False], sizes), sample_weight=weights)
    slopes = fit.coef_[0] / scale
    return Calibration(slopes, np.asarray(fit.intercept_[0] - slopes @ center - np.log(prior / (1 - prior))))
