"""How well "who spoke when" agrees with a reference: the DER of NIST's md-eval, and the JER of dscore.

A recording is cut wherever anything starts or ends. Within one piece nothing changes, so the sums are exact.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from spkrec.arrays import Array, covers

SpeakerTimes = Mapping[str, Array]  # for each speaker, (turns, 2): start and end in seconds

LEAST_RECORDINGS = 5  # to give an interval
NOWHERE = np.empty((0, 2))


class Errors(NamedTuple):
    """Of one recording. Every field can be summed over recordings."""

    spoken: float  # the seconds that are scored. Overlap counts once for each speaker.
    missed: float
    false_alarm: float
    confusion: float
    speakers: int  # in the reference
    jaccard: float  # the sum of those speakers' Jaccard errors


def errors(
    reference: SpeakerTimes,
    found: SpeakerTimes,
    region: Array | None = None,
    collar: float = 0.0,
    skip_overlap: bool = False,
    unscored: Array = NOWHERE,
) -> Errors:
    """`region` (parts, 2) is what to score, and None scores everything. `unscored` (parts, 2) is left out of that.

    As in dscore, the JER has no collar.
    """
    boundaries = _all_times(reference)
    collars = np.column_stack([boundaries - collar, boundaries + collar])
    region = np.array([[-np.inf, np.inf]]) if region is None else region
    edges = np.unique(np.concatenate([boundaries, _all_times(found), collars, region, unscored], axis=None))
    edges = edges[np.isfinite(edges)]
    middles = (edges[:-1] + edges[1:]) / 2
    seconds = np.diff(edges) * (covers(region, middles) & ~covers(unscored, middles))

    true, ours = _activity(reference, edges), _activity(found, edges)
    rows, columns = _best_pairs(_shared(true, ours, seconds))  # md-eval pairs speakers before it leaves the collars out
    num_true, num_ours = true.sum(axis=0), ours.sum(axis=0)
    num_right = true[rows].multiply(ours[columns]).sum(axis=0)

    scored = seconds * ~covers(collars, middles)
    if skip_overlap:
        scored *= num_true <= 1
    true = true[true @ seconds > 0]
    return Errors(
        spoken=float(scored @ num_true),
        missed=float(scored @ (num_true - num_ours).clip(0)),
        false_alarm=float(scored @ (num_ours - num_true).clip(0)),
        confusion=float(scored @ (np.minimum(num_true, num_ours) - num_right)),
        speakers=true.shape[0],
        jaccard=_jaccard_errors(_shared(true, ours, seconds), true @ seconds, ours @ seconds),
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


def _shared(true: csr_array, ours: csr_array, seconds: Array) -> csr_array:
    """(true speakers, our speakers): how long the two speak at once."""
    return csr_array(true.multiply(seconds) @ ours.T)


def _best_pairs(gains: csr_array) -> tuple[Array, Array]:
    """The rows and columns of the pairs that gain most together. A row may stay without a partner."""
    num_rows, num_columns = gains.shape
    if not gains.nnz:
        return np.empty(0, int), np.empty(0, int)
    # The solver pairs every row, and takes a zero for no pair. So each row gets a spare column, and all gain 1 more.
    raised = gains.copy()
    raised.data += 1
    rows, columns = min_weight_full_bipartite_matching(hstack([raised, eye_array(num_rows)], "csr"), maximize=True)
    return rows[columns < num_columns], columns[columns < num_columns]


def _jaccard_errors(shared: csr_array, true_seconds: Array, our_seconds: Array) -> float:
    """A speaker of the reference who gets no partner has the error 1."""
    pairs = shared.tocoo()
    pairs.data = pairs.data / (true_seconds[pairs.row] + our_seconds[pairs.col] - pairs.data)
    agreement = pairs.tocsr()
    rows, columns = _best_pairs(agreement)
    return float(len(true_seconds) - (agreement[rows, columns].sum() if len(rows) else 0))


def _all_times(speakers: SpeakerTimes) -> Array:
    return np.concatenate([np.empty(0), *(turns.ravel() for turns in speakers.values())])


def _activity(speakers: SpeakerTimes, edges: Array) -> csr_array:
    """(speakers, pieces): 1 where somebody speaks. It is sparse, because few of very many speakers do at once."""
    pieces = [
        np.unique(np.concatenate([np.empty(0, int), *(np.arange(*turn) for turn in np.searchsorted(edges, turns))]))
        for turns in speakers.values()
    ]
    columns = np.concatenate([np.empty(0, int), *pieces])
    row_starts = np.cumsum([0, *map(len, pieces)])
    return csr_array((np.ones(len(columns)), columns, row_starts), shape=(len(pieces), max(len(edges) - 1, 0)))
