"""The people in a gallery, and their file. Nothing here needs a system, so people can be removed without one."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from spkrec.data.ids import near_miss
from spkrec.data.lineage import Lineage
from spkrec.decisions.embeddings import Embeddings
from spkrec.errors import SpkrecError
from spkrec.store.archive import open_archive, require_replaceable
from spkrec.store.files import is_protected
from spkrec.store.galleries import load_people, locked, save_people

NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # HDF5 cannot store these in a string


def checked_name(name: str) -> str:
    """Letters that can be typed in two ways, such as é, are one name."""
    if not isinstance(name, str) or not name.strip() or NOT_TEXT.search(name):
        raise SpkrecError(f"{name!r} cannot be a name. Give some text that is not empty.")
    return str(unicodedata.normalize("NFC", name))


class People:
    """Several threads may use it. One that reads and then changes it holds `changing` meanwhile."""

    def __init__(self) -> None:
        self.by_name: dict[str, Embeddings] = {}
        self.lineage: Lineage = {}  # of their vectors
        self.path: Path | str = "the gallery"  # how messages name it
        self.changing = threading.RLock()
        self.num_changes = 0  # so that what is computed from the people can tell when it is out of date
        self._versions: dict[Path, str] = {}  # what each file held when it was last read or written here
        self._latest_version: str | None = None  # of any file, so that a file may be renamed
        self._locked_path: Path | None = None  # inside `editing`

    @classmethod
    def load(cls, path: Path) -> "People":
        people = cls()
        people.by_name, archive = load_people(path)
        people.lineage = archive.stamp.lineage
        people.path = path
        people._remember(path, archive.fingerprint)
        return people

    @classmethod
    @contextmanager
    def editing(cls, path: Path) -> Iterator["People"]:
        """Load or create the file, and save it at the end of the block. Other programs wait meanwhile."""
        require_replaceable(path, "gallery", can_force=False)
        with locked(path):
            exists = path.exists() and path.stat().st_size > 0
            people = cls.load(path) if exists else cls()
            people._locked_path = path.resolve()
            try:
                yield people
                people.save(path)
            finally:
                people._locked_path = None

    def save(self, path: Path, force: bool = False) -> None:
        """Without `force`, it replaces only the very content that it last saw there."""
        is_locked = path.resolve() == self._locked_path
        with nullcontext() if is_locked else locked(path), self.changing:
            require_replaceable(path, "gallery", force)
            expected = self._versions.get(path.resolve(), self._latest_version)
            if is_protected(path, force=force) and open_archive(path).fingerprint != expected:
                raise SpkrecError(
                    f"{path} holds people or changes that this gallery has not loaded, and they would be lost. "
                    "Use Gallery.editing, or add `force`."
                )
            save_people(path, self.by_name, self.lineage, force)
            self._remember(path, open_archive(path).fingerprint)

    def known_name(self, name: str) -> str:
        """The name as it is stored. One that is not there is refused."""
        name = checked_name(name)
        if name not in self.by_name:
            hint = near_miss([name], self.by_name)
            raise SpkrecError(f"{self.path} has nobody named {name!r}.{hint} 'spkrec info' lists the names.")
        return name

    def put(self, name: str, person: Embeddings) -> None:
        with self.changing:
            self.by_name[name] = person
            self.num_changes += 1

    def forget(self, *names: str) -> None:
        """If one name is not known, nobody is removed."""
        with self.changing:
            known_names = {self.known_name(name) for name in names}
            for name in known_names:
                del self.by_name[name]
            self.num_changes += 1

    def _remember(self, path: Path, version: str) -> None:
        self._versions[path.resolve()] = version
        self._latest_version = version
