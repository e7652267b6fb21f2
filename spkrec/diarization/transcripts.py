"""Giving speakers to the segments and words of a transcript."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.turns import Voice

FURTHEST_SECONDS = 2  # words further from every turn get no speaker
TIE_SECONDS = 0.01  # where two people speak all through a word, it stays with the one who was speaking


class Word(NamedTuple):
    start: float
    end: float
    text: str


class Segment(NamedTuple):
    start: float
    end: float
    text: str
    words: tuple[Word, ...] = ()  # those of the text that have times
    speaker: str | None = None


def with_speakers(segments: Sequence[Segment], voices: Sequence[Voice]) -> list[Segment]:
    """A segment with times for its words is split where the speaker changes."""
    return [part for segment in segments for part in _parts(segment, voices)]


def _parts(segment: Segment, voices: Sequence[Voice]) -> Iterator[Segment]:
    """The text itself is cut, and never joined from the words. So no letter is lost, even if a word has no time."""
    words, places = _found_words(segment)
    stretches = [(segment.start, segment.end), *((word.start, word.end) for word in words)]
    speaker, *speakers = _speakers(np.array(stretches), voices)
    if not words:
        yield segment._replace(speaker=speaker)
        return
    changes = [number for number in range(1, len(words)) if speakers[number] != speakers[number - 1]]
    for first, stop in pairwise([0, *changes, len(words)]):
        is_first, is_last = first == 0, stop == len(words)
        text = segment.text[0 if is_first else places[first] : None if is_last else places[stop]]
        start = segment.start if is_first else words[first].start
        end = segment.end if is_last else words[stop - 1].end
        yield Segment(start, max(start, end), text.strip(), tuple(words[first:stop]), speakers[first])


def _found_words(segment: Segment) -> tuple[list[Word], list[int]]:
    """The words that are in the text, and where each starts."""
    words, places, position = [], [], 0
    for word in segment.words:
        place = segment.text.find(word.text, position)
        if word.text and place >= 0:
            # A sign before a word, such as a quotation mark, belongs to it.
            words.append(word)
            places.append(max(segment.text.rfind(" ", position, place) + 1, position) if place > position else place)
            position = place + len(word.text)
    return words, places


def _speakers(stretches: Array, voices: Sequence[Voice]) -> list[str | None]:
    """For each stretch in turn, who speaks most in it, or nearest to it. If nobody is near, the one before goes on."""
    closeness = np.column_stack([_closeness(stretches, voice.times) for voice in voices])
    speakers: list[str | None] = []
    current = None
    for row in closeness:
        if row.max() > -FURTHEST_SECONDS and (current is None or row[current] < row.max() - TIE_SECONDS):
            current = row.argmax()
        speakers.append(None if current is None else voices[current].label)
    return speakers


def _closeness(stretches: Array, times: Array) -> Array:
    """(N,): the seconds that each stretch shares with these turns, or minus its distance from the nearest."""
    starts, ends = times.T
    shared = np.minimum(stretches[:, 1:], ends) - np.maximum(stretches[:, :1], starts)
    return np.where(shared.max(axis=1) > 0, shared.clip(0).sum(axis=1), shared.max(axis=1))
