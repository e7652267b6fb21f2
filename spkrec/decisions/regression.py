"""A Gaussian whose mean and spread depend on some terms, any of which may be unknown.

For the terms t, the mean is a't and the standard deviation is exp(b't). An unknown term is estimated from the known
ones, and the error of that estimate widens the Gaussian. So less knowledge gives more caution, with no other rule.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array

ROUNDS = 5  # of fitting the mean and the spread in turn. Neither moves after these.
REACH = 5  # standard deviations of a term. A straight line is not followed further beyond the data.
RIDGE = 1e-3  # beside a variance of 1. It keeps terms that are nearly the same from getting huge opposite weights.
TINY = 1e-9


class Gaussians(NamedTuple):
    means: Array
    spreads: Array  # standard deviations


@dataclass(frozen=True)
class Regression:
    usual: Array  # (T,) each term's mean
    scales: Array  # (T,) and its standard deviation. All the other fields are for terms that these have standardised.
    correlations: Array  # (T, T)
    mean_weights: Array  # (T + 1,) with the offset first
    spread_weights: Array  # (T + 1,)

    @classmethod
    def fit(cls, terms: Array, values: Array, weights: Array, num_hints: int = 0) -> "Regression":
        """By maximum likelihood, from `terms` (N, T) and `values` (N,), where each row counts by its weight.

        The last `num_hints` terms get no weight. They serve only to estimate the others.
        """
        weights = weights / weights.sum()
        usual = weights @ terms
        scales = np.sqrt(weights @ (terms - usual) ** 2) + TINY
        standard = ((terms - usual) / scales).clip(-REACH, REACH)
        design = _with_ones(standard[:, : len(usual) - num_hints])
        ridge = RIDGE * np.eye(design.shape[1])
        products = (design.T * weights) @ design + ridge

        spread_weights = np.zeros(design.shape[1])
        spread_weights[0] = np.log(values.std() + TINY)
        for _ in range(ROUNDS):
            precisions = np.exp(-2 * design @ spread_weights)
            weighted = design.T * (weights * precisions / (weights @ precisions))
            mean_weights = np.linalg.solve(weighted @ design + ridge, weighted @ values)
            excess = (values - design @ mean_weights) ** 2 * precisions - 1
            spread_weights += np.linalg.solve(products, (weights * excess) @ design) / 2  # a step of Fisher's scoring
        correlations = (standard.T * weights) @ standard
        return cls(
            usual, scales, correlations, *(np.pad(own, (0, num_hints)) for own in (mean_weights, spread_weights))
        )

    def predict(self, terms: Array) -> Gaussians:
        """For `terms` (N, T), in which an unknown term is NaN in every row."""
        standard = ((terms - self.usual) / self.scales).clip(-REACH, REACH)
        unknown = np.isnan(standard).any(axis=0)
        uncertainty = 0.0
        if unknown.any():
            known = ~unknown
            among_known = self.correlations[np.ix_(known, known)] + RIDGE * np.eye(known.sum())
            across = self.correlations[np.ix_(known, unknown)]
            estimator = np.linalg.solve(among_known, across)
            standard[:, unknown] = standard[:, known] @ estimator
            error_cov = self.correlations[np.ix_(unknown, unknown)] - across.T @ estimator
            weights = self.mean_weights[1:][unknown]
            uncertainty = weights @ error_cov @ weights
        design = _with_ones(standard)
        return Gaussians(design @ self.mean_weights, np.sqrt(np.exp(2 * design @ self.spread_weights) + uncertainty))


def _with_ones(terms: Array) -> Array:
    return np.column_stack([np.ones(len(terms)), terms])
