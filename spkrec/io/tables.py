"""The one reader of text lists, as Kaldi, a spreadsheet or a person writes them.

The first lines decide how a list is read. Its columns are named by `columns`, by a header, or by one of the known
layouts. If no reading fits those lines, or two fit equally well, the list is refused.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.io.layouts import CELL_CHECKS, HEADER_WORDS, LABELS, ListKind, is_number
from spkrec.io.text import MAX_LINE_CHARS, text_blocks

SEPARATORS = (";", ",", "\t", " ")  # where two read a file equally well, the earlier one is meant
SAMPLE_LINES = 200
TITLE_LINES = 5  # how far down a header may stand

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_CHARS))  # a spreadsheet cell may hold many utterances

given_columns: ContextVar[tuple[str, ...]] = ContextVar("given_columns", default=())


class Row(NamedTuple):
    line: int
    cells: list[str]


class Chunk(NamedTuple):
    lines: Sequence[int]  # the line number of each row
    columns: dict[str, list[str]]  # by role


@dataclass(frozen=True)
class Reading:
    """One way to read a list."""

    separator: str
    places: dict[str, int]  # the column of each role
    width: int
    is_open: bool = False  # rows may have further columns
    header: Row | None = None
    is_given: bool = False  # by the user
    plural_role: str = ""

    def has_width(self, width: int) -> bool:
        """Under a header, a short row has empty cells at its end. Between spaces, an empty cell cannot be seen."""
        too_short = width < self.width and not (self.header and self.separator != " ")
        return not too_short and (width <= self.width or self.is_open)

    def fits(self, cells: Sequence[str]) -> bool:
        """Only a column that has a name may have empty cells."""
        checks = (
            (CELL_CHECKS.get(role, lambda cell: bool(cell or self.header)), place)
            for role, place in self.places.items()
            if role != self.plural_role
        )
        return self.has_width(len(cells)) and all(check("".join(cells[place : place + 1])) for check, place in checks)

    def merit(self, rows: Sequence[Row]) -> tuple[bool, float, int]:
        """The share of rows that fit, and how much they confirm. Whole numbers confirm little: they may be ids."""
        rows = [row for row in rows if not self.header or row.line > self.header.line]
        fitting = [row.cells for row in rows if self.fits(row.cells)]
        share = len(fitting) / max(1, len(rows))
        evidence = sum(
            1 + any(not cells[place].lstrip("-").isdigit() for cells in fitting)
            for role, place in self.places.items()
            if role in ("label", "score", "side", "scored")
        )
        return self.is_given and share > 0.5, round(share, 1), evidence + (self.header is not None)


def split_lines(text: str, first_line: int, separator: str, ends_in_text: bool = False) -> Iterator[Row]:
    """The cells of each line that is neither blank nor a comment. Empty cells at its end are dropped."""
    for number, line in _records(text, first_line, separator):
        if line.startswith("```"):  # the fence of a list that was copied from a page
            continue
        if "#" in line:
            if not line.split(None, 1)[0].strip('#",;'):
                continue
            line = line if ends_in_text else re.sub(r"\s#\s.*", "", line)
        if separator == " " and ends_in_text:
            cells = [_unquoted(cell.strip()) for cell in line.split(None, 1)]
        elif separator == "\t":  # tab-separated text has quotes that never close
            cells = [_unquoted(cell.strip()) for cell in line.split("\t")]
        else:
            line = " ".join(line.split()) if separator == " " else line
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(number, cells)


def _records(text: str, first_line: int, separator: str) -> Iterator[tuple[int, str]]:
    """Each line with its number. A line break inside a quoted cell, which CSV allows, becomes a space."""
    if separator == " " or '"' not in text:
        yield from enumerate(text.split("\n"), first_line)
        return
    number = first_line
    for record in _record_pattern(separator).findall(text):
        yield number, record.replace("\n", " ")
        number += 1 + record.count("\n")


@cache
def _record_pattern(separator: str) -> re.Pattern[str]:
    """A quoted cell must close just before a separator or a line's end. Otherwise its quote is only a character."""
    # Tab-separated text has quotes that never close. A cell there holds no tab, so it cannot swallow other rows.
    inside = '[^"\t]' if separator == "\t" else '[^"]'
    cell = f'(?: *"(?:{inside}++|"")*+" *(?=[{separator}\n]|\\Z)|[^{separator}\n]*+)'
    return re.compile(f"({cell}(?:{separator}{cell})*+)(?:\n|\\Z)")


