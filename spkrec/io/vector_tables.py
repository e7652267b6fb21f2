"""Vectors in a CSV or TSV file: a row for each, with an id and perhaps other columns beside the numbers."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, first_few
from spkrec.io.layouts import is_number
from spkrec.io.tables import Row, named_columns, numbers, record_blocks, split_lines

log = logging.getLogger(__name__)

NUMBERED = re.compile(r"(\D*)\d+(\D*)")  # a name such as 17, v17 or emb[17]
DURATION = re.compile(r"(speech|utt|utterance)?(dur|duration|seconds|secs)(in)?(s|sec|secs|seconds)?")
LABEL_ROLES = ("utterance", "speaker", "session", "path", "start", "end", "channel", "value")
TOTAL_NAME = re.compile(r"(grand ?|sub)?totals?:?", re.IGNORECASE)
SUMMARY_NAME = re.compile(f"{TOTAL_NAME.pattern}|sum|mean|average", re.IGNORECASE)  # these three may be true ids too
SUMMARY_TOLERANCE = 0.01  # of its length. A spreadsheet rounds what it shows.
CHANCE_ROWS = 5  # among fewer rows, typed by hand, one may be the sum of the others by chance


class TableRow(NamedTuple):
    name: str
    vector: Array
    seconds: float | None


@dataclass(frozen=True)
class _Columns:
    """Which column holds what."""

    name: int
    vector: Sequence[int]
    duration: int | None = None
    width: int = 0  # of the header; 0 if there is none


def read_table(path: Path) -> Iterator[TableRow]:
    rows = _rows(path)
    header = None
    for first in rows:
        if not _is_header(first.cells):
            break
        if header is None or len(first.cells) > len(header.cells):  # a title is shorter, and units come below
            header = first
    else:
        return
    columns = _columns(path, header, first)
    total: Array | float = 0.0
    count = 0
    for row in chain([first], rows):
        entry = _entry(path, row, columns)
        if _is_summary(entry, total, count):
            log.warning("%s, line %d: %s sums up the rows above, and is left out", path, row.line, entry.name)
            continue
        if TOTAL_NAME.fullmatch(entry.name):
            raise SpkrecError(f"{path}, line {row.line}: {entry.name!r} looks like a sum. Remove or rename that row.")
        yield entry
        total = total + entry.vector
        count += 1


def _rows(path: Path) -> Iterator[Row]:
    start, separator = 1, ""
    for text in record_blocks(path):
        separator = separator or next((mark for mark in "\t;," if mark in text), " ")
        yield from split_lines(text, start, separator)
        start += text.count("\n")


def _is_header(cells: Sequence[str]) -> bool:
    """A header has words for its columns, or counts them from 0 or 1."""
    figures = [cell for cell in cells[1:] if is_number(cell)]
    if any(map(_packed_numbers, cells)):
        return False
    return any(figures == list(map(str, range(first, first + len(figures)))) for first in (0, 1))


def _packed_numbers(cell: str) -> list[str]:
    """NIST's i-vector challenge puts a whole vector into one cell, and so does pandas. Any other cell gives nothing."""
    words = [word.rstrip(",") for word in cell.strip("[]").split()]
    return words if len(words) > 1 and all(map(is_number, words)) else []


def _columns(path: Path, header: Row | None, first: Row) -> _Columns:
    """The numbered columns are the vector. If none are numbered, it is the columns whose names mean nothing else."""
    if header is None or len(header.cells) < max(2, len(first.cells) - 1):
        return _Columns(0, range(1, len(first.cells)))
    names = header.cells
    if len(names) < len(first.cells):  # R gives the column of ids no name
        names = ["", *names]
    roles = named_columns(names, LABEL_ROLES)
    name = roles.get("utterance", roles.get("path", 0))
    durations = [k for k, cell in enumerate(names) if DURATION.fullmatch(re.sub(r"[\W_]", "", cell.lower()))]
    others = [k for k in range(len(names)) if k not in (0, name, *durations, *roles.values())]

    patterns = {k: match.groups() for k in range(len(names)) if k != name and (match := NUMBERED.fullmatch(names[k]))}
    commonest, count = Counter(patterns.values()).most_common(1)[0] if patterns else (None, 0)
    vector = [k for k, pattern in patterns.items() if pattern == commonest] if count > 1 else others
    if count <= 1:
        vector = [k for k, cell in enumerate(first.cells) if _packed_numbers(cell)] or vector
    if not vector:
        raise SpkrecError(f"{path}, line {header.line}: no column holds a vector. Name them v0, v1 and so on.")
    unused = [k for k in range(len(names)) if k not in (name, *vector, *durations[:1])]
    if rival := [names[k] for k in unused if k in patterns and list(patterns.values()).count(patterns[k]) > 1]:
        raise SpkrecError(
            f"{path}, line {header.line}: both {names[vector[0]]} and {rival[0]} could begin the vector. Keep one set."
        )
    if unused:
        log.info("%s: these columns are not part of the vectors: %s", path, first_few([names[k] for k in unused], 10))
    return _Columns(name, vector, durations[0] if durations else None, len(names))


def _entry(path: Path, row: Row, columns: _Columns) -> TableRow:
    cells = row.cells + [""] * (columns.width - len(row.cells))
    if columns.width and len(cells) > columns.width:
        raise SpkrecError(
            f"{path}, line {row.line}: it has {len(cells)} fields, and the header has {columns.width}. Correct it."
        )
    values = [cells[k] for k in columns.vector] if columns.width else cells[1:]
    if not columns.width and len(values) != len(columns.vector):
        raise SpkrecError(
            f"{path}, line {row.line}: {cells[0]} has {len(values)} dimensions, but the first row has "
            f"{len(columns.vector)}. Use vectors from one extractor, and check that the file is whole."
        )
    if len(values) == 1:
        values = _packed_numbers(*values) or values
    vector = numbers(path, values, [row.line] * len(values))
    if columns.duration is None or not cells[columns.duration]:
        return TableRow(cells[columns.name], vector, None)
    (seconds,) = numbers(path, [cells[columns.duration]], [row.line])
    return TableRow(cells[columns.name], vector, float(seconds))


def _is_summary(entry: TableRow, total: Array | float, count: int) -> bool:
    """Whether a row is the sum or the mean of the `count` rows above it, in whatever language it says so."""
    is_named = bool(SUMMARY_NAME.fullmatch(entry.name))
    if count < (1 if is_named else CHANCE_ROWS):
        return False
    # Vectors with a large common part are all close to their mean, so only a row's name can make it the mean.
    candidates = [total, total / count] if is_named else [total]
    allowed = SUMMARY_TOLERANCE * np.linalg.norm(entry.vector)
    return any(np.linalg.norm(entry.vector - candidate) < allowed for candidate in candidates)
