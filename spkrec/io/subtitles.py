"""Reading SRT and WebVTT as a transcript.

pysubs2 reads the times. Its readers of whole files lose words: they drop a number at a cue's end, and start a new cue
at any line with two times, such as the times of its words.
"""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.webvtt import WebVTTFormat

from spkrec.diarization.transcripts import Segment, Word
from spkrec.errors import SpkrecError

TIME = r"(?:\d+:){1,2}\d+[.,]\d+"
TIME_LINE = re.compile(rf"\s*(?:\W?\d.*-->|{TIME}\W+{TIME})")  # the arrow may be mistyped
WORD_TIME = re.compile(r"<((?:\d+:)?\d\d:\d\d\.\d{3})>")  # when the words after it start
VOICE = re.compile(r" *<v(?:\.[\w.-]+)?[ \t][^<>]*> *")
# Any other tag, such as <inaudible> or <I think so>, is words.
FORMATTING = re.compile(
    r"""</?(?:[biusvc]|font|ruby|rt|lang)(?:\.[\w.-]+|\ +[\w-]+\ *=[^<>]*)?\ *>  # perhaps with classes or attributes
    | <lang\ [\w-]+>
    | \{\\[^{}]*\}  # a code of SubStation Alpha""",
    re.IGNORECASE | re.VERBOSE,
)
FLASH_SECONDS = 0.02  # nobody can read a cue that is as brief


class Form(NamedTuple):
    times: type[SubripFormat]
    example: str
    not_spoken: re.Pattern[str]  # in the lines between two lines of times
    unescape: Callable[[str], str]


END_OF_FILE = "\n\n0"  # it stands for the number of the cue after the last
# The next cue's number stands below an empty line, or right above its times.
SRT_NOT_SPOKEN = re.compile(r"\n[ \t]*\n[ \t\ufeff]*\d+\s*\Z|\n[ \t\ufeff]*\d+[ \t]*\Z")
SRT = Form(SubripFormat, "00:01:02,500 --> 00:01:04,000", SRT_NOT_SPOKEN, str)
VTT_NOT_SPOKEN = re.compile(
    r"""(?:\n|(?<=\S)\s*\n[ \t]+)\n  # after an empty line, or a line of spaces below some text:
        (?:(?:NOTE|STYLE|REGION)\b.*(?:\n.*\S.*)* | .*\Z)  # a block that is no cue, or the next cue's name
    | \n\ufeff?WEBVTT\b.*(?:\n.*\S.*)*  # the header of a file that was joined on
    | \n\d+\Z  # the next cue's number, without an empty line before it""",
    re.VERBOSE,
)
VTT = Form(WebVTTFormat, "00:01:02.500 --> 00:01:04.000", VTT_NOT_SPOKEN, html.unescape)


def read_subtitles(text: str, path: Path) -> list[Segment]:
    form = VTT if text.lstrip().startswith("WEBVTT") else SRT
    cues = list(_cues(text + END_OF_FILE, form, path))
    if not cues and form is SRT:
        raise SpkrecError(f"{path} has no times. Give SRT, WebVTT, or the JSON of Whisper or whisperX.")
    return [_with_words(cue, form) for cue in _without_repeats(cues)]


def _cues(text: str, form: Form, path: Path) -> Iterator[Segment]:
    """Their text still holds the times of its words."""
    lines = text.split("\n")
    time_lines = [place for place, line in enumerate(lines) if TIME_LINE.match(line)]
    for place, stop in pairwise([*time_lines, len(lines)]):
        start, end = _times(lines[place].strip(), form, f"{path}, line {place + 1}")
        spoken = form.not_spoken.sub("", "".join(f"\n{line}" for line in lines[place + 1 : stop]))
        plain = FORMATTING.sub("", VOICE.sub(" ", spoken))
        yield Segment(start, end, plain.strip())


def _times(line: str, form: Form, place: str) -> tuple[float, float]:
    """Only settings, such as align:start, may follow them."""
    match list(form.times.TIMESTAMP.finditer(line)):
        case [start, end] if start.start() == 0 and all(":" in word for word in line[end.end() :].split()):
            return _seconds(start, form), _seconds(end, form)
    raise SpkrecError(f"{place}: the times cannot be read. Write them on a line of their own, as in '{form.example}'.")


def _seconds(time: re.Match[str], form: Form) -> float:
    return form.times.timestamp_to_ms(time.groups()) / 1000


def _without_repeats(cues: Sequence[Segment]) -> Sequence[Segment]:
    """YouTube's captions roll: a cue starts with the last line of the one before. Some cues only flash that line."""

    def without_repeat(before: Segment, cue: Segment) -> Segment:
        first_line, _, rest = cue.text.partition("\n")
        last_line = WORD_TIME.sub("", before.text).rpartition("\n")[-1]
        return cue._replace(text=rest) if first_line.split() == last_line.split() else cue

    shortened = [*cues[:1], *(without_repeat(*pair) for pair in pairwise(cues))]
    do_roll = any(
        0 < cue.end - cue.start < FLASH_SECONDS and cue.text != short.text
        for cue, short in zip(cues, shortened, strict=True)
    )
    return shortened if do_roll else cues


def _with_words(cue: Segment, form: Form) -> Segment:
    parts = WORD_TIME.split(cue.text)  # a text, a time, a text and so on
    texts = [form.unescape(text) for text in parts[::2]]
    times = [_seconds(time, VTT) for time in VTT.times.TIMESTAMP.finditer(" ".join(parts[1::2]))]
    words = map(Word, texts, pairwise([cue.start, *times, cue.end])) if times else ()
    return cue._replace(text="".join(texts), words=tuple(words))
