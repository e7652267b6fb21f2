"""Confidence intervals by resampling speakers. Trials that share a speaker are far from independent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spkrec.arrays import Array, spans
from spkrec.evaluation.metrics import Detection, OperatingPoint, crossing
from spkrec.resources import parallel_map

MIN_SPEAKERS = 5
NUM_THRESHOLDS = 500
BLOCK_TRIALS = 1 << 21
BLOCK_PAIRS = 1 << 14


@dataclass(frozen=True)
class TrialSpeakers:
    """Who speaks in each trial, as speaker numbers from 0."""

    enroll: Array
    test: Array
    is_target: Array

    def subset(self, chosen: Array) -> "TrialSpeakers":
        return TrialSpeakers(self.enroll[chosen], self.test[chosen], self.is_target[chosen])


def draw_weights(design: TrialSpeakers, replicates: int, seed: int = 0) -> Array | None:
    """How often each speaker appears in each replicate, (speakers, replicates). None if speakers are too few."""
    count = int(max(design.enroll.max(), design.test.max())) + 1
    present = np.zeros(count, bool)
    present[design.enroll] = present[design.test] = True
    if not replicates or len(np.unique(design.enroll[design.is_target])) < MIN_SPEAKERS:
        return None
    random, speakers = np.random.default_rng(seed), np.flatnonzero(present)
    weights = np.empty((count, replicates), np.float32)
    for replicate in range(replicates):
        weights[:, replicate] = np.bincount(random.choice(speakers, len(speakers)), minlength=count)
    return weights


def resample(
    scores: Array, detection: Detection, design: TrialSpeakers, weights: Array, points: Sequence[OperatingPoint]
) -> dict[str, Array]:
    """Each metric in each replicate. A trial counts once for every drawing of its speaker, or pair of speakers.

    Scores are binned at quantiles of the target scores, where alone the ROC bends. Replicates then need no sort:
    a sparse table of counts by bin and speaker pair, times the pairs' weights, gives all their histograms.
    """
    bayes = [point.bayes_threshold for point in points]
    places = np.linspace(0, len(detection.targets) - 1, NUM_THRESHOLDS).round().astype(int)
    chosen = detection.targets[places].astype(np.float64)
    thresholds = np.unique([*chosen, *np.nextafter(chosen, np.inf), *bayes])
    num_bins, num_speakers = len(thresholds) + 1, len(weights)

    def histograms(block: slice) -> Array:
        """Rows: non-target bins, target bins, then the two sums of Cllr's costs."""
        is_target, values = design.is_target[block], scores[block]
        pairs, columns = np.unique(
            design.enroll[block].astype(np.int64) * num_speakers + design.test[block], return_inverse=True
        )
        rows = np.concatenate(
            [np.searchsorted(thresholds, values, "right") + num_bins * is_target, 2 * num_bins + is_target]
        )
        entries = np.concatenate(
            [np.ones(len(values)), np.logaddexp(0, np.where(is_target, -values, values))], dtype="f4"
        )
        table = sparse.csc_array((entries, (rows, np.tile(columns, 2))), (2 * num_bins + 2, len(pairs)))
        total = np.zeros((table.shape[0], weights.shape[1]))
        for part in spans(len(pairs), BLOCK_PAIRS):
            first, second = np.divmod(pairs[part], num_speakers)
            total += table[:, part] @ (weights[first] * np.where((first == second)[:, None], 1, weights[second]))
        return total

    total = np.zeros((2 * num_bins + 2, weights.shape[1]))
    for part in parallel_map(histograms, spans(len(scores), BLOCK_TRIALS)):
        total += part
    counts = total[:-2].reshape(2, num_bins, -1)
    sizes = counts.sum(axis=1)
    usable = sizes.all(axis=0)
    below = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))[:, :, usable] / sizes[:, None, usable]
    miss, false_alarm = below[1], 1 - below[0]
    result = {
        "eer": np.array([crossing(*rates) for rates in zip(miss.T, false_alarm.T, strict=True)]),
        "cllr": (total[-2:, usable] / sizes[:, usable]).sum(axis=0) / (2 * np.log(2)),
    }
    for point in points:
        costs = point.cost(miss, false_alarm)
        result[f"min_dcf_{point.name}"] = costs.min(axis=0)
        result[f"act_dcf_{point.name}"] = costs[1 + np.searchsorted(thresholds, point.bayes_threshold)]
    return result


def interval(replicates: Array) -> list[float]:
    """The central 95%."""
    return np.quantile(replicates, [0.025, 0.975]).tolist()
