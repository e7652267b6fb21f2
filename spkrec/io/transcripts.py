"""Transcripts that other programs made, and the forms in which we write them with speakers."""

import html
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.webvtt import WebVTTFormat

from spkrec.diarization.transcripts import Segment, Word
from spkrec.errors import SpkrecError
from spkrec.io.subtitles import read_subtitles
from spkrec.io.text import text_blocks

JSON_START = re.compile(r"\s*(?:\{|\[\s*[{\]])")


def read_transcript(path: Path) -> list[Segment]:
    """SRT, WebVTT, or the JSON of Whisper or whisperX. Its content shows which."""
    text = "".join(text_blocks(path))
    segments = _from_json(text, path) if JSON_START.match(text) else read_subtitles(text, path)
    return [segment for segment in map(_tidy_segment, segments) if segment.text]


def _from_json(text: str, path: Path) -> list[Segment]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SpkrecError(f"{path} is not whole JSON ({error}). Make the transcript again.") from None
    entries = content.get("segments") if isinstance(content, dict) else content
    if not isinstance(entries, list):
        raise SpkrecError(f'{path} has no list of "segments". Give the JSON of Whisper or whisperX, SRT or WebVTT.')
    # Whisper's web service lists all the words beside the segments.
    all_words = _words(content.get("words") if isinstance(content, dict) else None)
    segments = []
    for number, entry in enumerate(entries, 1):
        if not (_has_times(entry) and isinstance(entry.get("text"), str)):
            raise SpkrecError(f'{path}, segment {number}: it needs a "text", and a "start" and an "end" in seconds.')
        start, end = entry["start"], entry["end"]
        within = (word for word in all_words if word.times and start <= min(word.times) < end)
        segments.append(Segment(start, end, entry["text"], _words(entry.get("words")) or tuple(within)))
    return segments


def _words(entries: Any) -> tuple[Word, ...]:
    return tuple(
        Word(str(own.get("word", own.get("text", ""))), (own["start"], own["end"]) if _has_times(own) else None)
        for own in (entries if isinstance(entries, list) else ())
        if isinstance(own, dict)
    )


def _has_times(entry: Any) -> bool:
    times = (entry.get("start"), entry.get("end")) if isinstance(entry, dict) else (None,)
    return all(isinstance(time, int | float) and math.isfinite(time) for time in times)


def _tidy_segment(segment: Segment) -> Segment:
    words = tuple(word._replace(text=_tidy(word.text)) for word in segment.words)
    return segment._replace(text=_tidy(segment.text), words=words)


def _tidy(text: str) -> str:
    """An empty line would end a cue. JSON can hold half of a letter, which no file can."""
    lines = (line.strip() for line in text.encode(errors="replace").decode().splitlines())
    return "\n".join(filter(None, lines))


def _said(segment: Segment) -> str:
    return f"{segment.speaker}: {segment.text}" if segment.speaker else segment.text


def _times(segment: Segment, form: type[SubripFormat]) -> str:
    return " --> ".join(form.ms_to_timestamp(round(1000 * time)) for time in (segment.start, segment.end))


def _as_srt(segments: Sequence[Segment]) -> Iterator[str]:
    for number, segment in enumerate(segments, 1):
        yield from (str(number), _times(segment, SubripFormat), _said(segment), "")


def _as_vtt(segments: Sequence[Segment]) -> Iterator[str]:
    yield from ("WEBVTT", "")
    for segment in segments:
        voice = f"<v {html.escape(segment.speaker, quote=False)}>" if segment.speaker else ""
        yield from (_times(segment, WebVTTFormat), voice + html.escape(segment.text, quote=False), "")


def _as_json(segments: Sequence[Segment]) -> Iterator[str]:
    """As whisperX writes it."""
    records = []
    for start, end, text, words, speaker in segments:
        own_words = [
            {"word": word.text, **dict(zip(("start", "end"), word.times or (), strict=False)), "speaker": speaker}
            for word in words
        ]
        records.append({"start": start, "end": end, "speaker": speaker, "text": text, "words": own_words})
    yield json.dumps({"segments": records}, ensure_ascii=False, indent=1)


def _as_paragraphs(segments: Sequence[Segment]) -> Iterator[str]:
    for _, turn in groupby(segments, lambda segment: segment.speaker):
        first, *others = turn
        text = " ".join(segment.text for segment in (first, *others)).replace("\n", " ")
        yield from (_said(first._replace(text=text)), "")


# By suffix. Each gives the lines of its file.
FORMS: dict[str, Callable[[Sequence[Segment]], Iterator[str]]] = {
    ".srt": _as_srt,
    ".vtt": _as_vtt,
    ".json": _as_json,
    ".txt": _as_paragraphs,
}
