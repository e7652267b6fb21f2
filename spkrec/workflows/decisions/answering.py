"""Enrolling, verifying, identifying and forgetting, on files."""

import logging
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from spkrec.errors import SpkrecError
from spkrec.extraction.queries import Query, VoiceChoice, holds_vectors
from spkrec.extraction.sources import each_source
from spkrec.io.audio_folders import is_audio_file
from spkrec.io.data_dir import holds_audio
from spkrec.io.recordings import recordings_to_search, require_no_pipe
from spkrec.logs import progress
from spkrec.resources import parallel_map
from spkrec.system.decision import Decision
from spkrec.system.gallery import Gallery
from spkrec.system.people import People, checked_name
from spkrec.system.system import System

log = logging.getLogger(__name__)


def _queries(system: System, audio: Sequence[Path], channel: int) -> list[Query]:
    found = parallel_map(lambda path: system.queries(path, channel), audio)
    return [query for queries in found for query in queries]


def _archive_queries(system: System, paths: Sequence[Path], channel: int, skip_unreadable: bool) -> Iterator[Query]:
    """Each path is an audio file, a set of audio, or vectors. The queries come as they are ready."""
    is_beside_audio = any(path.is_dir() or is_audio_file(path) for path in paths)
    data_sets = recordings_to_search(filter(_is_data_set, paths), channel)
    for is_data, group in groupby(paths, data_sets.__contains__):
        if is_data:
            for path in group:
                system.require_extractor()
                utterances = data_sets[path]
                if is_beside_audio:  # the shell's * would name a stranger's list too
                    require_no_pipe(utterances, path)
                heard = each_source(utterances, system.hear, skip_unreadable)
                yield from (query for query in progress(heard, len(utterances), "utterances") if query)
            continue

        def queries(path: Path) -> list[Query]:
            try:
                return system.queries(path, channel)
            except SpkrecError as error:
                if not skip_unreadable or holds_vectors(path) or not system.extractor:
                    raise
                log.warning("left out %s", error)
                return []

        for found in parallel_map(queries, list(group)):
            yield from found


def _is_data_set(path: Path) -> bool:
    is_one_file = is_audio_file(path) and not path.is_dir()
    return (path.is_file() or path.is_dir()) and not is_one_file and holds_audio(path)


def compare(
    system: Path, first: Path, second: Path, false_alarm_rate: float, channel: int = -1, voice: VoiceChoice = None
) -> list[Decision]:
    return [System.load_lazily(system).compare(first, second, false_alarm_rate, channel, voice)]


def enroll(
    system: Path,
    name: str,
    audio: Sequence[Path],
    gallery: Path,
    force: bool = False,
    channel: int = -1,
    voice: int | None = None,
) -> int:
    loaded = System.load_lazily(system)
    if is_audio_file(Path(checked_name(name))) and os.path.isfile(name) and not force:  # noqa: PTH113
        raise SpkrecError(f"the name {name!r} is an audio file. Give the person's name before the recordings.")
    queries = _queries(loaded, audio, channel)  # before the lock, so that others need not wait for it
    with Gallery.editing(loaded, gallery) as people:
        return people.enroll(name, queries, force, voice=voice)


def verify(
    system: Path, gallery: Path, name: str, audio: Sequence[Path], false_alarm_rate: float, channel: int = -1
) -> list[Decision]:
    people = Gallery.load(System.load_lazily(system), gallery)
    people.require_known(name)  # before the audio is read
    return [people.verify(name, query, false_alarm_rate) for query in _queries(people.system, audio, channel)]


def identify(
    system: Path,
    gallery: Path,
    audio: Sequence[Path],
    false_alarm_rate: float,
    channel: int = -1,
    top: int = 0,
    skip_unreadable: bool = False,
) -> Iterator[Decision]:
    people = Gallery.load(System.load_lazily(system), gallery)
    for query in _archive_queries(people.system, audio, channel, skip_unreadable):
        yield people.identify(query, false_alarm_rate, top=top)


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
