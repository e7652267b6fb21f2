"""Making the page on which a user listens to people, names them, and corrects their links."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.data.labels import numbered
from spkrec.diarization.turns import first_seconds
from spkrec.reporting.files import require_replaceable_page, write_page
from spkrec.reporting.review import ShownVoice, review_page
from spkrec.speakers.linking import Doubt
from spkrec.speakers.partitions import members
from spkrec.system.system import System
from spkrec.workflows.conversations.collection import PERSON, Alone, Appearance, Collection, linker_of

MOST_DOUBTS = 40  # about ten minutes of listening
CLIP_SECONDS, CLIPS_OF_A_PERSON = 4, 3
MOST_CLIPS = 2000  # they make about 35 MB of the page
COMPRESSION = 0.9  # of MP3, which every browser plays. It gives 24 kbit/s at 16 kHz.
PEAK = 0.8  # every clip is equally loud


def review_speakers(rttm: Path, audio: Path, output: Path, system: Path, force: bool = False) -> str:
    """Return a line that says what the page holds."""
    require_replaceable_page(output, force)
    collection = Collection.read(rttm, audio)
    collection.warn_if_not_linked()
    loaded = System.load_lazily(system)

    appearances = collection.appearances(loaded)
    doubts = _doubts(appearances, loaded)
    clips = _clips(collection, appearances, _clip_counts(appearances, doubts), loaded)
    voices = [ShownVoice(own.recording, own.label, own.times, clips[row]) for row, own in enumerate(appearances)]
    names = {label: name for label, name in collection.rttm.names.items() if not PERSON.fullmatch(name)}
    write_page(output, review_page(rttm.name, voices, names, doubts), force, private=True)
    num_people = len({own.label for own in appearances})
    return f"People: {num_people:,}. Doubtful links: {len(doubts)}. Open {output} in a browser."


def _doubts(appearances: Sequence[Appearance], system: System) -> list[Doubt]:
    rows = [row for row, own in enumerate(appearances) if own.embedding]
    if not rows:
        return []
    heard = [appearances[row] for row in rows]
    people, seconds = numbered(own.label for own in heard), np.array([own.seconds for own in heard])
    doubts = linker_of(heard, system).doubts(people, seconds, MOST_DOUBTS)
    return [Doubt(rows[first], rows[second], chance) for first, second, chance in doubts]


def _clip_counts(appearances: Sequence[Appearance], doubts: Sequence[Doubt]) -> Array:
    """How many clips each voice gets. Doubtful voices come first, then one clip of each person, then a second."""
    seconds = np.array([own.seconds for own in appearances])
    people = sorted(members(numbered(own.label for own in appearances)), key=lambda rows: -seconds[rows].sum())
    # Somebody with few voices gets several clips of one.
    wishes = [np.resize(rows[np.argsort(-seconds[rows])], max(len(rows), CLIPS_OF_A_PERSON)) for rows in people]
    in_turn = (row for row in chain.from_iterable(zip_longest(*wishes)) if row is not None)
    doubtful = list({row for doubt in doubts for row in (doubt.first, doubt.second)})
    counts = np.bincount(list(islice(in_turn, MOST_CLIPS - len(doubtful))), minlength=len(appearances))
    counts[doubtful] = counts[doubtful].clip(1)
    return counts


def _clips(
    collection: Collection, appearances: Sequence[Appearance], counts: Array, system: System
) -> list[list[bytes]]:
    rows: dict[str, list[int]] = defaultdict(list)
    for row in np.flatnonzero(counts).tolist():
        rows[appearances[row].recording].append(row)

    def of_recording(name: str, alone: dict[str, Alone]) -> dict[int, list[bytes]]:
        return {row: _cut(alone[appearances[row].label], counts[row]) for row in rows[name]}

    wanted = replace(collection, audio=collection.audio.subset(rows.keys()))
    found = {row: clips for own in wanted.each_recording(of_recording, system) for row, clips in own.items()}
    return [found.get(row, []) for row in range(len(appearances))]


def _cut(voice: Alone, count: int) -> list[bytes]:
    """From its longest turns, which are the least likely to be somebody else's."""
    longest_first = voice.times[np.argsort(-np.diff(voice.times).ravel(), kind="stable")]
    samples = voice.tape.read(first_seconds(longest_first, count * CLIP_SECONDS))
    parts = np.array_split(samples, max(round(len(samples) / voice.tape.rate / CLIP_SECONDS), 1))
    return [_as_mp3(part, voice.tape.rate) for part in parts if part.any()]


def _as_mp3(samples: Array, rate: int) -> bytes:
    file = io.BytesIO()
    levelled = PEAK * samples / np.abs(samples).max()
    soundfile.write(file, levelled, rate, format="MP3", compression_level=COMPRESSION, bitrate_mode="CONSTANT")
    return file.getvalue()
