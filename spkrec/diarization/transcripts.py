"""Giving speakers to the segments and words of a transcript."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.turns import Voice

FURTHEST_SECONDS = 2  # words further from every turn get no speaker
TIE_SECONDS = 0.01  # where two people speak all through a word, it stays with the one who was speaking
# Of the text between two words that have times, this much stays with the first: up to the end of a sentence, or else
# up to the last space, or else up to a sign that opens something.
STAYS_BEHIND = re.compile(r".*[.?!]\s+|.*\s|[^“‘«「『（(¿¡]*", re.DOTALL)  # noqa: RUF001


class Word(NamedTuple):
    text: str
    times: tuple[float, float] | None  # its start and end. whisperX gives none for numbers and signs.


class Segment(NamedTuple):
    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()
    speaker: str | None = None


class _Timed(NamedTuple):
    """A word that has times."""

    start: float
    end: float
    cut: int  # where the segment's text is cut, if this word starts a turn


def with_speakers(segments: Sequence[Segment], voices: Sequence[Voice]) -> list[Segment]:
    """A segment with times for its words is split where the speaker changes."""
    return [part for segment in segments for part in _parts(segment, voices)]


def _parts(segment: Segment, voices: Sequence[Voice]) -> Iterator[Segment]:
    """The text itself is cut, and never joined from the words. So no letter is lost, even if a word has no time."""
    words = _words_by_place(segment)
    timed = list(_timed(words, segment.text))
    stretches = [(segment.start, segment.end), *((word.start, word.end) for word in timed)]
    speaker, *speakers = _speakers(np.array(stretches), voices)
    if not timed:
        yield segment._replace(speaker=speaker)
        return
    changes = [number for number in range(1, len(timed)) if speakers[number] != speakers[number - 1]]
    for first, stop in pairwise([0, *changes, len(timed)]):
        is_first, is_last = first == 0, stop == len(timed)
        places = range(0 if is_first else timed[first].cut, len(segment.text) if is_last else timed[stop].cut)
        text = segment.text[places.start : places.stop].strip()
        own_words = tuple(word for place, word in words.items() if place in places)
        start = segment.start if is_first else timed[first].start
        end = segment.end if is_last else timed[stop - 1].end
        yield Segment(start, max(start, end), text, own_words, speakers[first])


def _words_by_place(segment: Segment) -> dict[int, Word]:
    """The words that are in the text, by where each starts."""
    words, position = {}, 0
    for word in segment.words:
        place = segment.text.find(word.text, position)
        if word.text and place >= 0:
            words[place] = word
            position = place + len(word.text)
    return words


def _timed(words: dict[int, Word], text: str) -> Iterator[_Timed]:
    position = 0
    for place, word in words.items():
        if word.times:
            behind = STAYS_BEHIND.match(text, position, place)
            yield _Timed(*word.times, cut=behind.end() if behind else position)
            position = place + len(word.text)


def _speakers(stretches: Array, voices: Sequence[Voice]) -> list[str | None]:
    """For each stretch in turn, who speaks most in it, or nearest to it. None if nobody is near."""
    closeness = np.column_stack([_closeness(stretches, voice.times) for voice in voices])
    speakers: list[str | None] = []
    current = None
    for row in closeness:
        if row.max() <= -FURTHEST_SECONDS:
            current = None
        elif current is None or row[current] < row.max() - TIE_SECONDS:
            current = row.argmax()
        speakers.append(None if current is None else voices[current].label)
    return speakers


def _closeness(stretches: Array, times: Array) -> Array:
    """(N,): the seconds that each stretch shares with these turns, or minus its distance from the nearest."""
    starts, ends = times.T
    shared = np.minimum(stretches[:, 1:], ends) - np.maximum(stretches[:, :1], starts)
    return np.where(shared.max(axis=1) > 0, shared.clip(0).sum(axis=1), shared.max(axis=1))
