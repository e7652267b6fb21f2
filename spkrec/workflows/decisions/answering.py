"""Enrolling, verifying, identifying and forgetting, on files."""

import os
from collections.abc import Sequence
from pathlib import Path

from spkrec.errors import SpkrecError
from spkrec.extraction.queries import Query
from spkrec.io.audio_folders import is_audio_file
from spkrec.resources import parallel_map
from spkrec.system.decision import Decision
from spkrec.system.gallery import Gallery
from spkrec.system.people import People, checked_name
from spkrec.system.system import System


def _queries(system: System, audio: Sequence[Path], channel: int) -> list[Query]:
    found = parallel_map(lambda path: system.queries(path, channel), audio)
    return [query for queries in found for query in queries]


def compare(system: Path, first: Path, second: Path, false_alarm_rate: float, channel: int = -1) -> list[Decision]:
    return [System.load_lazily(system).compare(first, second, false_alarm_rate, channel)]


def enroll(
    system: Path, name: str, audio: Sequence[Path], gallery: Path, force: bool = False, channel: int = -1
) -> int:
    loaded = System.load_lazily(system)
    if is_audio_file(Path(checked_name(name))) and os.path.isfile(name) and not force:  # noqa: PTH113
        raise SpkrecError(f"the name {name!r} is an audio file. Give the person's name before the recordings.")
    queries = _queries(loaded, audio, channel)  # before the lock, so that others need not wait for it
    with Gallery.editing(loaded, gallery) as people:
        return people.enroll(name, queries, force)


def verify(
    system: Path, gallery: Path, name: str, audio: Sequence[Path], false_alarm_rate: float, channel: int = -1
) -> list[Decision]:
    people = Gallery.load(System.load_lazily(system), gallery)
    people.require_known(name)  # before the audio is read
    return [people.verify(name, query, false_alarm_rate) for query in _queries(people.system, audio, channel)]


def identify(
    system: Path, gallery: Path, audio: Sequence[Path], false_alarm_rate: float, channel: int = -1
) -> list[Decision]:
    people = Gallery.load(System.load_lazily(system), gallery)
    return [people.identify(query, false_alarm_rate) for query in _queries(people.system, audio, channel)]


def forget(names: Sequence[str], gallery: Path) -> int:
    """It needs no system, so that people can be removed even if the system is lost. Return how many are left."""
    People.load(gallery)  # a wrong argument should leave no lock file behind
    with People.editing(gallery) as people:
        people.forget(*names)
    return len(people.by_name)


def upgrade_gallery(system: Path, gallery: Path) -> int:
    """Saving a gallery binds it to its network, and no longer to its system. Return how many people it holds."""
    with Gallery.editing(System.load_lazily(system), gallery) as people:
        return len(people)
