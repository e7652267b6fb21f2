"""NIST's primary cost: the detection cost, averaged over operating points and over partitions of the trials."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.evaluation.metrics import OperatingPoint

FIRST_YEAR, SRE21 = 2016, 2021  # SRE16 brought the primary cost. SRE21 changed a prior, and dropped a call's side.
LAST_YEAR = 2100  # a later one is a slip of the finger


class Evaluations(NamedTuple):
    """NIST's evaluations that share one primary cost."""

    name: str
    years: tuple[int, ...]
    priors: tuple[float, ...]

    @classmethod
    def of(cls, year: int | None) -> "Evaluations":
        """Each evaluation's plan sets its own priors, so a year that we do not know is refused."""
        for known in KNOWN_EVALUATIONS:
            if year is None or year in known.years:
                return known
        years = ", ".join(str(own) for known in KNOWN_EVALUATIONS for own in known.years)
        raise SpkrecError(
            f"`nist_year` is {year!r}, but we know only the priors of {years}. "
            "Take the priors from that year's plan, and give each with `prior`, together with `primary_cost`."
        )


KNOWN_EVALUATIONS = (
    Evaluations("SRE16 to SRE19", (2016, 2018, 2019), (0.01, 0.005)),  # on the telephone
    Evaluations("the CTS challenge of 2020", (2020,), (0.05,)),
    Evaluations("SRE21", (SRE21,), (0.01, 0.05)),
)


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