def record_blocks(path: Path) -> Iterator[str]:
    """Blocks of lines, of which none ends inside a quoted cell."""
    blocks = text_blocks(path)
    for text in blocks:
        # An odd quote opens a cell that goes on in the next block, or it is only a character.
        while text.count('"') % 2 and len(text) < MAX_LINE_CHARS and (following := next(blocks, None)):
            text += following
        yield text


def _unquoted(cell: str) -> str:
    return cell[1:-1] if cell.count('"') == 2 and cell[0] == cell[-1] == '"' else cell


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def named_columns(cells: Sequence[str], roles: Sequence[str]) -> dict[str, int]:
    """The column of each role that this header names."""
    words = [re.sub(r"(?<=...)(ids?|name)$", "", _plain(cell)) for cell in cells]
    if "client" in words:  # Common Voice's "segment" names a part of the corpus, and is mostly empty
        words = ["" if word == "segment" else word for word in words]
    places: dict[str, int] = {}
    for role in roles:
        for word in HEADER_WORDS[role].split():
            if word in words and words.index(word) not in places.values():
                places.setdefault(role, words.index(word))
    return places


def parse_columns(text: str) -> dict[str, int | str]:
    """'enroll,test,-,score' gives each role's place, and 'score=sc,label=lab' gives its name in the header."""
    roles: dict[str, int | str] = {}
    for place, word in enumerate(text.split(",")):
        role, _, name = map(str.strip, word.partition("="))
        role = role.lower().replace("condition", "value")
        if role != "-" and (role not in HEADER_WORDS or role in roles):
            raise SpkrecError(f"`columns` cannot hold {role!r}. Use each of {', '.join(HEADER_WORDS)} once, or -.")
        if role != "-":
            roles[role] = name or place
    return roles


