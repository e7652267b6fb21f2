"""Embed the training speakers, as they are and through many channels.

Usage: embed.py BOOKS SENTENCES WORDS CHANNELS OUT

OUT is a NumPy file with a row for each vector. Channel 0 is the audio as it is.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import corpora
import numpy as np
from channels import RATE, Channel
from corpora import Recording

from spkrec.arrays import Array, spans
from spkrec.data.directory import Utterance
from spkrec.data.lineage import SIGNATURE
from spkrec.errors import errors_about, reported
from spkrec.extraction.interface import Embedding
from spkrec.extraction.loading import load_extractor
from spkrec.frontend.resampling import resampled
from spkrec.io.audio import open_recording
from spkrec.logs import progress
from spkrec.resources import parallel_map
from spkrec.store.files import replacing

UTTERANCES = 10  # of each speaker, as they are
LONGEST_SECONDS = 6  # of an utterance
CHANNEL_SPEAKERS, CHANNEL_UTTERANCES = 12, 5  # of each population, for each channel. Their mean is then known well.
SHORT_SHARE = 0.25  # of the changed utterances are cut short, to show what little speech does
SHORTEST_SECONDS = 1.2
BATCH = 32


class Task(NamedTuple):
    recording: Recording
    channel: int


def read(recording: Recording) -> Array:
    utterance = Utterance("", str(recording.path))
    with errors_about(recording.path), open_recording(utterance) as opened:
        samples = next(opened.blocks(utterance))
        return resampled(samples, opened.rate, RATE)[: LONGEST_SECONDS * RATE]


def some(items: list[Recording], count: int, random: np.random.Generator) -> list[Recording]:
    return [items[place] for place in random.permutation(len(items))[:count]]


def plan(populations: dict[str, list[list[Recording]]], num_channels: int) -> Iterator[Task]:
    random = np.random.default_rng(0)
    for speakers in populations.values():
        chosen = [some(recordings, UTTERANCES, random) for recordings in speakers]
        yield from (Task(recording, 0) for recordings in chosen for recording in recordings)
        for channel in range(1, num_channels + 1):
            for place in random.permutation(len(chosen))[:CHANNEL_SPEAKERS]:
                yield from (Task(recording, channel) for recording in some(chosen[place], CHANNEL_UTTERANCES, random))


def main(books: Path, sentences: Path, words: Path, num_channels: int, output: Path) -> None:
    extractor = load_extractor("campplus")
    recordings = corpora.books(books) + corpora.sentences(sentences) + corpora.words(words)
    tasks = list(plan(corpora.training_speakers(recordings), num_channels))
    originals = [task.recording for task in tasks if not task.channel]
    audio = dict(zip(originals, parallel_map(read, originals), strict=True))
    sounding = [samples for samples in audio.values() if samples.any()]
    channels = [Channel(), *(Channel.draw(np.random.default_rng(number)) for number in range(1, num_channels + 1))]

    def changed(number: int) -> Array:
        recording, channel = tasks[number]
        samples = audio[recording]
        if not channel or not samples.any():
            return samples
        random = np.random.default_rng([channel, number])
        if random.random() < SHORT_SHARE:
            samples = samples[: int(RATE * random.uniform(SHORTEST_SECONDS, 2 * SHORTEST_SECONDS))]
        return channels[channel].apply(samples, sounding, random)

    def embed(batch: slice) -> list[Embedding | str]:
        return list(extractor.embed([changed(number)] for number in range(batch.start, batch.stop)))

    batches = progress(parallel_map(embed, spans(len(tasks), BATCH)), len(tasks), "utterances", len)
    outcomes = [outcome for batch in batches for outcome in batch]
    found = [(task, outcome) for task, outcome in zip(tasks, outcomes, strict=True) if not isinstance(outcome, str)]
    with replacing(output, force=True) as file:
        np.savez(
            file,
            vectors=[embedding.vector for _, embedding in found],
            seconds=[embedding.seconds for _, embedding in found],
            sounds=[embedding.sound for _, embedding in found],
            corpora=[task.recording.corpus for task, _ in found],
            populations=[task.recording.population for task, _ in found],
            speakers=[f"{task.recording.corpus}-{task.recording.speaker}" for task, _ in found],
            sessions=[f"{task.recording.speaker}-{task.recording.session}" for task, _ in found],
            channels=[task.channel for task, _ in found],
            speeds=[channels[task.channel].speed for task, _ in found],
            signature=extractor.lineage[SIGNATURE],
        )


if __name__ == "__main__":
    books, sentences, words, count, destination = sys.argv[1:]
    with reported():
        main(Path(books), Path(sentences), Path(words), int(count), Path(destination))
