"""Measuring the error rates of one system or of several."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.data.trials import NO_ID, Trials
from spkrec.errors import SpkrecError, errors_about, require_between
from spkrec.evaluation import primary_cost as nist
from spkrec.evaluation.metrics import Detection, OperatingPoint, checked_trials
from spkrec.evaluation.summary import Evaluator, Summary
from spkrec.io import layouts
from spkrec.io.lists import read_labels
from spkrec.io.tables import Table
from spkrec.io.trials import as_key, read_scores, require_finite_scores
from spkrec.reporting import tables
from spkrec.reporting.files import write_figure, write_page, write_table
from spkrec.store.files import is_hdf5, together
from spkrec.workflows.experiments.conditions import (
    partition_numbers,
    same_session_share,
    trial_conditions,
    trial_speakers,
)
from spkrec.workflows.inputs import AnyTrials, File, as_trials

log = logging.getLogger(__name__)

AnyScores = File | Trials | Array | Sequence[float]
DEFAULT_PRIORS = (0.01, 0.001)


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. Printing it shows the tables.

    `systems` has a dictionary for each system, as in the JSON of the command evaluate. `eer` is the first system's
    equal error rate, as a fraction.
    """

    systems: list[Summary]
    detections: dict[str, Detection]

    @property
    def eer(self) -> float:
        return self.systems[0]["eer"]

    def __str__(self) -> str:
        return self.text()

    def text(self, thresholds: bool = True) -> str:
        """The tables, with or without that of the thresholds."""
        found = tables.evaluation_tables(self.systems).items()
        parts = [f"{name}\n{tables.as_text(t)}" for name, t in found if thresholds or name != tables.THRESHOLDS]
        return "\n\n".join(filter(None, [*parts, tables.unsupported_note(self.systems, thresholds)]))

    def save(self, *paths: File, title: str = "", force: bool = False) -> None:
        """Write the main table (.tsv), the DET curves (.png, .pdf or .svg) or a whole report (.html).

        A file of another kind is replaced only with `force`.
        """
        found = tables.evaluation_tables(self.systems)
        with together():
            for path in map(Path, paths):
                if (suffix := path.suffix.lower()) == ".tsv":
                    write_table(path, next(iter(found.values())), force=force)
                elif suffix in (".html", ".htm"):
                    from spkrec.reporting.pages import evaluation_page

                    write_page(path, evaluation_page(self.systems, self.detections, title), force=force)
                elif suffix in (".png", ".pdf", ".svg"):
                    from spkrec.reporting.plots import det

                    write_figure(path, det(self.detections, title), force=force)
                else:
                    raise SpkrecError(f"{path}: the suffix chooses the format. Use .tsv, .png, .pdf, .svg or .html.")


def evaluate(
    trials: AnyTrials | Array,
    *scores: AnyScores,
    priors: Sequence[float] = (),
    miss_cost: float = 1.0,
    false_alarm_cost: float = 1.0,
    false_alarm_rates: Sequence[float] = (),
    bootstrap: int = 500,
    utt2spk: Sequence[File] = (),
    conditions: File | None = None,
    condition_column: str | None = None,
    primary_cost: bool = False,
    nist_year: int | None = None,
    partitions: Sequence[str] = (),
    negate: bool = False,
    skip_missing: bool = False,
    seed: int = 0,
) -> Evaluation:
    """Measure error rates. The settings are those of the command evaluate.

    `trials` is a key, or an array that is True for each target trial. Each of `scores` is a file, what `score`
    returned, or an array in the order of the trials. Scores that hold their own labels can be given alone.
    """
    require_between(0, 10_000, bootstrap=bootstrap)
    evaluations = nist.Evaluations.of(nist_year)
    for rate in false_alarm_rates:
        require_between(0, 1, false_alarm_rate=rate)
    own_columns = [*partitions, *([condition_column] if condition_column and not conditions else [])]
    key = _as_labelled(trials, scores, list(dict.fromkeys(own_columns)))
    if not scores and "score" not in key.columns:
        raise SpkrecError(f"{key.path} does not hold both labels and scores. Give TRIALS and then SCORES.")
    if not scores or (_holds_scores(trials) and not any(isinstance(s, str | Path) and s == trials for s in scores)):
        scores = (key, *scores)
    scored = [_as_scores(system, key, number) for number, system in enumerate(scores, 1)]
    key, systems = common_scores(as_key(key), scored, skip_missing)
    systems = [-values for values in systems] if negate else systems
    names = _names([system.path for system in scored])
    del scored, scores

    labels = [read_labels(Path(path)) for path in ([utt2spk] if isinstance(utt2spk, str | os.PathLike) else utt2spk)]
    speakers = {name: speaker for own in labels for name, speaker in own.speakers.items()}
    sessions = {name: session for own in labels for name, session in own.sessions.items()}
    wants_primary = primary_cost or bool(partitions) or nist_year is not None
    priors = priors or (evaluations.priors if wants_primary else DEFAULT_PRIORS)
    points = [OperatingPoint(prior, miss_cost, false_alarm_cost) for prior in priors]
    evaluator = Evaluator(trial_speakers(key, speakers), points, false_alarm_rates, bootstrap, seed)
    with errors_about(key.path):
        summaries, detections = evaluator.compare(names, systems)
    for condition, chosen in trial_conditions(key, conditions, condition_column, speakers):
        if len(np.unique(key.is_target[chosen])) < 2:
            log.info("condition '%s' has only one kind of trial, so no error rate", condition)
            continue
        parts, _ = replace(evaluator, design=evaluator.design.subset(chosen)).compare(
            names, [s[chosen] for s in systems]
        )
        for summary, part in zip(summaries, parts, strict=True):
            summary.setdefault("conditions", {})[condition] = part
    if wants_primary:
        numbers = partition_numbers(key, partitions)
        for summary, values in zip(summaries, systems, strict=True):
            summary["primary_cost"] = nist.primary_cost(values, key.is_target, numbers, points)
            is_official = set(points) == set(map(OperatingPoint, evaluations.priors))
            summary["primary_cost_of"] = evaluations.name if is_official else None
    _add_cautions(key, summaries)
    share = same_session_share(key, sessions)
    for summary in summaries:
        summary["same_session_targets"] = share
    if labels and (note := tables.sessions_note(summaries)):
        log.warning("%s", note)
    return Evaluation(summaries, detections)


