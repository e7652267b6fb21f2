"""NIST's files for diarization: RTTM says who spoke when, and UEM which parts of a recording to score."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import quote, unquote

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import as_id
from spkrec.diarization.turns import Voice
from spkrec.errors import SpkrecError
from spkrec.io.text import text_blocks
from spkrec.io.unread_formats import refuse_other_turns
from spkrec.store import files

NOT_GIVEN = "<NA>"
NAME_MARK = "name="
RTTM_LINE = f"SPEAKER recording 1 start duration {NOT_GIVEN} {NOT_GIVEN} speaker {NOT_GIVEN} {NOT_GIVEN}"
# The other kinds of line that NIST defines. They say nothing about turns.
OTHER_TYPES = "SPKR-INFO|SEGMENT|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
ENDS_IN_A_TYPE = re.compile(f"(SPEAKER|NOSCORE|{OTHER_TYPES})$", re.IGNORECASE)
FIELDS_BEFORE_NAME = 7  # and a line has at least so many after its type
MOST_SECONDS = 10**7  # over a hundred days. A later time is in another unit.
# These promise another form.
OTHER_SUFFIXES = (".srt", ".vtt", ".json", ".csv", ".tsv", ".textgrid", ".eaf", ".html", ".png", ".pdf", ".svg", ".wav")


class Part(NamedTuple):
    """A stretch of one channel of a recording."""

    channel: int  # from 0
    start: float
    end: float


class Rttm(NamedTuple):
    speakers: dict[str, list[Voice]]  # by recording
    unscored: dict[str, list[Part]]  # its NOSCORE lines, by recording
    names: dict[str, str]  # by label: the names that link-speakers has written


class _Line(NamedTuple):
    place: str  # for messages
    recording: str
    channel: int  # as the file counts
    start: float
    end: float
    speaker: str | None  # None for NOSCORE
    after_name: str = ""  # a number that stands where a confidence would
    spelling: str = ""


def read_rttm(path: Path) -> Rttm:
    """`path` is a file, or a folder of .rttm files."""
    lines = [line for place, fields in _rows(path, ".rttm") if (line := _parsed(fields, place))]
    _require_whole_names(lines)
    first_channel = _first_channel(line.channel for line in lines)
    times: dict[str, dict[tuple[str, int], list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    unscored = defaultdict(list)
    for line in lines:
        channel = line.channel - first_channel
        if line.speaker is None:
            unscored[line.recording].append(Part(channel, line.start, line.end))
        elif line.end > line.start:
            times[line.recording][line.speaker, channel].append((line.start, line.end))
    speakers = {
        recording: [Voice(label, np.array(sorted(turns)), channel) for (label, channel), turns in own.items()]
        for recording, own in times.items()
    }
    spellings = {line.speaker: line.spelling for line in lines if line.speaker and line.spelling.startswith(NAME_MARK)}
    names = {label: " ".join(unquote(text.removeprefix(NAME_MARK)).split()) for label, text in spellings.items()}
    return Rttm(speakers, dict(unscored), names)


def read_uem(path: Path) -> dict[str, list[Part]]:
    """The parts of each recording. `path` is a file, or a folder of .uem files."""
    lines = []
    for place, fields in _rows(path, ".uem"):
        if len(fields) != 4:
            raise SpkrecError(f"{place}: found {len(fields)} fields. Write 'recording channel start end'.")
        recording, channel, *times = fields
        start, end = (_seconds(time, place) for time in times)
        if end < start:
            raise SpkrecError(f"{place}: the part ends before it starts. Give its end, and not its duration.")
        lines.append(_Line(place, recording, _channel(channel, place), start, end, None))
    first_channel = _first_channel(line.channel for line in lines)
    parts = defaultdict(list)
    for line in lines:
        parts[line.recording].append(Part(line.channel - first_channel, line.start, line.end))
    return dict(parts)


def part_times(parts: Iterable[Part]) -> Array:
    """(parts, 2): start and end."""
    return np.array([(part.start, part.end) for part in parts]).reshape(-1, 2)


def rttm_labels(names: Iterable[str]) -> dict[str, str]:
    """One word for each name. Spaces become _, unless two names would then be one: those are written as in a URL."""
    plain = {name: as_id(name) for name in names}
    counts = Counter(plain.values())
    labels: dict[str, str] = {}
    for name, label in plain.items():
        is_shared = label != name and counts[label] > 1
        if is_shared or label.upper() == NOT_GIVEN or not label.isprintable():
            label = re.sub(r"[^\w]", lambda found: quote(found[0], safe=""), name)
            while label in counts:
                label += "_"
            counts[label] += 1
        labels[name] = label
    return labels


def write_rttm(
    path: Path,
    speakers: Mapping[str, Sequence[Voice]],
    names: Iterable[str] = (),
    force: bool = False,
    spelt: Container[str] = (),
) -> None:
    """`names` are all that other shards of the same result may hold, so that each gets one label in all of them.

    The labels in `spelt` are also written exactly, in the field for a spelling. That marks them as names.
    """
    labels = rttm_labels(sorted({*names, *(speaker.label for own in speakers.values() for speaker in own)}))
    fields = {
        name: f"{NAME_MARK + quote(name, safe='') if name in spelt else NOT_GIVEN} {NOT_GIVEN} {label}"
        for name, label in labels.items()
    }
    lines = (line for recording, own in speakers.items() for line in _lines(recording, own, fields))
    files.write_noted(path, lines, "rttm", force)


def require_replaceable(path: Path, force: bool) -> None:
    if path.suffix.lower() in OTHER_SUFFIXES:
        raise SpkrecError(f"{path} would hold RTTM, and not what its suffix says. Name it {path.stem}.rttm.")
    if files.is_protected(path, files.is_noted("rttm"), force):
        raise files.overwriting(path)


def _lines(recording: str, speakers: Sequence[Voice], fields: Mapping[str, str]) -> Iterator[str]:
    """`fields` has each speaker's three fields after the times."""
    turns = [
        (start, end, speaker.label, speaker.channel or 0)
        for speaker in speakers
        for start, end in speaker.times.tolist()
    ]
    for start, end, name, channel in sorted(turns):
        place = f"{recording} {channel + 1} {start:.3f} {end - start:.3f}"
        yield f"SPEAKER {place} {fields[name]} {NOT_GIVEN} {NOT_GIVEN}"


