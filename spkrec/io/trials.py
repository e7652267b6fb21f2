"""Trial lists and score files, as text."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.data.trials import NO_ID, OTHER_CLASS, TrialBuilder, Trials
from spkrec.errors import SpkrecError, errors_about, require_between
from spkrec.evaluation.metrics import require_both_classes
from spkrec.evaluation.primary_cost import FIRST_YEAR, LAST_YEAR, SRE21
from spkrec.io import bosaris, layouts
from spkrec.io.layouts import LABELS, ListKind, is_number
from spkrec.io.named_arrays import is_matlab
from spkrec.io.tables import Chunk, Table, numbers
from spkrec.store import files
from spkrec.store.archive import is_archive
from spkrec.store.scores import load_scores, save_scores
from spkrec.store.shards import Job

log = logging.getLogger(__name__)


class ScoreLayout(NamedTuple):
    header: str
    separator: str
    has_side: bool = False


KALDI = ScoreLayout("", " ")
NIST = ScoreLayout("modelid\tsegmentid\tside\tLLR\n", "\t", has_side=True)
NIST_FROM_SRE21 = ScoreLayout("modelid\tsegmentid\tLLR\n", "\t")


def score_layout(nist: bool, nist_year: int | None) -> ScoreLayout:
    require_between(FIRST_YEAR, LAST_YEAR, nist_year=nist_year)
    if nist_year is None:
        return NIST if nist else KALDI
    return NIST if nist_year < SRE21 else NIST_FROM_SRE21


def read_trials(path: Path, conditions: Sequence[str] = ()) -> Trials:
    """Every line of a trial list, in order, with or without labels. `conditions` names more columns to keep."""
    if bosaris.holds_trials(path) or is_matlab(path):
        if conditions:
            raise SpkrecError(f"{path} is a matrix of trials, and has no column {conditions[0]}. Give a list instead.")
        return bosaris.read_trials(path)
    trials = _read(path, layouts.TRIALS, conditions)
    trials.repeats("label")
    return trials


def as_key(trials: Trials) -> Trials:
    """The trials that count when errors are measured: each target and non-target trial, once."""
    if "label" not in trials.columns:
        raise SpkrecError(
            f"{trials.path} has no labels. Add target or nontarget to each line, or name their column with `columns`."
        )
    kept = trials.columns["label"] != OTHER_CLASS
    if not kept.all():
        log.warning(
            "set aside %d trials of %s that are of a third class, or not to be scored", (~kept).sum(), trials.path
        )
    if len(repeats := trials.repeats("label")):
        log.warning("%s repeats %d trials; each counts once", trials.path, len(repeats))
        kept[repeats] = False
    trials = trials if kept.all() else trials.subset(kept)
    with errors_about(trials.path):
        require_both_classes(trials.is_target)
    return trials


def read_scores(path: Path) -> Trials:
    """A score file, as text or HDF5, in its own order."""
    if bosaris.holds_trials(path) or is_matlab(path):
        scored = bosaris.read_scores(path)
    elif is_archive(path):
        scored = load_scores(path)
    else:
        scored = replace(_read(path, layouts.SCORES), maker=json.loads(files.read_note(path, "made") or "{}"))
    require_finite_scores(scored)
    return scored


def require_finite_scores(scored: Trials) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(scored.scores))):
        raise SpkrecError(f"{scored.path}: NaN or infinity for trial {scored.names(bad)}. Score those trials again.")


def _read(path: Path, kind: ListKind, conditions: Sequence[str] = ()) -> Trials:
    table, builder, count = Table(path, kind, {f"@{name}": name for name in conditions}), TrialBuilder(), 0
    texts: dict[str, list[str]] = {name: [] for name in conditions}
    for chunk in table.chunks():
        table.require_filled(chunk, "enroll", "test")
        cells, size = chunk.columns, len(chunk.lines)
        tests: Iterable[object] = cells.get("test") or [f"row {row + 1}" for row in range(count, count + size)]
        if "side" in cells:
            tests = zip(tests, map(str.lower, cells["side"]), strict=True)
        columns = {"enroll": builder.encode("enroll", cells.get("enroll") or [NO_ID] * size)}
        columns["test"] = builder.encode("test", tests)
        if "label" in cells:
            columns["label"] = _labels(table, chunk)
        if "score" in cells:
            columns["score"] = numbers(path, cells["score"], chunk.lines)
        for name, values in texts.items():
            values += cells[f"@{name}"]
        builder.add(columns)
        count += size
    if table.spare_columns:
        log.info(
            "%s: used the columns %s, and set aside %d other columns",
            path,
            ", ".join(table.places),
            table.spare_columns,
        )
    trials = builder.finish(path)
    return replace(trials, columns=trials.columns | {f"@{name}": np.array(values) for name, values in texts.items()})


def _labels(table: Table, chunk: Chunk) -> Array:
    cells = chunk.columns["label"]
    meanings = {cell: LABELS.get(cell.lower()) for cell in set(cells)}
    if None in meanings.values():
        row = next(row for row, cell in enumerate(cells) if meanings[cell] is None)
        raise table.error(chunk.lines[row], f"{cells[row][:80]!r} is not a label. Use target or nontarget, or 1 or 0.")
    labels = np.fromiter(map(meanings.__getitem__, cells), np.int8, len(cells))
    if "scored" in chunk.columns:
        labels[np.isin(chunk.columns["scored"], ("N", "n"))] = OTHER_CLASS
    return labels


def write_trials(path: Path, pairs: Iterable[tuple[str, str]], utt2spk: Mapping[str, str], force: bool = False) -> None:
    files.write_lines(
        path, (f"{a} {b} {'target' if utt2spk[a] == utt2spk[b] else 'nontarget'}" for a, b in pairs), force=force
    )


def holds_scores(path: Path) -> bool:
    """Whether a file looks like the text that `write_scores` writes. A key's 0 and 1, or ids, are whole numbers."""
    text = files.head(path).decode(errors="replace")
    layout = next(layout for layout in (NIST, NIST_FROM_SRE21, KALDI) if text.startswith(layout.header))
    width = 3 + layout.has_side
    lines = text.removeprefix(layout.header).split("\n")
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines[:-1] or lines]
    are_scores = all(len(row) == width and is_number(row[-1]) for row in rows)
    return are_scores and any(not float(row[-1].replace(",", ".")).is_integer() for row in rows if row[-1].isascii())