def common_scores(key: Trials, systems: Sequence[Trials], skip_missing: bool) -> tuple[Trials, list[Array]]:
    """Several systems' scores on the same trials: with `skip_missing`, on those that all of them have."""
    columns = [key.scores_from(system, skip_missing) for system in systems]
    if skip_missing:
        kept = ~np.any([np.isnan(scores) for scores in columns], axis=0)
        key, columns = key.subset(kept), [scores[kept] for scores in columns]
    return key, columns


def _as_labelled(trials: AnyTrials | Array, scores: Sequence[AnyScores], columns: Sequence[str]) -> Trials:
    if isinstance(trials, np.ndarray | list) and len(trials) and np.ndim(trials[0]) == 0 and scores:
        _, is_target = checked_trials(np.zeros(len(trials)), np.asarray(trials))
        rows = np.arange(len(is_target), dtype=np.int32)
        return Trials([NO_ID], list(map(str, rows)), 0 * rows, rows, {"label": is_target.astype(np.int8)})
    return as_trials(trials, columns)


def _holds_scores(trials: object) -> bool:
    """Whether the first argument is itself a system's score file, with labels, and not only a key."""
    if isinstance(trials, str | Path) and Path(trials).is_file() and not is_hdf5(Path(trials)):
        with suppress(SpkrecError):
            return {"score", "label"} <= Table(Path(trials), layouts.SCORES).places.keys()
    return False


def _as_scores(scores: AnyScores, key: Trials, number: int) -> Trials:
    if isinstance(scores, str | os.PathLike):
        return read_scores(Path(scores)).with_ids_of(key)
    if not isinstance(scores, Trials):
        values = np.asarray(scores)
        if values.shape != (len(key),) or values.dtype.kind not in "fiu":
            raise SpkrecError(f"there are {len(key):,} trials, but scores of shape {values.shape}. Give one for each.")
        scores = key.with_scores(values.astype(np.float64), {"source": "array"})
    if "score" not in scores.columns:
        raise SpkrecError(f"{scores.path} has no scores. Give what `score` returned.")
    require_finite_scores(scores)
    return replace(scores, path=f"system {number}") if scores.maker else scores


def _names(paths: Sequence[Path | str]) -> list[str]:
    """File names if they tell the systems apart, and otherwise paths."""
    short = [Path(path).name.removesuffix(".h5") for path in paths]
    return short if len(set(short)) == len(short) else list(map(str, paths))


def _add_cautions(key: Trials, summaries: Sequence[Summary]) -> None:
    if count := key.count_self_trials():
        log.warning(
            "%d trials in %s compare an utterance with itself, which makes the error rates too good", count, key.path
        )
    for summary in summaries:
        summary["self_trials"] = count
        if summary["eer"] > 0.5 and summary.get("intervals", {}).get("eer", [1])[0] > 0.5:
            log.warning(
                "in %s, targets score lower than non-targets, as distances do. If they are distances, add `negate`: "
                "the EER is then about %.2f%%.",
                *(summary["name"], 100 - 100 * summary["eer"]),
            )