def _rows(path: Path, suffix: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's place, for messages, and its fields. Comments and empty lines are left out."""
    paths = sorted(path.glob(f"[!.]*{suffix}")) if path.is_dir() else [path]
    if not paths:
        raise SpkrecError(f"{path} holds no {suffix} file. Check the order of the arguments.")
    for file in paths:
        if suffix == ".rttm":
            refuse_other_turns(file)
        lines = (line for block in text_blocks(file) for line in block.removesuffix("\n").split("\n"))
        for number, line in enumerate(lines, 1):
            fields = normalize("NFC", line).split()
            if fields and not fields[0].startswith((";", "#")):
                yield f"{file}, line {number}", fields


def _parsed(fields: list[str], place: str) -> _Line | None:
    """None for a line that says nothing about turns."""
    if any(map(ENDS_IN_A_TYPE.search, fields[FIELDS_BEFORE_NAME:-FIELDS_BEFORE_NAME])):
        raise SpkrecError(
            f"{place}: a second line is glued to this one, as when files without a last line break are joined. "
            "Put each on a line of its own, or give the folder of those files."
        )
    match fields[0].upper(), fields[1:]:
        case kind, _ if re.fullmatch(OTHER_TYPES, kind):
            return None
        case "NOSCORE", [recording, channel, start, duration, *_]:
            speaker, after_name, word = None, "", ""
        case "SPEAKER", [recording, channel, start, duration, word, subtype, *rest] if (
            rest and not _is_number(subtype) and not _is_number(word)
        ):
            speaker, after_name = _speaker(rest, place)
        case _:
            raise SpkrecError(
                f"{place}: this is not a line of RTTM. Write '{RTTM_LINE}', with no space in the recording's name."
            )
    first = _seconds(start, place)
    last = first + _seconds(duration, place)
    return _Line(place, recording, _channel(channel, place), first, last, speaker, after_name, word)


def _speaker(fields: list[str], place: str) -> tuple[str, str]:
    """The name, which may hold spaces, and the field after it. A whole line ends in a confidence and a time."""
    # The first field that is not given is the confidence, if a time follows it, or else the time. Remarks come later.
    ends = (place for place in range(1, len(fields)) if fields[place - 1].upper() != fields[place].upper() == NOT_GIVEN)
    if end := next(ends, None):
        has_time = any(own.upper().startswith(NOT_GIVEN) or _is_number(own) for own in fields[end + 1 : end + 2])
        fields = fields[:end] + [NOT_GIVEN] * (1 + has_time)
    length = len(fields)
    while length > max(len(fields) - 2, 1) and (
        fields[length - 1].upper() == NOT_GIVEN or _is_number(fields[length - 1])
    ):
        length -= 1
    name = " ".join(field for field in fields[:length] if field.upper() != NOT_GIVEN)
    if not name:
        raise SpkrecError(f"{place}: it names no speaker. Write '{RTTM_LINE}'.")
    return name, "".join(fields[length : length + 1])


def _require_whole_names(lines: Sequence[_Line]) -> None:
    """In a short line, the 2 of "Speaker 2" stands where a confidence would. Fractions there show that it is one."""
    if any(_is_number(line.after_name) and not line.after_name.isdigit() for line in lines):
        return
    first_lines: dict[str | None, _Line] = {}
    for line in lines:
        first = first_lines.setdefault(line.speaker, line)
        if first.after_name != line.after_name and (first.after_name.isdigit() or line.after_name.isdigit()):
            one, other = (f"{own.speaker} {own.after_name}".removesuffix(NOT_GIVEN).strip() for own in (first, line))
            raise SpkrecError(
                f"{line.place}: '{one}' and '{other}' may be two names with a space, or one name with a confidence. "
                f"Write _ for the spaces in names, or {NOT_GIVEN} for the confidences."
            )


def _channel(text: str, place: str) -> int:
    """Calls have the sides A and B."""
    named = {"A": 1, "B": 2, NOT_GIVEN: 1}
    if text.upper() in named:
        return named[text.upper()]
    if not re.fullmatch(r"[0-9]{1,4}", text):
        raise SpkrecError(
            f"{place}: the channel is {text[:40]!r}. Give its number, from 1, and no space in the recording's name."
        )
    return int(text)


def _first_channel(channels: Iterable[int]) -> int:
    """NIST counts from 1, and some programs from 0."""
    return 0 if 0 in channels else 1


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
