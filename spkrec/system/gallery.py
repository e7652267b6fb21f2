"""The people whom a system knows."""

import logging
import os
import re
import shlex
import threading
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import unit_length
from spkrec.data.ids import near_miss
from spkrec.data.lineage import differing_stage, of_vectors
from spkrec.errors import SpkrecError
from spkrec.store.archive import open_archive, require_replaceable
from spkrec.store.files import is_protected
from spkrec.store.galleries import Person, load_people, locked, save_people
from spkrec.system.fusion import Enrolments
from spkrec.system.queries import Audio, Query, is_samples
from spkrec.system.system import FALSE_ALARM_RATE, Decision, System, require_rate

log = logging.getLogger(__name__)

SAME_RECORDING = 0.9999  # a cosine
PLAIN_MATCH_RATE = 1e-4  # of false alarms, when a recording is refused for matching somebody else
# Without calibration, a recording suits its person if it scores higher than all but this share of strangers would.
UNCALIBRATED_ENROLMENT_RATE = 0.025


def checked_name(name: str) -> str:
    """Letters that can be typed in two ways, such as é, are one name."""
    if not isinstance(name, str) or not name.strip() or re.search("[\0\ud800-\udfff]", name):
        raise SpkrecError(f"{name!r} cannot be a name. Give some text that is not empty.")
    return str(unicodedata.normalize("NFC", name))


def require_known(name: str, known: Collection[str], holder: object) -> str:
    if (name := checked_name(name)) not in known:
        raise SpkrecError(
            f"{holder} has nobody named {name!r}.{near_miss([name], known)} 'spkrec info' lists the names."
        )
    return name


def _not_enrolled(query: Query, problem: str) -> SpkrecError:
    return SpkrecError(f"{query.name} {problem}. Nothing was enrolled. Check the file, or add `force`.")


