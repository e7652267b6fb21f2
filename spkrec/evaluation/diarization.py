"""How well "who spoke when" agrees with a reference: the DER of NIST's md-eval, and the JER of dscore.

A recording is cut wherever anything starts or ends. Within one piece nothing changes, so the sums are exact.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from spkrec.arrays import Array, covers

Timeline = Mapping[str, Array]  # for each speaker, (turns, 2): start and end in seconds

LEAST_RECORDINGS = 5  # to give an interval


class Errors(NamedTuple):
    """Of one recording. Every field can be summed over recordings."""

    spoken: float  # the seconds that are scored. Overlap counts once for each speaker.
    missed: float
    false_alarm: float
    confusion: float
    speakers: int  # in the reference
    jaccard: float  # the sum of those speakers' Jaccard errors


def errors(
    reference: Timeline, found: Timeline, region: Array | None = None, collar: float = 0.0, skip_overlap: bool = False
) -> Errors:
    """`region` (parts, 2) is what to score; None scores everything. As in dscore, the JER has no collar."""
    boundaries = _all_times(reference)
    collars = np.column_stack([boundaries - collar, boundaries + collar])
    region = np.array([[-np.inf, np.inf]]) if region is None else region
    edges = np.unique(np.concatenate([boundaries, _all_times(found), collars.ravel(), region.ravel()]))
    edges = edges[np.isfinite(edges)]
    middles = (edges[:-1] + edges[1:]) / 2
    seconds = np.diff(edges) * covers(region, middles)

    true = _activity(reference, middles)
    true = true[true @ seconds > 0]
    ours = _activity(found, middles)
    shared = (true * seconds) @ ours.T
    rows, columns = linear_sum_assignment(shared, maximize=True)  # md-eval pairs speakers before it applies collars
    num_true, num_ours = true.sum(axis=0), ours.sum(axis=0)
    num_right = (true[rows] & ours[columns]).sum(axis=0)

    scored = seconds * ~covers(collars, middles)
    if skip_overlap:
        scored *= num_true <= 1
    return Errors(
        spoken=float(scored @ num_true),
        missed=float(scored @ (num_true - num_ours).clip(0)),
        false_alarm=float(scored @ (num_ours - num_true).clip(0)),
        confusion=float(scored @ (np.minimum(num_true, num_ours) - num_right)),
        speakers=len(true),
        jaccard=_jaccard_errors(shared, true @ seconds, ours @ seconds),
    )


def rates(table: Array) -> dict[str, Array]:
    """`table` is (..., recordings, fields of `Errors`). Each rate has the shape (...)."""
    total = Errors(*np.moveaxis(table.sum(axis=-2), -1, 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = {name: np.divide(getattr(total, name), total.spoken) for name in ("missed", "false_alarm", "confusion")}
        return {"der": np.sum(list(parts.values()), axis=0), **parts, "jer": np.divide(total.jaccard, total.speakers)}


def draw_recordings(count: int, replicates: int, seed: int) -> Array | None:
    """(replicates, count): the recordings of each resampling. None if there are too few."""
    if not replicates or count < LEAST_RECORDINGS:
        return None
    return np.random.default_rng(seed).integers(count, size=(replicates, count))


def _jaccard_errors(shared: Array, true_seconds: Array, our_seconds: Array) -> float:
    """A speaker of the reference who gets no partner has the error 1."""
    agreement = shared / (true_seconds[:, None] + our_seconds - shared)
    rows, columns = linear_sum_assignment(agreement, maximize=True)
    return float(len(true_seconds) - agreement[rows, columns].sum())


def _all_times(timeline: Timeline) -> Array:
    return np.concatenate([np.empty(0), *(turns.ravel() for turns in timeline.values())])


def _activity(timeline: Timeline, times: Array) -> Array:
    """(speakers, times): who speaks at each time."""
    return np.array([covers(turns, times) for turns in timeline.values()], bool).reshape(len(timeline), len(times))
