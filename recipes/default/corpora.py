"""The speakers from whom the ready-made system learns.

It takes every second speaker of each population, counted from the first in sorted order. The others are never seen, so
that they can test it.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from spkrec.errors import SpkrecError
from spkrec.io.audio_folders import find_audio
from spkrec.io.layouts import WAV_SCP
from spkrec.io.lists import read_map

ADULT_AGE = 18


class Recording(NamedTuple):
    path: Path
    corpus: str
    population: str
    speaker: str
    session: str
    gender: str = ""  # only speechocean762 tells


def books(folder: Path) -> list[Recording]:
    """LibriSpeech's layout ends in SPEAKER/CHAPTER/FILE, and a chapter is a session."""
    paths = [folder / path for path in find_audio(folder)]
    return [Recording(path, "books", "books", path.parent.parent.name, path.parent.name) for path in paths]


def sentences(folder: Path) -> list[Recording]:
    """speechocean762 has adults and children, and no sessions."""
    if not (folder / "train/wav.scp").is_file():
        raise SpkrecError(f"{folder} has no train/wav.scp. Give --corpus the unpacked speechocean762 folder.")
    recordings = []
    for split in (folder / "train", folder / "test"):
        ages = read_map(split / "spk2age")
        genders = read_map(split / "spk2gender")
        speakers = read_map(split / "utt2spk")
        for name, path in read_map(split / "wav.scp", WAV_SCP).items():
            speaker = speakers[name]
            population = "adults" if int(ages[speaker]) >= ADULT_AGE else "children"
            recordings.append(Recording(folder / path, "sentences", population, speaker, name, genders[speaker]))
    return recordings


def words(folder: Path) -> list[Recording]:
    """Speech Commands' layout is WORD/SPEAKER_nohash_N, and a word stands for a session."""
    paths = [folder / path for path in find_audio(folder) if "_nohash_" in path.name]
    if not paths:
        raise SpkrecError(f"{folder} has no WORD/SPEAKER_nohash_N files. Give --commands the unpacked folder.")
    return [Recording(path, "words", "words", path.name.partition("_")[0], path.parent.name) for path in paths]


def training_speakers(recordings: list[Recording]) -> dict[str, list[list[Recording]]]:
    """By population, the recordings of each speaker who may be used."""
    found: dict[str, dict[str, list[Recording]]] = defaultdict(lambda: defaultdict(list))
    for recording in recordings:
        found[recording.population][recording.speaker].append(recording)
    return {name: [speakers[speaker] for speaker in sorted(speakers)[::2]] for name, speakers in found.items()}
