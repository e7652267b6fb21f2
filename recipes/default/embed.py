"""Embed the training speakers, as they are and through many channels.

Usage: embed.py NETWORK BOOKS SENTENCES WORDS CHANNELS OUT

OUT is a NumPy file with a row for each utterance.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cells
import corpora
import librosa
import numpy as np
from cells import Person, Utterance
from channels import RATE, Channel
from corpora import Recording

from spkrec.arrays import Array, spans
from spkrec.data.lineage import SIGNATURE
from spkrec.decisions.embeddings import Embedding
from spkrec.errors import reported
from spkrec.extraction.loading import load_extractor
from spkrec.extraction.neural import NeuralExtractor
from spkrec.extraction.sources import opened
from spkrec.frontend.streams import SampleRate
from spkrec.logs import progress
from spkrec.neural.speech import Speech
from spkrec.resources import parallel_map
from spkrec.speakers.voice_model import WINDOW_SECONDS
from spkrec.store.files import replacing

RECORDINGS = 12  # of each speaker
LONGEST_SECONDS = 6  # of a recording
PLAIN_SHARE = 0.15  # so many rounds of cells have no channel, for each round that has one
BATCH = 32
LOWEST_PITCH, MIDDLE_PITCH, HIGHEST_PITCH = 60, 160, 400  # Hz. Most men speak below the middle, and most women above.
PITCH_FRAME, PITCH_SECONDS = 1024, 20


class Heard(NamedTuple):
    utterance: Utterance
    embedding: Embedding
    window: Array  # the vector of a short part of its speech, as diarization takes it


def read(recording: Recording) -> Array:
    with opened(recording.path, channel=0) as source:
        (stream,) = source.streams(SampleRate(RATE, allow_upsample=True)).values()
        return np.concatenate(list(stream))[: LONGEST_SECONDS * RATE]


class Studio:
    """It plays utterances through their channels, and embeds them."""

    def __init__(self, extractor: NeuralExtractor, recordings: Sequence[Recording], num_channels: int) -> None:
        self.extractor = extractor
        self.audio = dict(zip(recordings, parallel_map(read, recordings), strict=True))
        self.sounding = [samples for samples in self.audio.values() if samples.any()]
        self.channels = [Channel(), *(Channel.draw(np.random.default_rng(k + 1)) for k in range(num_channels))]

    def hear(self, utterances: Sequence[Utterance]) -> list[Heard]:
        def of_batch(batch: slice) -> list[Heard | None]:
            random = np.random.default_rng(batch.start)
            played = [self._played(utterance, random) for utterance in utterances[batch]]
            speech = self.extractor.speech([samples] for samples in played)
            return [
                self._heard(utterance, samples, list(parts), random)
                for utterance, samples, parts in zip(utterances[batch], played, speech, strict=True)
            ]

        batches = progress(parallel_map(of_batch, spans(len(utterances), BATCH)), len(utterances), "utterances", len)
        return [heard for batch in batches for heard in batch if heard]

    def _played(self, utterance: Utterance, random: np.random.Generator) -> Array:
        samples = np.concatenate([self.audio[recording] for recording in utterance.recordings])
        samples = samples[: int(min(RATE * utterance.seconds, len(samples)))]
        if not utterance.channel or not samples.any():
            return samples
        return self.channels[utterance.channel].apply(samples, self.sounding, random)

    def _heard(
        self, utterance: Utterance, samples: Array, parts: list[Speech], random: np.random.Generator
    ) -> Heard | None:
        embedding = self.extractor.of_speech(parts, with_disguises=True)
        if isinstance(embedding, str):
            return None
        stretches = (RATE * np.concatenate([part.times for part in parts])).astype(int)
        speech = np.concatenate([samples[start:stop] for start, stop in stretches])
        size = round(WINDOW_SECONDS * RATE)
        if len(speech) < size:
            return Heard(utterance, embedding, np.full_like(embedding.vector, np.nan))
        start = random.integers(len(speech) - size + 1)
        return Heard(utterance, embedding, self.extractor.network.vector(speech[start : start + size]))


def gender(person: Person, audio: Mapping[Recording, Array]) -> str:
    """Where a corpus does not tell, the pitch of the loudest quarter of the speech does."""
    if person[0].gender:
        return person[0].gender
    samples = np.concatenate([audio[recording] for recording in person])[: PITCH_SECONDS * RATE]
    pitches = librosa.yin(samples, fmin=LOWEST_PITCH, fmax=HIGHEST_PITCH, sr=RATE, frame_length=PITCH_FRAME)
    (levels,) = librosa.feature.rms(y=samples, frame_length=PITCH_FRAME, hop_length=PITCH_FRAME // 4)
    return "f" if np.median(pitches[levels >= np.quantile(levels, 0.75)]) > MIDDLE_PITCH else "m"


def in_cells(
    populations: Mapping[str, Sequence[Person]], genders: Mapping[Recording, str], num_channels: int
) -> Iterator[Utterance]:
    random = np.random.default_rng(0)
    rounds = [0] * round(1 + PLAIN_SHARE * num_channels) + list(range(1, num_channels + 1))
    kinds = [(name, cells.of_words if name == "words" else cells.of_sentences) for name in populations]
    kinds.append(("words", cells.of_one_phrase))
    for number, (channel, (name, make)) in enumerate(product(rounds, kinds)):
        chosen = random.choice(list("fm"))
        people = [person for person in populations[name] if genders[person[0]] == chosen]
        yield from (utterance._replace(channel=channel, cell=number) for utterance in make(people, random))


def main(network: str, books: Path, sentences: Path, words: Path, num_channels: int, output: Path) -> None:
    extractor = load_extractor(network)
    assert isinstance(extractor, NeuralExtractor)
    random = np.random.default_rng(0)
    everybody = corpora.training_speakers(corpora.books(books) + corpora.sentences(sentences) + corpora.words(words))
    populations = {name: [cells.some(own, RECORDINGS, random) for own in people] for name, people in everybody.items()}
    recordings = [recording for people in populations.values() for person in people for recording in person]

    studio = Studio(extractor, recordings, num_channels)
    genders: dict[Recording, str] = {}
    for person in (person for people in populations.values() for person in people):
        genders |= dict.fromkeys(person, gender(person, studio.audio))
    originals = [Utterance((recording,)) for recording in recordings]
    found = studio.hear([*originals, *in_cells(populations, genders, num_channels)])

    firsts = [heard.utterance.recordings[0] for heard in found]
    with replacing(output, force=True) as file:
        np.savez(
            file,
            vectors=[heard.embedding.vector for heard in found],
            seconds=[heard.embedding.seconds for heard in found],
            sounds=[heard.embedding.sound for heard in found],
            disguises=np.array([heard.embedding.disguises for heard in found]),
            windows=[heard.window for heard in found],
            corpora=[recording.corpus for recording in firsts],
            populations=[recording.population for recording in firsts],
            speakers=[f"{recording.corpus}-{recording.speaker}" for recording in firsts],
            sessions=[f"{recording.speaker}-{recording.session}" for recording in firsts],
            channels=[heard.utterance.channel for heard in found],
            cells=[heard.utterance.cell for heard in found],
            speeds=[studio.channels[heard.utterance.channel].speed for heard in found],
            signature=extractor.lineage[SIGNATURE],
        )


if __name__ == "__main__":
    name, books, sentences, words, count, destination = sys.argv[1:]
    with reported():
        main(name, Path(books), Path(sentences), Path(words), int(count), Path(destination))
