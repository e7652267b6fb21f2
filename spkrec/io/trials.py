"""Trial lists, held as numbered ids so that tens of millions fit in memory."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, concerning, first_few
from spkrec.evaluation.metrics import require_both_classes
from spkrec.io.files import require_same_sort, write_lines
from spkrec.io.tables import LABELS, Chunk, Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trials:
    """Trial k compares enroll_ids[enroll[k]] with test_ids[test[k]]. `values` holds labels, scores or nothing."""

    path: Path
    enroll_ids: list[str]
    test_ids: list[str]
    enroll: Array
    test: Array
    values: Array

    def __len__(self) -> int:
        return len(self.enroll)

    def name(self, trial: int) -> str:
        return f"'{self.enroll_ids[self.enroll[trial]]} {self.test_ids[self.test[trial]]}'"

    def names(self, trials: Array) -> str:
        shown = first_few([self.name(trial) for trial in trials[:3]])
        return shown + (f" and {len(trials) - 3:,} more" if len(trials) > 3 else "")

    def subset(self, chosen: Array | slice) -> "Trials":
        values = self.values[chosen] if len(self.values) else self.values
        return replace(self, enroll=self.enroll[chosen], test=self.test[chosen], values=values)

    def keys(self) -> Array:
        """One integer for each distinct pair."""
        keys = self.enroll.astype(np.int64)
        keys *= len(self.test_ids)
        keys += self.test
        return keys

    def repeats(self, what: str) -> Array:
        """The trials that repeat an earlier one. A repeat with another value is refused."""
        keys = self.keys()
        keys.sort()
        if (keys[1:] != keys[:-1]).all():
            return np.empty(0, int)
        order = self.keys().argsort(kind="stable")
        places = np.flatnonzero(keys[1:] == keys[:-1])
        earlier, later = order[places], order[places + 1]
        if len(self.values) and (clash := self.values[earlier] != self.values[later]).any():
            raise SpkrecError(
                f"{self.path}: trial {self.names(later[clash])} is repeated with another {what}. Keep one."
            )
        return later


class TrialBuilder:
    """Numbers ids as they come."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.codes: list[dict[str, int]] = [defaultdict(count().__next__) for _ in range(2)]
        # Growing bytes in place, unlike joining a list of arrays, never needs the memory twice.
        self.buffers = bytearray(), bytearray(), bytearray()
        self.value_type = np.dtype(bool)

    def encode(self, side: int, ids: Iterable[str]) -> Array:
        return np.fromiter(map(self.codes[side].__getitem__, ids), np.int32)

    def add(self, enroll: Array, test: Array, values: Array) -> None:
        self.value_type = values.dtype
        for buffer, array in zip(self.buffers, (enroll, test, values), strict=True):
            buffer += array.tobytes()

    def add_columns(self, table: Table, chunk: Chunk, used: Sequence[int], values: Array) -> None:
        """The ids are the columns that the header names, or else the first two that are not `used`."""
        lines, columns = chunk
        free = [place for place in range(len(columns)) if place not in (*used, *table.named.values())]
        enroll, test = (
            columns[table.named[role] if role in table.named else free.pop(0)] for role in ("enroll", "test")
        )
        for ids in (enroll, test) if table.header_width else ():  # only a header lets a cell be empty
            if "" in ids:
                raise table.error(lines[ids.index("")], "an id is empty. Fill it in, or remove the line.")
        if "side" in table.named:
            test = [f"{name}\0{side.lower()}" for name, side in zip(test, columns[table.named["side"]], strict=True)]
        self.add(self.encode(0, enroll), self.encode(1, test), values)

    def finish(self) -> Trials:
        enroll_ids, test_ids = map(list, self.codes)
        # NIST's side column matters only when both sides of one recording are tested.
        plain = [name.partition("\0")[0] for name in test_ids]
        test_ids = plain if len(set(plain)) == len(plain) else [name.replace("\0", "-") for name in test_ids]
        enroll, test = (np.frombuffer(buffer, np.int32) for buffer in self.buffers[:2])
        return Trials(self.path, enroll_ids, test_ids, enroll, test, np.frombuffer(self.buffers[2], self.value_type))


def read_trials(path: Path) -> Trials:
    """Every line of a trial list, in order, with or without labels."""
    trials = _read(path)
    trials.repeats("label")
    return trials


def read_key(path: Path) -> Trials:
    """A labelled list for measuring errors, in which each trial counts once."""
    trials = _read(path)
    if not len(trials.values):
        raise SpkrecError(f"{path} has no labels. Add a third field, target or nontarget, to each line.")
    if len(repeats := trials.repeats("label")):
        log.warning("%s repeats %d trials; each counts once", path, len(repeats))
        trials = trials.subset(np.bincount(repeats, minlength=len(trials)) == 0)
    with concerning(path):
        require_both_classes(trials.values)
    return trials


def write_trials(path: Path, pairs: Iterable[tuple[str, str]], utt2spk: Mapping[str, str]) -> None:
    require_same_sort(path, "trials", LABELS.__contains__)
    write_lines(path, (f"{a} {b} {'target' if utt2spk[a] == utt2spk[b] else 'nontarget'}" for a, b in pairs))


def _read(path: Path) -> Trials:
    table, builder = Table(path, ("enroll", "test", "label", "side"), 3), TrialBuilder(path)
    used = None
    for chunk in table.chunks():
        used = _label_column(table, chunk) if used is None else used
        labels = _labels(table, chunk.columns[used[0]], chunk.lines) if used else np.empty(0, bool)
        builder.add_columns(table, chunk, used, labels)
    return builder.finish()


def _label_column(table: Table, chunk: Chunk) -> list[int]:
    """The column of labels, if there is one: last as in Kaldi, or first as in VoxCeleb."""
    lines, columns = chunk
    width = len(columns) - ("side" in table.named)
    if width < 2 + ("label" in table.named):
        raise table.error(lines[0], "a trial needs two ids. Write 'enroll test target' or 'enroll test nontarget'.")
    if "label" in table.named:
        return [table.named["label"]]
    if width == 2:
        return []
    places = [place for place in range(len(columns)) if place not in table.named.values()]
    shares = {place: np.mean([cell.lower() in LABELS for cell in columns[place][:1000]]) for place in places}
    best = [place for place in places if shares[place] == max(shares.values())]
    if shares[best[0]] == 0:
        return [] if {"enroll", "test"} <= set(table.named) and "side" in table.named else [best[-1]]
    worded = [place for place in best if columns[place][0].isalpha()] or best
    if len(worded) > 1:
        raise table.error(lines[0], "more than one column could be the label. Add a header: 'enroll test label'.")
    return worded


def _labels(table: Table, cells: list[str], lines: Sequence[int]) -> Array:
    meanings = {cell: LABELS.get(cell.lower()) for cell in set(cells)}
    if None in meanings.values():
        row = next(row for row, cell in enumerate(cells) if meanings[cell] is None)
        raise table.error(
            lines[row],
            f"{cells[row][:80]!r} is not a label. Use target or nontarget (or tgt, imp, 1, 0); "
            "if this is a score file, check the order of the arguments.",
        )
    return np.fromiter(map(meanings.__getitem__, cells), bool, len(cells))
