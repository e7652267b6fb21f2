"""The file of a gallery. It is the only one of ours that holds people, so only its owner can read it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.errors import SpkrecError
from spkrec.store.archive import Archive, Stamp, create, open_archive
from spkrec.store.files import note_path

WAIT_SECONDS = 600


class Person(NamedTuple):
    vectors: Array  # a row for each recording
    seconds: Array  # of speech in each; NaN if not known


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Only one program at a time may read, change and write a gallery. The lock ends with its process."""
    from filelock import FileLock, Timeout

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(note_path(path, "lock"), timeout=WAIT_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise SpkrecError(f"another program has been changing {path} for ten minutes. Stop it, or wait.") from None


def load_people(path: Path) -> tuple[dict[str, Person], Archive]:
    archive = open_archive(path, "gallery")
    names, offsets, vectors, seconds = map(archive.read, ("names", "offsets", "vectors", "seconds"))
    if (
        len(offsets) != len(names) + 1
        or not offsets[-1] == len(vectors) == len(seconds)
        or not np.isfinite(vectors).all()
    ):
        raise SpkrecError(f"{path} is damaged: its names and vectors disagree. Restore it from a copy.")
    rows = map(slice, offsets[:-1].tolist(), offsets[1:].tolist())
    return {name: Person(vectors[own], seconds[own]) for name, own in zip(names, rows, strict=True)}, archive


def save_people(path: Path, people: Mapping[str, Person], lineage: Lineage) -> None:
    """The whole file is written anew, so nothing of a person who was removed stays in it."""
    with create(path, Stamp("gallery", lineage=lineage)) as writer:
        writer.put_text("names", list(people))
        writer.put("offsets", np.cumsum([0, *(len(person.vectors) for person in people.values())]))
        for field, empty in (("vectors", (0, 0)), ("seconds", (0,))):
            parts = [getattr(person, field) for person in people.values()] or [np.empty(empty)]
            writer.put(field, np.concatenate(parts, dtype=np.float32))
