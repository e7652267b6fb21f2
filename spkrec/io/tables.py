"""The one reader of text lists, as Kaldi, a spreadsheet or a person writes them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.io.text import text_blocks

SAMPLE_LINES = 40
TITLE_LINES = 5  # how far down a header may stand
LABELS = dict.fromkeys(("target", "tgt", "tar", "same", "true", "yes", "1", "1.0"), True) | dict.fromkeys(
    ("nontarget", "non-target", "non_target", "non", "imp", "impostor", "different", "false", "no", "0", "0.0", "-1"),
    False,
)
# Header words, in lower case without punctuation and without a final "id", "ids" or "name".
COLUMN_NAMES = {
    "enroll": "enroll enrol enrollment enrolment model speaker spk reference enrollutt enrollfile",
    "test": "test segment probe utterance utt testutt testfile testsegment",
    "label": "label key target targettype type class truth answer istarget",
    "score": "score scores llr similarity",
    "side": "side",
    "utterance": "utterance utterances utt utts segment cut id key file filename",
    "speaker": "speaker spk model label person client",
    "recording": "recording reco rec utterance utt id key",
    "path": "path filepath wav wavpath audio audiopath file filename command",
    "start": "start begin starttime",
    "end": "end stop endtime",
    "channel": "channel",
    "item": "id utterance utt segment speaker spk model file",
    "condition": "condition gender sex group language value",
}


class Chunk(NamedTuple):
    lines: Sequence[int]  # the line number of each row
    columns: list[list[str]]


class Table:
    """A list whose columns play `roles`, by default in that order. Its first `width` columns are the usual ones.

    The separator is found from the first lines. A header is recognised by its words, and `named` then gives the
    column of each role that it names. With `rest`, the second column is the rest of the line, as in a wav.scp.
    """

    def __init__(self, path: Path, roles: Sequence[str], width: int, rest: bool = False) -> None:
        self.path, self.width, self.rest = path, width, rest
        self.named: dict[str, int] = {}
        self.header_width, self._skip = 0, 0
        blocks = text_blocks(path)
        first = next(blocks, "")
        self._blocks = chain([first], blocks)
        head = enumerate(first.split("\n", 25 * SAMPLE_LINES)[:-1], 1)
        sample = [(number, line) for number, line in head if line.strip(" \t,;") and not _is_comment(line)]
        self._separator = self._find_separator([line for _, line in sample[:SAMPLE_LINES]])
        self._find_header(sample[:SAMPLE_LINES], roles)

    def error(self, line: int, message: str) -> SpkrecError:
        return SpkrecError(f"{self.path}, line {line}: {message}")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of each row. Rows may differ in length."""
        found = False
        for start, text in self._numbered_blocks():
            for row in self._parse(start, text):
                found = True
                yield row
        self._require(found)

    def chunks(self) -> Iterator[Chunk]:
        """Many rows at a time, column by column. Every row must have the same length."""
        width, found = self.header_width, False
        for start, text in self._numbered_blocks():
            width = width or next((len(cells) for _, cells in self._parse(start, text[:100_000])), 0)
            if chunk := self._plain_chunk(start, text, width) or self._careful_chunk(start, text, width):
                width, found = len(chunk.columns), True
                yield chunk
        self._require(found)

    def numbers(self, cells: Sequence[str], lines: Sequence[int]) -> Array:
        """Cells as float64. A decimal comma is read as one unless it could be a thousands separator throughout."""
        try:
            return np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            with_comma = [cell for cell in cells if "," in cell]
        ambiguous = all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in with_comma)
        values = []
        for cell, line in zip(cells, lines, strict=True):
            if ambiguous and "," in cell:
                raise self.error(line, f"the comma in {cell!r} could mark decimals or thousands. Use a decimal point.")
            if not is_number(cell):
                raise self.error(line, f"{cell[:80]!r} is not a number. Write it like -1.25.")
            values.append(float(_plain_number(cell)))
        return np.array(values)

    def _require(self, found: bool) -> None:
        if not found:
            raise SpkrecError(f"{self.path} is empty. Check the step that was to write it.")

    def _numbered_blocks(self) -> Iterator[tuple[int, str]]:
        start = self._skip + 1
        for text in self._blocks:
            if start == self._skip + 1 and self._skip:
                text, self._skip = text.split("\n", self._skip)[-1], 0
            yield start, text
            start += text.count("\n")

    def _plain_chunk(self, start: int, text: str, width: int) -> Chunk | None:
        """Most lists are a clean grid, which one split reads ten times faster than a loop over lines."""
        if not width or self.rest or '"' in text or "#" in text:
            return None
        if self._separator in (",", ";"):
            text = text.replace(self._separator, " ")
        count = text.count("\n")
        cells = text.replace("\n", " \0 ").split()
        if not count or len(cells) != count * (width + 1) or cells[width :: width + 1].count("\0") != count:
            return None
        return Chunk(range(start, start + count), [cells[column :: width + 1] for column in range(width)])

    def _careful_chunk(self, start: int, text: str, width: int) -> Chunk | None:
        rows = list(self._parse(start, text))
        if not rows:
            return None
        width = width or len(rows[0][1])
        for line, cells in rows:
            if len(cells) != width:
                raise self.error(
                    line,
                    f"{len(cells)} fields in {' '.join(cells)[:200]!r}, but the list starts with {width}. "
                    "Mend or remove the odd line; ids cannot hold spaces.",
                )
        return Chunk([line for line, _ in rows], [[cells[k] for _, cells in rows] for k in range(width)])

    def _parse(self, start: int, text: str) -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(text.split("\n"), start):
            cells = self._cells(line)
            if len(cells) != self.header_width:  # only a header makes an empty cell mean something
                cells = [cell for cell in cells if cell]
            if any(cells):
                yield number, cells

    def _cells(self, line: str) -> list[str]:
        if _is_comment(line):
            return []
        if not self.rest:
            line = re.sub(r"\s#\s.*", "", line) if "#" in line else line
        if self._separator and self._separator in line and (self.named or not self.rest or self._separator != "\t"):
            cells = _separated(line, self._separator)
            if self._separator != "\t" or sum(map(bool, cells)) >= self.width:
                return cells
        if self.rest:
            return [_unquoted(cell.strip()) for cell in line.split(None, 1)]
        return [_unquoted(cell) for cell in re.findall(r'"[^"]*"(?!\S)|\S+', line)] if '"' in line else line.split()

    def _find_separator(self, lines: Sequence[str]) -> str | None:
        def fits(line: str, separator: str) -> bool:
            cells = [cell for cell in _separated(line, separator) if cell]
            if separator == "\t":
                return len(cells) >= self.width
            spaced = [len(cell.split()) > 1 for cell in cells]
            # A comma inside a whitespace-separated id or path leaves spaces in the cells before the last.
            return len(cells) > 1 and (
                not any(spaced)
                or (len(cells) >= self.width and (not any(spaced[: self.width - 1]) or len(line.split()) < self.width))
            )

        return next((s for s in (";", ",", "\t") if 2 * sum(fits(line, s) for line in lines) >= len(lines)), None)

    def _find_header(self, sample: Sequence[tuple[int, str]], roles: Sequence[str]) -> None:
        rows = [(number, self._cells(line)) for number, line in sample]
        usual = Counter(sum(map(bool, cells)) for _, cells in rows[1:]).most_common(1)
        for (number, cells), (_, line) in zip(rows[:TITLE_LINES], sample, strict=False):
            named = _named_columns(cells, roles)
            values = [
                cell for cell in cells if is_number(cell) or (cell.lower() in LABELS and cell.lower() != "target")
            ]
            if not values and (len(named) > 1 or ({"label", "score"} & set(named) and "target" not in cells)):
                self._skip = number
                if len(named) > 1 and not (self._separator is None and usual and usual[0][0] != len(cells)):
                    self.named, self.header_width = named, len(cells)
                return
            if usual and usual[0][0] == sum(map(bool, cells)) and (self._separator or "") in line:
                return  # data has begun


def _named_columns(cells: Sequence[str], roles: Sequence[str]) -> dict[str, int]:
    words = [re.sub(r"(?<=...)(ids?|name)$", "", re.sub(r"[\W_]", "", cell.lower())) for cell in cells]
    named: dict[str, int] = {}
    for role in roles:
        for name in COLUMN_NAMES[role].split():
            if name in words and words.index(name) not in named.values():
                named.setdefault(role, words.index(name))
    return named


def _is_comment(line: str) -> bool:
    return "#" in line and line.split(None, 1)[0].strip("#") == ""


def _separated(line: str, separator: str) -> list[str]:
    cells = line.split(separator)
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _unquoted(cell: str) -> str:
    return cell[1:-1] if cell.count('"') == 2 and cell[0] == cell[-1] == '"' else cell


def _plain_number(cell: str) -> str:
    return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def is_number(cell: str) -> bool:
    try:
        float(_plain_number(cell))
    except ValueError:
        return False
    return True
