"""Detection metrics, all from one sort. A trial is accepted when its score is at least the threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike

from spkrec.arrays import Array, spans
from spkrec.errors import SpkrecError

# No error among N trials only shows that the rate is below 3 / N, with 95% confidence. This is the rule of three.
LEAST_EXPECTED_ERRORS = 3
BLOCK_SCORES = 1 << 21
SIDES: dict[Literal["left", "right"], slice] = {"left": slice(1, None), "right": slice(None, -1)}


@dataclass(frozen=True)
class OperatingPoint:
    prior: float
    miss_cost: float = 1.0
    false_alarm_cost: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.prior < 1 and self.miss_cost > 0 and self.false_alarm_cost > 0):
            raise SpkrecError(f"{self} is not possible. Give a prior between 0 and 1, and costs above 0.")

    @property
    def name(self) -> str:
        return np.format_float_positional(self.prior)

    @property
    def bayes_threshold(self) -> float:
        """The best threshold for scores that are true log-likelihood ratios."""
        return float(np.log(self.false_alarm_cost * (1 - self.prior) / (self.miss_cost * self.prior)))

    def cost(self, miss: Array, false_alarm: Array) -> Array:
        """The detection cost, as a share of that of the better fixed answer."""
        weights = self.miss_cost * self.prior, self.false_alarm_cost * (1 - self.prior)
        return (weights[0] * miss + weights[1] * false_alarm) / min(weights)


class Detection:
    """The scores of one system, and the corners of its ROC. Equal scores always fall on the same side."""

    def __init__(self, scores: Array, is_target: Array) -> None:
        scores, is_target = checked_trials(scores, is_target)
        self.targets, self.nontargets = scores[is_target], scores[~is_target]
        self.targets.sort()
        self.nontargets.sort()
        # The ROC bends only beside a target score: once where that score is still accepted, and once just past it.
        corners = [np.array([[0, len(self.targets)], [0, len(self.nontargets)]])]
        for block in spans(len(self.targets), BLOCK_SCORES):
            values = np.unique(self.targets[block])
            for side, inner in SIDES.items():
                rejected = np.searchsorted(self.nontargets, values, side)
                bends = np.ones(len(values), bool)
                bends[inner] = np.diff(rejected) > 0
                corners.append(np.array([np.searchsorted(self.targets, values[bends], side), rejected[bends]]))
        counts = np.hstack(corners)
        _, order = np.unique(counts.sum(axis=0), return_index=True)
        self.missed, self.rejected = counts[:, order]
        self.miss, self.false_alarm = self.missed / len(self.targets), 1 - self.rejected / len(self.nontargets)

    @property
    def eer(self) -> float:
        return crossing(self.miss, self.false_alarm)

    @property
    def eer_rocch(self) -> float:
        """The equal error rate of the ROC's convex hull."""
        return crossing(self.miss[self._hull], self.false_alarm[self._hull])

    def min_dcf(self, point: OperatingPoint) -> float:
        return float(point.cost(self.miss, self.false_alarm).min())

    def act_dcf(self, point: OperatingPoint) -> float:
        return float(point.cost(*self.rates_at(point.bayes_threshold)))

    def can_measure(self, point: OperatingPoint) -> bool:
        """Whether there are enough trials to show that any threshold costs less than a fixed answer."""
        miss_rate, false_alarm_rate = LEAST_EXPECTED_ERRORS / np.array([len(self.targets), len(self.nontargets)])
        return bool(max(point.cost(miss_rate, np.zeros(())), point.cost(np.zeros(()), false_alarm_rate)) <= 1)

    def can_measure_false_alarms(self, rate: float) -> bool:
        return rate * len(self.nontargets) >= LEAST_EXPECTED_ERRORS

    @property
    def cllr(self) -> float:
        return self.cross_entropy(0.5)

    @property
    def min_cllr(self) -> float:
        return self.min_cross_entropy(0.5)

    def cross_entropy(self, prior: float) -> float:
        """The empirical cross-entropy in bits, if the scores are taken as log-likelihood ratios."""
        log_odds = float(np.log(prior / (1 - prior)))
        nats = sum(
            weight * np.logaddexp(0, sign * (scores[block] + log_odds)).sum(dtype=np.float64) / len(scores)
            for weight, sign, scores in ((prior, -1, self.targets), (1 - prior, 1, self.nontargets))
            for block in spans(len(scores), BLOCK_SCORES)
        )
        return float(nats / np.log(2))

    def min_cross_entropy(self, prior: float) -> float:
        """The same after the best monotone calibration, whose likelihood ratios are the slopes of the hull."""
        target_shares, nontarget_shares = np.diff(self.miss[self._hull]), -np.diff(self.false_alarm[self._hull])
        shares = np.array([prior * target_shares, (1 - prior) * nontarget_shares])
        posteriors = np.where(shares > 0, shares / shares.sum(axis=0), 1)
        return float(-(shares * np.log2(posteriors)).sum()) + 0.0

    @property
    def misleading_evidence(self) -> dict[str, float]:
        """The shares of each class whose likelihood ratio supports the other class. A ratio of 1 supports neither."""
        targets = np.searchsorted(self.targets, 0, "left") / len(self.targets)
        nontargets = 1 - np.searchsorted(self.nontargets, 0, "right") / len(self.nontargets)
        return {"targets": float(targets), "nontargets": float(nontargets)}

    def rates_at(self, threshold: float) -> tuple[Array, Array]:
        """The miss and false-alarm rates."""
        missed, rejected = np.searchsorted(self.targets, threshold), np.searchsorted(self.nontargets, threshold)
        return np.asarray(missed / len(self.targets)), np.asarray(1 - rejected / len(self.nontargets))

    def min_dcf_threshold(self, point: OperatingPoint) -> float:
        corner = point.cost(self.miss, self.false_alarm).argmin()
        return self._threshold(self.missed[corner], self.rejected[corner])

    def false_alarm_threshold(self, rate: float) -> float:
        """The lowest threshold at which at most this share of non-targets is accepted."""
        allowed = min(int(rate * len(self.nontargets) + 1e-9), len(self.nontargets) - 1)
        highest_rejected = self.nontargets[-allowed - 1]
        missed, rejected = (np.searchsorted(s, highest_rejected, "right") for s in (self.targets, self.nontargets))
        return self._threshold(int(missed), int(rejected))

    @property
    def eer_threshold(self) -> float:
        return self.false_alarm_threshold(self.eer)

    def _threshold(self, missed: int, rejected: int) -> float:
        """Midway between the highest rejected score and the lowest accepted one, so that it survives rounding."""
        below = [*self.targets[:missed][-1:], *self.nontargets[:rejected][-1:]]
        above = [*self.targets[missed:][:1], *self.nontargets[rejected:][:1]]
        if not below or not above:
            return float(max(below) + 1 if below else min(above) - 1)
        return (float(max(below)) + float(min(above))) / 2

    @cached_property
    def _hull(self) -> Array:
        """The corners on the convex hull. Between two of them lies one step of the best monotone calibration."""
        targets, nontargets = np.diff(self.missed), np.diff(self.rejected)
        return scipy.optimize.isotonic_regression(targets / (targets + nontargets), weights=targets + nontargets).blocks


