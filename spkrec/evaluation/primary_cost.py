"""NIST's primary cost: the detection cost, averaged over operating points and over partitions of the trials."""

from collections.abc import Sequence

import numpy as np

from spkrec.arrays import Array
from spkrec.evaluation.metrics import OperatingPoint

PRIORS = (0.01, 0.005)  # of the evaluations from 2016 to 2019


def primary_cost(
    scores: Array, is_target: Array, partitions: Array, points: Sequence[OperatingPoint]
) -> dict[str, float]:
    """The actual cost, at each point's Bayes threshold, and the minimum, at one threshold for all the partitions.

    Every partition counts equally, whatever its size. One with no targets counts only for the false alarms.
    """
    weights = np.empty(len(scores))
    for chosen in (is_target, ~is_target):
        _, index, sizes = np.unique(partitions[chosen], return_inverse=True, return_counts=True)
        weights[chosen] = 1 / (len(sizes) * sizes[index])
    values, index = np.unique(scores, return_inverse=True)
    # Entry k holds the rates when the k lowest distinct scores are rejected.
    miss, rejected = (np.append(0, np.bincount(index, weights * chosen).cumsum()) for chosen in (is_target, ~is_target))
    costs = [point.cost(miss, (1 - rejected).clip(0)) for point in points]
    actual = [cost[np.searchsorted(values, point.bayes_threshold)] for cost, point in zip(costs, points, strict=True)]
    return {"actual": float(np.mean(actual)), "minimum": float(np.mean([cost.min() for cost in costs]))}