class Gallery:
    """Enrolled people. It works with any system on the same network. Several threads may use it at once.

    `len(gallery)` counts the people, and `name in gallery` asks for one.
    """

    def __init__(self, system: System) -> None:
        if not isinstance(system, System):
            raise SpkrecError(f"a gallery needs a System, not {type(system).__name__}. Use System.load(path).")
        self.system = system
        self._path: Path | str = "the gallery"
        self._people: dict[str, Person] = {}
        self._changing = threading.RLock()
        self._index: tuple[list[str], Enrolments] | None = None  # everybody, ready to be scored
        self._changed: set[str] = set()  # since the index was made
        self._lineage = of_vectors(system.lineage)
        self._versions: dict[Path, str] = {}  # what each file held when this gallery last read or wrote it
        self._latest_version: str | None = None  # of any file, so that a file may be renamed
        self._locked_path: Path | None = None  # inside `editing`

    @classmethod
    def load(cls, system: System, path: str | os.PathLike[str]) -> "Gallery":
        """Read a file that `save` or enroll wrote, with this system or with another on the same network."""
        gallery = cls(system)
        gallery._people, archive = load_people(Path(path))
        lineage = archive.stamp.lineage
        if lineage.get("system", system.lineage["system"]) != system.lineage["system"]:
            raise SpkrecError(
                f"{path} is from spkrec 0.2, and opens only with the system that enrolled it, not with {system.path}. "
                f"To free it, run: spkrec upgrade-gallery OLD_SYSTEM {shlex.quote(str(path))}"
            )
        dims = {person.vectors.shape[1] for person in gallery._people.values()}
        if differing_stage(lineage, system.lineage) or dims - {system.dim}:
            raise SpkrecError(
                f"{path} was enrolled with another extractor than that of {system.path}. "
                "Use a system on the same network, or enrol everybody again in a new gallery."
            )
        gallery._lineage |= of_vectors(lineage)
        gallery._path = Path(path)
        gallery._remember(Path(path), archive.fingerprint)
        return gallery

    @classmethod
    @contextmanager
    def editing(cls, system: System, path: str | os.PathLike[str]) -> Iterator["Gallery"]:
        """In a `with` block: load or create a gallery, and save it at the end. Other programs wait meanwhile."""
        require_replaceable(path := Path(path), "gallery", can_force=False)
        with locked(path):
            gallery = cls.load(system, path) if path.exists() and path.stat().st_size else cls(system)
            gallery._locked_path = path.resolve()
            try:
                yield gallery
                gallery.save(path)
            finally:
                gallery._locked_path = None

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write a file that only its owner can read. Without `force`, it never replaces somebody else's changes."""
        path = Path(path)
        lock = nullcontext() if path.resolve() == self._locked_path else locked(path)
        with lock, self._changing:
            require_replaceable(path, "gallery", force)
            expected = self._versions.get(path.resolve(), self._latest_version)
            if is_protected(path, force=force) and open_archive(path).fingerprint != expected:
                raise SpkrecError(
                    f"{path} holds people or changes that this gallery has not loaded, and they would be lost. "
                    "Use Gallery.editing, or add `force`."
                )
            save_people(path, self._people, self._lineage, force)
            self._remember(path, open_archive(path).fingerprint)

    def _remember(self, path: Path, version: str) -> None:
        self._versions[path.resolve()] = version
        self._latest_version = version

    def __len__(self) -> int:
        return len(self._people)

    def __contains__(self, name: str) -> bool:
        return unicodedata.normalize("NFC", name) in self._people

    @property
    def names(self) -> list[str]:
        """Everybody's name, in the order of enrolment."""
        with self._changing:
            return list(self._people)

    def enroll(
        self, name: str, audio: Audio | Sequence[Audio | Query], force: bool = False, channel: int | None = None
    ) -> int:
        """Add one recording, or a list of them, to a person. Return how many the person now has.

        A recording that is there already counts once. One that is more likely somebody else's needs `force`. If any
        recording is refused, none is added.
        """
        name = checked_name(name)
        given: list[Any] = list(audio) if isinstance(audio, list | tuple) and not is_samples(audio) else [audio]
        queries = [
            q for item in given for q in ([item] if isinstance(item, Query) else self.system.queries(item, channel))
        ]
        if not queries:
            raise SpkrecError(f"there is no recording of {name!r}. Give at least one.")
        with self._changing:
            person, added = self._people.get(name, Person(np.empty((0, self.system.dim), np.float32), np.empty(0))), []
            for query in queries:
                if not query.embedding:
                    raise SpkrecError(f"{query.name} cannot be enrolled: {query.reason}. Give a longer recording.")
                vector, seconds = query.embedding
                if (unit_length(person.vectors) @ unit_length(vector) > SAME_RECORDING).any():
                    log.info("%s is enrolled already, and counts once", query.name)
                    continue
                person = Person(
                    np.vstack([person.vectors, vector], dtype=np.float32), np.append(person.seconds, seconds)
                )
                added.append(query)
            if not force:
                self._require_own(name, person, added)
            self._people[name] = person
            self._changed.add(name)
        return len(person.vectors)

    def _require_own(self, name: str, person: Person, added: Sequence[Query]) -> None:
        """`added` are the last of the person's recordings. Each is compared with all the others."""
        margins = []
        for row, query in enumerate(added, len(person.vectors) - len(added)):
            others = Person(*(np.delete(part, row, axis=0) for part in person))
            margins.append(self._margin(others, query) if len(others.vectors) else 0.0)
        # One stranger also lowers the scores of the right recordings, so the lowest is named.
        if min(margins, default=0) < 0:
            stranger = added[int(np.argmin(margins))]
            raise _not_enrolled(stranger, f"does not sound like the other recordings of {name!r}")
        if len(person.vectors) == 1 and added and (match := self.identify(added[0], PLAIN_MATCH_RATE)):
            raise _not_enrolled(added[0], f"sounds like {match.name!r}, who is enrolled already")

    def _margin(self, person: Person, query: Query) -> float:
        """It is negative if the evidence is against the query being this person."""
        decision = self.system.decide(self._enrol([person]), [None], query, UNCALIBRATED_ENROLMENT_RATE)
        assert decision.llr is not None and decision.threshold is not None
        return decision.llr if decision.calibrated else decision.llr - decision.threshold

    def forget(self, *names: str) -> None:
        """Remove people and all their vectors."""
        with self._changing:
            for name in {require_known(name, self._people, self._path) for name in names}:
                del self._people[name]
            self._index = None

    def verify(
        self, name: str, audio: Audio | Query, false_alarm_rate: float = FALSE_ALARM_RATE, channel: int | None = None
    ) -> Decision:
        """Is this the person of that name? A stranger is accepted at about `false_alarm_rate`."""
        require_rate(false_alarm_rate)
        with self._changing:
            person = self._people[name := require_known(name, self._people, self._path)]
        return self.system.decide(self._enrol([person]), [name], self.system.query(audio, channel), false_alarm_rate)

    def identify(
        self, audio: Audio | Query, false_alarm_rate: float = FALSE_ALARM_RATE, channel: int | None = None
    ) -> Decision:
        """Who is this? The name is None for nobody. A stranger gets some name at about `false_alarm_rate`."""
        require_rate(false_alarm_rate)
        query = self.system.query(audio, channel)
        with self._changing:
            if not self._people:
                return Decision(query.name, calibrated=self.system.calibrated, reason="nobody is enrolled")
            names, enrolments = self._current_index()
        return self.system.decide(enrolments, names, query, false_alarm_rate)

    def _current_index(self) -> tuple[list[str], Enrolments]:
        """A new index replaces the old one, so queries that are running are not disturbed."""
        if self._index is None:
            self._index = list(self._people), self._enrol(list(self._people.values()))
        elif changed := sorted(self._changed):
            names, old = self._index
            kept = [row for row, name in enumerate(names) if name not in self._changed]
            parts = zip(old, self._enrol([self._people[name] for name in changed]), strict=True)
            self._index = (
                [names[row] for row in kept] + changed,
                Enrolments(*(np.concatenate([a[kept], b]) for a, b in parts)),
            )
        self._changed.clear()
        return self._index

    def _enrol(self, people: Sequence[Person]) -> Enrolments:
        vectors, seconds = map(np.concatenate, zip(*people, strict=True))
        groups = np.split(np.arange(len(vectors)), np.cumsum([len(person.vectors) for person in people])[:-1])
        return self.system.fusion.enrol(vectors, seconds, groups, np.float32)
