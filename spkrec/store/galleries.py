"""The file of a gallery. It holds people's voiceprints, so only its owner can read it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.errors import SpkrecError
from spkrec.store.archive import Archive, Stamp, create
from spkrec.store.contents import Damaged, loading
from spkrec.store.files import note_path

WAIT_SECONDS = 600


@dataclass(frozen=True, eq=False, slots=True)
class Person:
    """`len(person)` counts the recordings."""

    vectors: Array  # (recordings, D)
    seconds: Array  # (recordings,) of speech in each; NaN if not known

    @classmethod
    def without_recordings(cls, dim: int) -> "Person":
        return cls(np.empty((0, dim), np.float32), np.empty(0))

    def __len__(self) -> int:
        return len(self.vectors)

    def with_recording(self, vector: Array, seconds: float) -> "Person":
        return Person(np.vstack([self.vectors, vector], dtype=np.float32), np.append(self.seconds, seconds))

    def without(self, row: int) -> "Person":
        return Person(np.delete(self.vectors, row, axis=0), np.delete(self.seconds, row))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Only one thread of one program at a time may read, change and write a gallery. The lock ends with its process."""
    from filelock import FileLock, Timeout

    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock_file = note_path(path, "lock")
    # There is one object for each file, so a thread that holds the lock can take it again.
    lock = FileLock(lock_file, mode=0o600, is_singleton=True)
    try:
        lock.acquire(WAIT_SECONDS)
    except Timeout:
        raise SpkrecError(f"another program has been changing {path} for ten minutes. Stop it, or wait.") from None
    except (OSError, NotImplementedError) as error:
        raise SpkrecError(
            f"cannot lock {lock_file} ({getattr(error, 'strerror', None) or error}), so changes that others make at "
            "the same time could be lost. Keep the gallery where you may write, on a disk that has file locks."
        ) from None
    try:
        _keep_lock_usable(path, lock_file)
        yield
    finally:
        lock.release()


def _keep_lock_usable(gallery: Path, lock_file: Path) -> None:
    """A lock file that root made would shut the gallery's owner out."""
    with suppress(OSError):
        if lock_file.lstat().st_nlink == 1:  # never give away another file that is linked here
            owner = gallery.stat()
            os.lchown(lock_file, owner.st_uid, owner.st_gid)


def load_people(path: Path) -> tuple[dict[str, Person], Archive]:
    with loading(path, "gallery") as (archive, contents):
        names = contents.texts("names", "P")
        offsets = contents.array("offsets", str(len(names) + 1))
        vectors = contents.array("vectors", "N D")
        seconds = contents.array("seconds", "N", may_hold_nan=True)
        if offsets.dtype.kind != "i" or offsets[0] or offsets[-1] != len(vectors) or (np.diff(offsets) < 1).any():
            raise Damaged("its names and vectors disagree")
    rows = map(slice, offsets[:-1].tolist(), offsets[1:].tolist())
    return {name: Person(vectors[own], seconds[own]) for name, own in zip(names, rows, strict=True)}, archive


def save_people(path: Path, people: Mapping[str, Person], lineage: Lineage, force: bool = False) -> None:
    """The whole file is written anew, so nothing of a person who was removed stays in it."""
    with create(path, Stamp("gallery", lineage=lineage), force=force) as writer:
        writer.put_text("names", list(people))
        writer.put("offsets", np.cumsum([0, *(len(person.vectors) for person in people.values())]))
        for field, empty in (("vectors", (0, 0)), ("seconds", (0,))):
            parts = [getattr(person, field) for person in people.values()] or [np.empty(empty)]
            writer.put(field, np.concatenate(parts, dtype=np.float32))
