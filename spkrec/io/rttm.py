"""NIST's files for diarization: RTTM says who spoke when, and UEM which parts of a recording to score."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from unicodedata import normalize

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import as_id
from spkrec.diarization.turns import Turn
from spkrec.errors import SpkrecError
from spkrec.io.text import text_blocks
from spkrec.store import files

NOT_GIVEN = "<NA>"
RTTM_LINE = f"SPEAKER recording 1 start duration {NOT_GIVEN} {NOT_GIVEN} speaker {NOT_GIVEN} {NOT_GIVEN}"
# The other kinds of line that NIST defines. They say nothing about turns.
OTHER_TYPES = re.compile("SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P")
MOST_SECONDS = 10**7  # over a hundred days. A later time is in another unit.


def read_rttm(path: Path) -> dict[str, list[Turn]]:
    """The turns of each recording. `path` is a file, or a folder of .rttm files."""
    turns = defaultdict(list)
    for place, fields in _rows(path, ".rttm"):
        match fields:
            case [kind, *_] if OTHER_TYPES.fullmatch(kind.upper()):
                pass
            case [kind, recording, _channel, start, duration, word, subtype, *rest] if (
                kind.upper() == "SPEAKER" and rest and not _is_number(subtype) and not _is_number(word)
            ):
                first = _seconds(start, place)
                last = first + _seconds(duration, place)
                if last > first:
                    turns[recording].append(Turn(first, last, _speaker(rest, place)))
            case _:
                raise SpkrecError(
                    f"{place}: this is not a line of RTTM. Write '{RTTM_LINE}', with no space in the recording's name."
                )
    return dict(turns)


def read_uem(path: Path) -> dict[str, Array]:
    """The parts of each recording, (parts, 2). `path` is a file, or a folder of .uem files."""
    parts = defaultdict(list)
    for place, fields in _rows(path, ".uem"):
        if len(fields) != 4:
            raise SpkrecError(f"{place}: found {len(fields)} fields. Write 'recording channel start end'.")
        recording, _channel, *times = fields
        start, end = (_seconds(time, place) for time in times)
        if end < start:
            raise SpkrecError(f"{place}: the part ends before it starts. Give its end, and not its duration.")
        parts[recording].append((start, end))
    return {recording: np.array(own) for recording, own in parts.items()}


def write_rttm(path: Path, turns: Mapping[str, Iterable[Turn]], force: bool = False) -> None:
    """A reference looks just like a result, so a hidden note beside the file marks it as ours."""
    lines = (_line(recording, turn) for recording, own in turns.items() for turn in own)
    files.write_lines(path, lines, _is_ours, force=force)
    files.write_note(path, "rttm", "ours")


def require_replaceable(path: Path, force: bool) -> None:
    if files.is_protected(path, _is_ours, force):
        raise files.overwriting(path)


def _is_ours(path: Path) -> bool:
    return bool(files.read_note(path, "rttm"))


def _line(recording: str, turn: Turn) -> str:
    times = f"{turn.start:.3f} {turn.end - turn.start:.3f}"
    return f"SPEAKER {recording} 1 {times} {NOT_GIVEN} {NOT_GIVEN} {as_id(turn.speaker)} {NOT_GIVEN} {NOT_GIVEN}"


def _rows(path: Path, suffix: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's place, for messages, and its fields. Comments and empty lines are left out."""
    paths = sorted(path.glob(f"[!.]*{suffix}")) if path.is_dir() else [path]
    if not paths:
        raise SpkrecError(f"{path} holds no {suffix} file. Check the order of the arguments.")
    for file in paths:
        lines = (line for block in text_blocks(file) for line in block.removesuffix("\n").split("\n"))
        for number, line in enumerate(lines, 1):
            fields = normalize("NFC", line).split()
            if fields and not fields[0].startswith((";", "#")):
                yield f"{file}, line {number}", fields


def _speaker(fields: list[str], place: str) -> str:
    """A name may hold spaces. The last two fields of a whole line are a confidence and a time."""
    if len(fields) > 2 and all(field.upper() == NOT_GIVEN or _is_number(field) for field in fields[-2:]):
        fields = fields[:-2]
    elif len(fields) == 2 and (fields[-1].upper() == NOT_GIVEN or _is_number(fields[-1])):
        fields = fields[:-1]
    name = " ".join(field for field in fields if field.upper() != NOT_GIVEN)
    if not name:
        raise SpkrecError(f"{place}: it names no speaker. Write '{RTTM_LINE}'.")
    return name


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))  # as a spreadsheet writes it in many countries
    except ValueError:
        return math.nan


def _is_number(text: str) -> bool:
    return math.isfinite(_number(text))


def _seconds(text: str, place: str) -> float:
    seconds = _number(text)
    if not 0 <= seconds < MOST_SECONDS:
        raise SpkrecError(f"{place}: {text[:40]!r} is not a time. Give seconds, from 0, such as 12.5.")
    return seconds