def crossing(miss: Array, false_alarm: Array) -> float:
    """Where the line through these points, from (0, 1) to (1, 0), has equal rates."""
    return float(np.interp(0, miss - false_alarm, miss))


def checked_trials(scores: ArrayLike, is_target: ArrayLike) -> tuple[Array, Array]:
    """Finite scores and boolean labels. Labels may also be given as 1 and 0."""
    values, labels = np.asarray(scores), np.asarray(is_target)
    if values.shape != labels.shape or values.dtype.kind not in "fiu":
        raise SpkrecError(f"scores of shape {values.shape} need labels of that shape, not {labels.shape}.")
    if labels.dtype != bool and not (labels.dtype.kind in "fiu" and np.isin(labels, (0, 1)).all()):
        raise SpkrecError("some labels are neither True nor False. Give True or 1 for a target, and False or 0.")
    require_both_classes(labels := labels.astype(bool, copy=False))
    if not np.isfinite([values.min(), values.max()]).all():
        raise SpkrecError("some scores are NaN or infinite. Score those trials again, or remove them.")
    return values, labels


def require_both_classes(is_target: Array) -> None:
    if is_target.all() or not is_target.any():
        missing = "non-target" if is_target.any() else "target"
        raise SpkrecError(f"there are no {missing} trials, and error rates need both kinds. Add some.")
