"""An RTTM and the recordings that it describes."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory
from spkrec.data.labels import numbered
from spkrec.decisions.embeddings import Embedding
from spkrec.diarization.pipeline import ENOUGH_SECONDS
from spkrec.diarization.turns import Voice, first_seconds, joined, total_seconds
from spkrec.errors import SpkrecError, first_few
from spkrec.extraction.placing import on_their_sides
from spkrec.extraction.sources import Source, each_source
from spkrec.frontend.streams import SampleRate
from spkrec.frontend.tape import Tape, recorded_sides
from spkrec.io.recordings import read_conversations
from spkrec.io.rttm import Rttm, read_rttm
from spkrec.logs import progress
from spkrec.speakers.linking import Linker
from spkrec.system.system import System

log = logging.getLogger(__name__)

PERSON = re.compile(r"person([0-9]{1,9})")  # the label of somebody without a name, after link-speakers
UNLINKED = re.compile(r"speaker[0-9]+|SPEAKER_[0-9]+")  # the labels of diarize, and of pyannote

Result = TypeVar("Result")


class Appearance(NamedTuple):
    """One label of one recording."""

    recording: str
    label: str
    times: Array  # (turns, 2)
    embedding: Embedding | None  # None if it has too little speech of its own

    @property
    def seconds(self) -> float:
        return total_seconds(self.times)


class Alone(NamedTuple):
    """Where a voice can be heard by itself."""

    tape: Tape
    times: Array

    @property
    def seconds(self) -> float:
        return total_seconds(self.times)


@dataclass(frozen=True)
class Collection:
    path: Path  # of the RTTM
    rttm: Rttm
    audio: DataDirectory  # the recordings that have turns

    @classmethod
    def read(cls, path: Path, audio: Path) -> "Collection":
        rttm = read_rttm(path)
        if not rttm.speakers:
            raise SpkrecError(f"{path} has no turns. Give the RTTM that 'spkrec diarize' wrote.")
        data = DataDirectory(audio, [conversation.recording for conversation in read_conversations(audio).values()])
        if unknown := sorted(rttm.speakers.keys() - set(data.ids)):
            raise SpkrecError(
                f"{path} has the recordings {first_few(unknown)}, but those of {audio} are {first_few(data.ids)}. "
                "Give all the audio that was diarized."
            )
        if silent := [name for name in data.ids if name not in rttm.speakers]:
            log.warning("%s has no turns for %s", path, first_few(silent))
        speakers = {name: _one_side_each(voices, rttm.names) for name, voices in rttm.speakers.items()}
        return cls(path, rttm._replace(speakers=speakers), data.subset(speakers.keys()))

    def warn_if_not_linked(self) -> None:
        counts = Counter(voice.label for voices in self.rttm.speakers.values() for voice in voices)
        if labels := [label for label, count in counts.items() if count > 1 and UNLINKED.fullmatch(label)]:
            log.warning(
                "%s is taken for one person in all the recordings of %s. If it is not, run link-speakers first.",
                *(labels[0], self.path),
            )

    def each_recording(
        self, work: Callable[[str, dict[str, Alone]], Result], system: System | None = None
    ) -> Iterator[Result]:
        """`work` gets a recording's name, and its voices by label. They have the system's sample rate, or their own."""
        rate = system.require_extractor().rate if system else None

        def of_source(source: Source) -> Result:
            own_rate = rate or SampleRate(source.rate)
            with recorded_sides(source.streams(own_rate), own_rate.hertz) as tapes:
                placed = on_their_sides(self.rttm.speakers[source.name], tapes)
                # If a person is on two sides, the one with more speech comes last, and counts.
                placed.sort(key=lambda voice: voice.seconds)
                return work(source.name, {voice.label: Alone(tapes[voice.channel], voice.times) for voice in placed})

        recordings = self.audio.utterances
        results = progress(each_source(recordings, of_source), len(recordings), "recordings")
        return (result for result in results if result is not None)

    def appearances(self, system: System, for_decisions: bool = False) -> list[Appearance]:
        """In the order of the recordings, and within one in the order in which they first speak.

        A decision needs more than a voice's vector, and that takes longer.
        """
        extractor = system.require_extractor()

        def embedding(own: Alone) -> Embedding | None:
            stream = own.tape.stream(first_seconds(own.times, ENOUGH_SECONDS))
            outcome = extractor.of_query(stream).embedding if for_decisions else next(extractor.embed([stream]))
            return None if isinstance(outcome, str) or not outcome.seconds >= system.domain.min_seconds else outcome

        def of_recording(name: str, alone: dict[str, Alone]) -> list[Appearance]:
            found = []
            for label, own in alone.items():
                times = np.concatenate([voice.times for voice in self.rttm.speakers[name] if voice.label == label])
                found.append(Appearance(name, label, joined(times), embedding(own)))
            return sorted(found, key=lambda appearance: appearance.times.min())

        return [appearance for own in self.each_recording(of_recording, system) for appearance in own]


def linker_of(appearances: list[Appearance], system: System) -> Linker:
    """They must all have an embedding."""
    embeddings = [own.embedding for own in appearances if own.embedding]
    vectors, seconds = np.array([own.vector for own in embeddings]), np.array([own.seconds for own in embeddings])
    return Linker(system.voice_model.points(vectors, seconds), numbered(own.recording for own in appearances))


def _one_side_each(voices: list[Voice], names: Container[str]) -> list[Voice]:
    """Some programs count the speakers of each channel from the start. Those are different people."""
    counts = Counter(voice.label for voice in voices)

    def label(voice: Voice) -> str:
        is_one_person = counts[voice.label] == 1 or voice.label in names or PERSON.fullmatch(voice.label)
        return voice.label if is_one_person else f"{voice.label}-{voice.channel or 0}"

    return [voice._replace(label=label(voice)) for voice in voices]