def write_scores(
    path: Path,
    scored: Trials,
    layout: ScoreLayout = KALDI,
    job: Job | None = None,
    run: str = "",
    is_copy: bool = False,
    force: bool = False,
) -> None:
    """HDF5 if the name ends in .h5, and otherwise text. A hidden note beside the text says what made the scores."""
    if job or path.suffix.lower() == ".h5":
        if layout != KALDI:
            raise SpkrecError(
                "`nist` writes text, so it takes neither `job` nor a name in .h5. Use 'spkrec copy --nist'."
            )
        save_scores(path, scored, job, run, is_copy, force=force)
        return
    line = layout.separator.join(["%s", "%s", "%.8g\n"])
    enroll_ids, test_ids = scored.enroll_ids, scored.test_ids
    if layout == KALDI:
        enroll_ids, test_ids = ([f'"{n}"' if " " in n else n for n in ids] for ids in (enroll_ids, test_ids))
    if layout.has_side:
        test_ids = ["\t".join(side) for side in scored.sides or map(_segment_and_side, test_ids)]
    names = np.array(enroll_ids, object), np.array(test_ids, object)
    with files.replacing(path, None if is_copy else holds_scores, force=force) as file:
        file.write(layout.header.encode())
        for part in spans(len(scored), 1 << 15):
            cells = np.empty((part.stop - part.start, 3), object)
            cells[:, 0], cells[:, 1] = names[0][scored.enroll[part]], names[1][scored.test[part]]
            cells[:, 2] = scored.scores[part]
            file.write((line * len(cells) % tuple(cells.ravel().tolist())).encode())
    if scored.maker:
        files.write_note(path, "made", json.dumps(scored.maker))


def _segment_and_side(name: str) -> tuple[str, str]:
    return (name[:-2], name[-1]) if name.endswith(("-a", "-b")) else (name, "a")