class Table:
    """A list of a known kind. `extra` asks for more columns: it gives each a role, and its name in the header."""

    def __init__(self, path: Path, kind: ListKind, extra: Mapping[str, str] = {}) -> None:
        self.path, self.kind, self._extra = path, kind, extra
        blocks = record_blocks(path)
        first = next(blocks, "")
        self._blocks = chain([first], blocks)
        self._sample = "\n".join(first.split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
        self.reading = self._choose()
        self.places = self.reading.places
        self.spare_columns = max(len(row.cells) for row in self._split(self._sample, 1)) - len(self.places)

    def error(self, line: int, message: str) -> SpkrecError:
        return SpkrecError(f"{self.path}, line {line}: {message}")

    def rows(self) -> Iterator[Row]:
        """Each row's cells. Rows may differ in length."""
        for start, text in self._numbered_blocks():
            yield from self._split(text, start)

    def chunks(self) -> Iterator[Chunk]:
        """Many rows at a time, as a list of cells for each role."""
        for start, text in self._numbered_blocks():
            if (chunk := self.fast_chunk(start, text) or self.careful_chunk(start, text)).lines:
                yield chunk

    def fast_chunk(self, start: int, text: str) -> Chunk | None:
        """Most lists are a clean grid, which one split reads ten times faster than a loop over lines."""
        separator, count = self.reading.separator, text.count("\n")
        if self.kind.ends_in_text or any(mark in text for mark in '"#`') or not count:
            return None
        if separator == " ":
            cells = text.replace("\n", " \0 ").split()
        else:
            cells = text.replace("\n", f"{separator}\0{separator}").split(separator)[:-1]
            if "" in cells or re.search(f"[^\\S\n{separator}]", text):
                return None
        width = cells.index("\0")
        is_grid = len(cells) == count * (width + 1) and cells[width :: width + 1].count("\0") == count
        if not (is_grid and self.reading.has_width(width) and width > max(self.places.values())):
            return None
        return Chunk(range(start, start + count), {role: cells[k :: width + 1] for role, k in self.places.items()})

    def careful_chunk(self, start: int, text: str) -> Chunk:
        rows = list(self._split(text, start))
        for line, cells in rows:
            if not self.reading.has_width(len(cells)):
                raise self.error(
                    line,
                    f"{len(cells)} fields in {' '.join(cells)[:200]!r}, but the list has {self.reading.width}. "
                    "Correct or remove this line. An id cannot hold spaces.",
                )
        columns = {role: [cells[k] if k < len(cells) else "" for _, cells in rows] for role, k in self.places.items()}
        return Chunk([row.line for row in rows], columns)

    def require_filled(self, chunk: Chunk, *roles: str) -> None:
        for role in roles:
            if "" in (cells := chunk.columns.get(role, [])):
                what = role if role in ("path", "value", "id") else f"{role} id"
                raise self.error(chunk.lines[cells.index("")], f"the {what} is empty. Fill it in, or remove the line.")

    def _split(self, text: str, start: int) -> Iterator[Row]:
        return split_lines(text, start, self.reading.separator, self.kind.ends_in_text)

    def _numbered_blocks(self) -> Iterator[tuple[int, str]]:
        start = 1
        for text in self._blocks:
            if start == 1 and (header := self.reading.header):
                records = _records(text, 1, self.reading.separator)  # the header itself may hold line breaks
                start = next((number for number, _ in records if number > header.line), header.line + 1)
                text = text.split("\n", start - 1)[-1]
            yield start, text
            start += text.count("\n")

    def _choose(self) -> Reading:
        samples = {s: list(split_lines(self._sample, 1, s, self.kind.ends_in_text)) for s in SEPARATORS}
        if not all(samples.values()):
            raise SpkrecError(f"{self.path} is empty. Check the step that was to write it.")
        rated = []
        for separator, rows in samples.items():
            if separator != " " and separator not in self._sample:
                continue
            for found in self._readings(separator, rows):
                reading = replace(found, plural_role=self.kind.plural_role)
                rated.append((reading.merit(rows), reading))
        merit, best = max(rated, key=lambda pair: pair[0], default=((False, 0.0, 0), None))
        if not best or merit[1] < 0.5:
            (line, cells), roles = samples[" "][0], self.kind.layouts[0].split()
            is_misfit = len(cells) == len(roles) and roles[-1] in ("label", "score")
            raise self._refusal(
                line, f"{cells[-1][:80]!r} is not a {roles[-1]}" if is_misfit else "its layout is not known"
            )
        rows = [row for row in samples[best.separator] if not best.header or row.line > best.header.line]
        rivals = [other for rating, other in rated if rating == merit and other.separator == best.separator]
        if any(rival.places != best.places for rival in rivals):
            raise self._refusal(rows[0].line, "its columns could be read in more than one way")
        if not best.is_given:
            self._require_plausible(best, rows)
        return best

    def _require_plausible(self, reading: Reading, rows: Sequence[Row]) -> None:
        checked = {role: k for role, k in reading.places.items() if role in ("label", "score")}
        if checked and not any(CELL_CHECKS[role]("".join(rows[0].cells[k : k + 1])) for role, k in checked.items()):
            role, place = checked.popitem()
            raise self._refusal(rows[0].line, f"{''.join(rows[0].cells[place : place + 1])[:80]!r} is not a {role}")
        scores = {"".join(row.cells[checked["score"] :][:1]) for row in rows} if "score" in checked else None
        if scores == {"0", "1"} and (len(rows) > 4 or reading.width > 3):
            raise self._refusal(rows[0].line, "its scores would be only 0 and 1, which look like labels")

    def _refusal(self, line: int, cause: str) -> SpkrecError:
        shown = self._sample.split("\n")[line - 1].strip()[:200]
        if self._extra:
            cause = f"there is no header with {' and '.join(self._extra.values())}, or {cause}"
        usual = self.kind.layouts[0].removesuffix(" ...")
        return self.error(
            line,
            f"cannot read {shown!r}: {cause}. Expected '{usual}'. Check the order of the arguments, or say what each "
            f"column is, as in `columns` {usual.replace(' ', ',')} (- skips a column).{self.kind.advice}",
        )

    def _readings(self, separator: str, rows: Sequence[Row]) -> Iterator[Reading]:
        header, named = self._find_header(rows)
        top = header or rows[0]
        names = list(map(_plain, top.cells))

        def located(roles: Mapping[str, int | str]) -> dict[str, int] | None:
            if any(isinstance(name, str) and _plain(name) not in names for name in roles.values()):
                return None
            return {role: k if isinstance(k, int) else names.index(_plain(k)) for role, k in roles.items()}

        if (extra := located(self._extra)) is None:
            return
        for roles in map(parse_columns, given_columns.get()):
            by_name = any(isinstance(name, str) for name in roles.values())
            places = (named if by_name else {}) | (located(roles) or {}) | extra
            if located(roles) and roles.keys() <= set(self.kind.roles) and self._is_enough(places):
                width = max(places.values()) + 1
                has_header = header or by_name or extra or not Reading(separator, places, width, True).fits(top.cells)
                has_header = has_header and not any(map(is_number, top.cells))
                yield Reading(separator, places, width, True, top if has_header else None, is_given=True)
        if extra:
            header, named = top, ({"id": 0} if "id" in self.kind.roles else named) | extra
        if header and self._is_enough(named):
            is_open = self.kind.layouts[0].endswith("...")
            yield Reading(separator, named, len(header.cells), is_open, header)
        for layout in () if extra else self.kind.layouts:
            words = layout.removesuffix(" ...").split()
            places = {role: place for place, role in enumerate(words) if role != "-"}
            if not header or (named.items() < places.items() and len(words) <= len(header.cells)):
                yield Reading(separator, places, len(words), layout.endswith("..."), header)

    def _is_enough(self, places: Mapping[str, int]) -> bool:
        return any(set(roles.split()) <= places.keys() for roles in self.kind.needs)

    def _find_header(self, rows: Sequence[Row]) -> tuple[Row | None, dict[str, int]]:
        """A header names two roles, or the label or score, and holds no value. Shorter rows above it are titles."""
        for index, row in enumerate(rows[:TITLE_LINES]):
            named = named_columns(row.cells, self.kind.roles)
            words = {cell.lower() for cell in row.cells}
            has_values = any(map(is_number, row.cells)) or words & LABELS.keys() - {"target"}
            names_enough = len(named) > 1 or (named.keys() & {"label", "score"} and "target" not in words)
            if names_enough and not has_values and all(len(above.cells) != len(row.cells) for above in rows[:index]):
                return row, named
        return None, {}


def numbers(path: Path, cells: Sequence[str], lines: Sequence[int]) -> Array:
    """Cells as float64. A decimal comma is read as one, unless every one could be a thousands separator."""
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        ambiguous = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in cells if "," in cell)
    for cell, line in zip(cells, lines, strict=True):
        if ambiguous and "," in cell:
            raise SpkrecError(
                f"{path}, line {line}: the comma in {cell!r} could mark decimals or thousands. Use a point."
            )
        if not is_number(cell):
            raise SpkrecError(f"{path}, line {line}: {cell[:80]!r} is not a number. Write it like -1.25.")
    return np.array([float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for cell in cells])
