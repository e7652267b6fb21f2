"""From audio to a query, with a vector for each person who speaks in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkrec.diarization.pipeline import Diarizer, with_vectors
from spkrec.diarization.turns import Voice, joined
from spkrec.extraction.interface import Extractor
from spkrec.extraction.neural import NeuralExtractor
from spkrec.extraction.queries import SECOND_VOICE_SECONDS, Query
from spkrec.extraction.sources import Source
from spkrec.frontend.tape import Tape, recorded
from spkrec.speakers.merging import IN_ONE_RECORDING, Clusters, merged
from spkrec.speakers.voice_model import VoiceModel


@dataclass(frozen=True)
class Hearing:
    extractor: Extractor
    model: VoiceModel
    min_seconds: float  # of speech, for a decision

    def query(self, source: Source) -> Query:
        voices: list[Voice] = []
        reason = None
        for channel, stream in source.streams(self.extractor.rate).items():
            with recorded([stream], self.extractor.rate.hertz) as tape:
                found = self._voices(tape)
            if isinstance(found, str):
                reason = found
            else:
                voices += [voice._replace(channel=channel) for voice in found]
        if len(source.sides) > 1:  # one person may be heard in several channels
            voices = self._distinct(voices)
        return Query.of_voices(source.name, voices, self.extractor.lineage, reason)

    def _voices(self, tape: Tape) -> list[Voice] | str:
        """Those of one channel, or the reason why it has none."""
        whole, speech = self.extractor.of_query(tape.stream())
        if isinstance(whole, str):
            return whole
        if whole.seconds < self.min_seconds:
            return too_little_speech(whole.seconds, self.min_seconds)
        only_voice = [Voice("", joined(speech), embedding=whole)]
        # An i-vector says too little about a second or two of speech.
        if whole.seconds < 2 * SECOND_VOICE_SECONDS or not isinstance(self.extractor, NeuralExtractor):
            return only_voice

        diarizer = Diarizer(self.extractor.network, self.model, segmenter=None)
        parts = [part for part in diarizer.voices(tape, speech) if part.seconds >= SECOND_VOICE_SECONDS]
        if len(parts) > 1:  # their whole vectors say more than their windows did
            parts = self._distinct(with_vectors(parts, tape, self.extractor.of_turns))
        return parts if len(parts) > 1 else only_voice

    def _distinct(self, parts: Sequence[Voice]) -> list[Voice]:
        """One voice for each person among these parts. The part with the most speech stands for all."""
        embeddings = [part.embedding for part in parts if part.embedding]
        parts = [part for part in parts if part.embedding]
        if len(parts) < 2:
            return parts
        vectors, seconds = np.array([own.vector for own in embeddings]), np.array([own.seconds for own in embeddings])
        people = merged(Clusters.of(self.model.points(vectors, seconds), seconds), IN_ONE_RECORDING)
        voices = []
        for person in dict.fromkeys(people):
            rows = np.flatnonzero(people == person)
            own = [parts[row] for row in rows]
            longest = own[seconds[rows].argmax()]
            times = np.concatenate([part.times for part in own if part.channel == longest.channel])
            voices.append(longest._replace(times=joined(times)))
        return voices


def too_little_speech(seconds: float, needed: float) -> str:
    return f"too little speech ({seconds:.2f} s, and {needed:.2f} s are needed)"
