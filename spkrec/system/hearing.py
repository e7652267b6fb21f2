"""Turning audio into a query, with a vector for each person who speaks in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from spkrec.decisions.embeddings import Embedding, Embeddings
from spkrec.decisions.judge import Evidence
from spkrec.errors import SpkrecError
from spkrec.extraction.interface import Extractor
from spkrec.extraction.queries import Query, Voice
from spkrec.extraction.sources import Source
from spkrec.extraction.tape import Tape, recorded
from spkrec.reporting.findings import times_text

if TYPE_CHECKING:
    from spkrec.extraction.voices import VoiceFinder

SECOND_VOICE_SECONDS = 2  # a few words. They hardly change the main speaker's vector.
SEARCHED_SECONDS = 5  # less speech in one channel is too little to tell two voices from one
# Two parts of one recording share a room or a line, so only a score that strangers almost never reach joins them.
SAME_VOICE_RATE = 1e-4

VoiceChoice = int | tuple[int, int] | None  # for both recordings of a comparison, or for each


@dataclass(frozen=True)
class Hearing:
    extractor: Extractor
    finder: "VoiceFinder | None"  # None if the extractor's vectors of short windows are too poor
    evidence: Callable[[Embeddings, Embeddings], Evidence]
    min_seconds: float

    def query(self, source: Source) -> Query:
        voices: list[Voice] = []
        too_short: list[Embedding] = []
        reason = None
        for channel, stream in source.streams(self.extractor.rate).items():
            with recorded([stream], self.extractor.rate.hertz) as tape:
                whole = self.extractor.of_query(tape.stream())
                if isinstance(whole, str):
                    reason = whole
                elif whole.seconds < self.min_seconds:
                    too_short.append(whole)
                else:
                    own = self._parts(tape, whole, channel)
                    voices += own if len(own) > 1 else [Voice(whole, np.array([[0, tape.seconds]]), channel)]
        if len(source.sides) > 1:  # one person may be heard in both channels
            voices = self._distinct(voices)
        if len(voices) > 1:
            return Query(source.name, None, voices=tuple(voices))
        embedding = next(iter([voice.embedding for voice in voices] + too_short), None)
        return Query(source.name, embedding, None if embedding else reason)

    def _parts(self, tape: Tape, whole: Embedding, channel: int | None) -> list[Voice]:
        """The voices of one channel. It has fewer than two entries if there is only one."""
        if self.finder is None or whole.seconds < SEARCHED_SECONDS:
            return []
        found = self.finder.without_overlap(tape)
        if len(found) < 2:
            return []
        voices = []
        for times in found:
            embedding = self.finder.embedding(tape, times)
            if not isinstance(embedding, str) and embedding.seconds >= SECOND_VOICE_SECONDS:
                voices.append(Voice(embedding, times, channel))
        return self._distinct(voices)

    def _distinct(self, voices: Sequence[Voice]) -> list[Voice]:
        """Of two that are one person, the one with more speech stands for both. The order is kept."""
        kept: dict[int, Voice] = {}
        for number in sorted(range(len(voices)), key=lambda number: -voices[number].embedding.seconds):
            voice = voices[number]
            same = next((other for other in kept if self._are_one(kept[other], voice)), None)
            if same is None:
                kept[number] = voice
            elif kept[same].channel == voice.channel:
                times = np.concatenate([kept[same].times, voice.times])
                kept[same] = kept[same]._replace(times=np.sort(times, axis=0))
        return [kept[number] for number in sorted(kept)]

    def _are_one(self, first: Voice, second: Voice) -> bool:
        evidence = self.evidence(first.embedding.as_set, second.embedding.as_set)
        return evidence.stranger_rate() <= SAME_VOICE_RATE or (not evidence.is_too_low and evidence.is_familiar)


def chosen_voice(query: Query, number: int | None) -> Query:
    """The query of one voice, counted from 1."""
    if number is None or query.reason or (number == 1 and not query.voices):
        return query
    if not query.voices:
        raise SpkrecError(
            f"there is no voice {number!r} in {query.name}: only one was found. Somebody who speaks for under "
            f"{SECOND_VOICE_SECONDS} s is not found, so cut their part out. In compare, `voice` 1,2 chooses for each "
            "recording."
        )
    if number not in range(1, len(query.voices) + 1):
        raise SpkrecError(f"there is no voice {number!r}. {several_voices(query)}")
    return Query(query.name, query.voices[number - 1].embedding)


def several_voices(query: Query) -> str:
    each = (f"voice {number} {times_text(own.times, own.channel)}" for number, own in enumerate(query.voices, 1))
    return f"{query.name} has several voices: {'; '.join(each)}. Choose one with --voice."
