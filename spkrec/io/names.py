"""The table in which a user names voices. The review page saves it, and a person can type it."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from spkrec.data.ids import as_id
from spkrec.errors import SpkrecError
from spkrec.io.text import text_blocks

COLUMNS = ("recording", "label", "name")
SEPARATORS = ("\t", ",", ";")
# The page puts an apostrophe before these, so that a spreadsheet does not take the cell for a formula.
GUARD = re.compile(r"^'(?=[-+=@'])")


class Correction(NamedTuple):
    place: str  # for messages
    recording: str
    label: str
    name: str


def read_names(path: Path) -> list[Correction]:
    """The header may be left out, if the columns are in the usual order. A line without a name says nothing."""
    corrections = []
    places, width = list(range(len(COLUMNS))), len(COLUMNS)
    for number, cells in _rows(path):
        place, words = f"{path}, line {number}", [cell.lower() for cell in cells]
        if set(COLUMNS) <= set(words):
            places, width = [words.index(column) for column in COLUMNS], len(cells)
            continue
        if any(cells[width:]):
            raise SpkrecError(f'{place}: it has more than {width} cells. Put a name that holds a comma in "quotes".')
        recording, label, name = ("".join(cells[column : column + 1]) for column in places)
        if not (recording and label):
            raise SpkrecError(f"{place}: expected a recording, a label and a name, as in 'episode1,person2,Anna Lee'.")
        if name:
            corrections.append(Correction(place, as_id(recording), label, name))
    return corrections


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells. The first line shows the separator, which may be spaces too."""
    lines = normalize("NFC", "".join(text_blocks(path))).split("\n")
    if not "".join(lines).strip():
        raise SpkrecError(f"{path} is empty. Save the names again.")
    headers = (place for place, line in enumerate(lines) if set(COLUMNS) <= set(re.findall(r"\w+", line.lower())))
    first = next(headers, 0)  # a title may stand above it
    separator = None
    for number, line in enumerate(lines[first:], first + 1):
        if not line.strip("".join(SEPARATORS) + ' "') or line.lstrip().startswith(("# ", "```")):
            continue
        separator = separator or next((own for own in SEPARATORS if len(_cells(line, own)) >= len(COLUMNS)), " ")
        yield number, [GUARD.sub("", " ".join(cell.split())) for cell in _cells(line, separator)]


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip().strip('"') for cell in line.split(None, len(COLUMNS) - 1)]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
