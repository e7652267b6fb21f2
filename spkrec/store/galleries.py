"""The file of a gallery. It holds people's voiceprints, so only its owner can read it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from spkrec.data.lineage import Lineage
from spkrec.decisions.embeddings import Embeddings
from spkrec.errors import SpkrecError
from spkrec.frontend.streams import NUM_DISGUISES, SOUND_SIZE
from spkrec.store.archive import Archive, Stamp, create
from spkrec.store.contents import Damaged, loading
from spkrec.store.files import note_path

WAIT_SECONDS = 600


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Only one thread of one program at a time may read, change and write a gallery. The lock ends with its process."""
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


def load_people(path: Path) -> tuple[dict[str, Embeddings], Archive]:
    with loading(path, "gallery") as (archive, contents):
        names = contents.texts("names", "P")
        offsets = contents.array("offsets", str(len(names) + 1))
        vectors = contents.array("vectors", "N D")
        seconds = contents.array("seconds", "N", may_hold_nan=True)
        # Format 2 has no sounds, and format 3 no disguises.
        sounds, disguises = (
            contents.array(name, shape, may_hold_nan=True) if name in contents.arrays else None
            for name, shape in {"sounds": f"N {SOUND_SIZE}", "disguises": f"N {NUM_DISGUISES} D"}.items()
        )
        if offsets.dtype.kind != "i" or offsets[0] or offsets[-1] != len(vectors) or (np.diff(offsets) < 1).any():
            raise Damaged("its names and vectors disagree")
    everybody = Embeddings.of(vectors, seconds, sounds, disguises)
    rows = map(slice, offsets[:-1].tolist(), offsets[1:].tolist())
    return {name: everybody.rows(own) for name, own in zip(names, rows, strict=True)}, archive


def save_people(path: Path, people: Mapping[str, Embeddings], lineage: Lineage, force: bool = False) -> None:
    """The whole file is written anew, so nothing of a person who was removed stays in it."""
    with create(path, Stamp("gallery", lineage=lineage), force=force) as writer:
        writer.put_text("names", list(people))
        writer.put("offsets", np.cumsum([0, *(len(person.vectors) for person in people.values())]))
        everybody = Embeddings.joined(*people.values()) if people else Embeddings.none(dim=0)
        writer.put("vectors", everybody.vectors.astype(np.float32))
        writer.put("seconds", everybody.seconds.astype(np.float32))
        writer.put("sounds", everybody.sounds.astype(np.float32))
        if everybody.has_disguises.any():
            writer.put("disguises", everybody.disguises)
