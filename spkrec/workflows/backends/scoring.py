"""Scoring trials with a back end, a system or the plain cosine."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.scoring import ScoreTable, cohort_moments, cosine_table, s_norm
from spkrec.data.ids import fingerprint, missing_ids
from spkrec.data.lineage import Lineage, common_lineage, exact_marks
from spkrec.data.trials import Trials
from spkrec.data.vectors import Vectors, VectorSource
from spkrec.errors import SpkrecError, errors_about
from spkrec.io.lists import read_counts
from spkrec.io.trials import score_layout, write_scores
from spkrec.store.archive import kind_of
from spkrec.store.files import is_hdf5
from spkrec.store.shards import Job, share
from spkrec.workflows.backends.matching import EnrollMap, match
from spkrec.workflows.inputs import AnyTrials, AnyVectors, File, as_model, as_trials, as_vectors

log = logging.getLogger(__name__)

COSINE = "cosine"


class Comparer(VectorSource, Protocol):
    """A model or a system."""

    def table(
        self, enroll: Vectors, test: Vectors, groups: Sequence[Array] | None = None, counts: Array | None = None
    ) -> ScoreTable: ...


@dataclass(frozen=True)
class Cosine:
    """The plain cosine. It accepts any vectors that are like the first ones."""

    dim: int
    path: object
    scale: None = None
    lineage: Lineage = field(default_factory=dict)

    def table(
        self, enroll: Vectors, test: Vectors, groups: Sequence[Array] | None = None, counts: Array | None = None
    ) -> ScoreTable:
        return cosine_table(enroll.values, test.values, groups)


def score(
    model: File | Comparer,
    enroll: AnyVectors,
    test: AnyVectors,
    trials: AnyTrials,
    *,
    enroll_map: EnrollMap | None = None,
    num_utts: File | Mapping[str, int] | None = None,
    cohort: AnyVectors | None = None,
    cohort_top: int | None = None,
    skip_missing: bool = False,
    allow_overlap: bool = False,
    job: Job | None = None,
) -> Trials:
    """Score trials with a model, a system or "cosine". The settings are those of the command score."""
    comparer = _load(model)
    enroll_vectors = as_vectors(enroll, comparer, skip_missing)
    comparer = comparer or Cosine(enroll_vectors.dim, enroll_vectors.path)
    is_same = test is enroll or (isinstance(test, str | Path) and isinstance(enroll, str | Path) and test == enroll)
    test_vectors = enroll_vectors if is_same else as_vectors(test, comparer, skip_missing)
    others = None if cohort is None else as_vectors(cohort, comparer)
    maker = {"s_norm": bool(others), "cohort_top": cohort_top, "cohort": others and fingerprint(others.values)}
    maker |= exact_marks(common_lineage(comparer, enroll_vectors, test_vectors, others or comparer))
    maker |= {"backend": COSINE} if isinstance(comparer, Cosine) else {}
    if cohort_top is not None and not 2 <= cohort_top <= len(others or ()):
        raise SpkrecError(f"`cohort_top` {cohort_top} must be 2 or more, and needs a `cohort` of at least that size.")
    if enroll_map is not None and num_utts is not None:
        raise SpkrecError("`enroll_map` counts each speaker's utterances itself. Leave out `num_utts`.")
    found = match(as_trials(trials), enroll_vectors, test_vectors, enroll_map, skip_missing)
    if not allow_overlap:
        found.require_no_overlap()
    if others and (shared := others.rows.keys() & {*found.enroll.ids, *found.test.ids}):
        log.warning("%d of the cohort's ids are also enrolled or tested, which biases their scores", len(shared))
    if hasattr(comparer, "report_unfamiliar"):
        comparer.report_unfamiliar(*([enroll_vectors] if is_same else [enroll_vectors, test_vectors]))
    del enroll_vectors, test_vectors
    counts = None if num_utts is None else _counts(num_utts, found.enroll)
    if job:
        maker["inputs"] = fingerprint(
            found.trials.fingerprint, found.enroll.fingerprint, found.test.fingerprint, found.groups, counts
        )

    mine = share(job, len(found.trials))
    chosen = found.trials.subset(slice(mine.start, mine.stop))
    scores = comparer.table(found.enroll, found.test, found.groups, counts).at(chosen.enroll, chosen.test)
    if others:
        with errors_about(others.path):
            enroll_moments = cohort_moments(comparer.table(found.enroll, others, found.groups, counts), cohort_top)
            test_moments = cohort_moments(comparer.table(found.test, others), cohort_top)
        scores = s_norm(scores, chosen.enroll, chosen.test, enroll_moments, test_moments)
    return chosen.with_scores(scores, maker)


def save_scores(
    path: File,
    scores: Trials,
    nist: bool = False,
    force: bool = False,
    job: Job | None = None,
    nist_year: int | None = None,
) -> None:
    """Write what `score` returned: as HDF5 if the name ends in .h5, and otherwise as text."""
    maker = {name: value for name, value in scores.maker.items() if name != "inputs"}
    layout, run = score_layout(nist, nist_year), scores.maker.get("inputs", "")
    write_scores(Path(path), scores.with_scores(scores.scores, maker), layout, job, run, force=force)


def _load(model: File | Comparer) -> Comparer | None:
    """None for the cosine."""
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "table"):
            raise SpkrecError(f"expected a model or a system, but got {type(model).__name__}. Check the arguments.")
        return model
    if os.fspath(model) == COSINE and not is_hdf5(Path(model)):
        return None
    kind = kind_of(Path(model))
    if kind == "backend":
        return as_model(model)
    # Only now, because loading a system's code takes as long as scoring 100,000 trials.
    from spkrec.system import ready_made
    from spkrec.system.system import System

    is_system = ready_made.is_named(Path(model)) or kind == "system"
    return System.load_lazily(Path(model)) if is_system else as_model(model)


def _counts(num_utts: File | Mapping[str, int], enroll: Vectors) -> Array:
    counts = num_utts if isinstance(num_utts, Mapping) else read_counts(Path(num_utts))
    if lost := [name for name in enroll.ids if counts.get(name, 0) < 1]:
        raise SpkrecError(f"`num_utts` gives no count for {missing_ids(lost, counts, {})} Add a line for each.")
    return np.array([counts[name] for name in enroll.ids])
