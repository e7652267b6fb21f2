"""The people whom a system knows, and the decisions about them."""

import logging
import os
import shlex
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import unit_length
from spkrec.data.lineage import differing_stage, of_vectors
from spkrec.decisions.embeddings import Embedding, Embeddings
from spkrec.diarization.turns import Voice, nameless_labels
from spkrec.errors import SpkrecError
from spkrec.extraction.queries import Audio, Query
from spkrec.extraction.sources import is_samples
from spkrec.system.deciding import decide
from spkrec.system.decision import FALSE_ALARM_RATE, Candidate, Decision, require_rate
from spkrec.system.index import Index
from spkrec.system.people import People, checked_name
from spkrec.system.system import System

log = logging.getLogger(__name__)

SAME_RECORDING = 0.9999  # a cosine. Only rounding separates two such vectors.
PLAIN_MATCH_RATE = 1e-4  # of false alarms, when a first recording is refused for matching somebody else
UNREMARKABLE_RATE = 0.1  # without calibration, a recording is not added to a person if so many strangers score as high
MOST_OTHERS = 30  # people show well enough how strangers score


class Gallery:
    """Enrolled people. It works with any system on the same network. Several threads may use it at once.

    `len(gallery)` counts the people, and `name in gallery` asks for one.
    """

    def __init__(self, system: System) -> None:
        if not isinstance(system, System):
            raise SpkrecError(f"a gallery needs a System, not {type(system).__name__}. Use System.load(path).")
        self.system = system
        self._index: Index | None = None
        self._take(People())

    @classmethod
    def load(cls, system: System, path: str | os.PathLike[str]) -> "Gallery":
        """Read a file that `save` or enroll wrote, with this system or with another on the same network."""
        gallery = cls(system)
        gallery._take(People.load(Path(path)))
        return gallery

    @classmethod
    @contextmanager
    def editing(cls, system: System, path: str | os.PathLike[str]) -> Iterator["Gallery"]:
        """In a `with` block: load or create a gallery, and save it at the end. Other programs wait meanwhile."""
        gallery = cls(system)
        with People.editing(Path(path)) as people:
            gallery._take(people)
            yield gallery

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write a file that only its owner can read. Without `force`, it never replaces somebody else's changes."""
        self._people.save(Path(path), force)

    def __len__(self) -> int:
        return len(self._people.by_name)

    def __contains__(self, name: str) -> bool:
        return unicodedata.normalize("NFC", name) in self._people.by_name

    @property
    def names(self) -> list[str]:
        """Everybody's name, in the order of enrolment."""
        with self._people.changing:
            return list(self._people.by_name)

    def enroll(
        self,
        name: str,
        audio: Audio | Sequence[Audio],
        force: bool = False,
        channel: int | None = None,
        voice: int | None = None,
    ) -> int:
        """Add one recording, or a list of them, to a person. Return how many the person now has.

        A recording that is there already counts once. One that is more likely somebody else's needs `force`. If any
        recording is refused, none is added. Where several people speak in one, `voice` chooses among them, from 1.
        """
        name = checked_name(name)
        is_several = isinstance(audio, list | tuple) and not is_samples(audio) and not isinstance(audio, Voice)
        recordings: Any = audio if is_several else [audio]
        queries = [query for recording in recordings for query in self.system.queries(recording, channel)]
        queries = [query.chosen_voice(voice) for query in queries]
        if not queries:
            raise SpkrecError(f"there is no recording of {name!r}. Give at least one.")
        with self._people.changing:
            before = self._people.by_name.get(name, Embeddings.none(self.system.dim))
            person, added = _with_recordings(before, queries)
            if not force:
                self._require_own(name, person, added)
            self._people.put(name, person)
        return len(person)

    def forget(self, *names: str) -> None:
        """Remove people and all their vectors."""
        with self._people.changing:
            self._people.forget(*names)
            self._index = None  # it holds their vectors too

    def verify(
        self, name: str, audio: Audio, false_alarm_rate: float = FALSE_ALARM_RATE, channel: int | None = None
    ) -> Decision:
        """Does the person of that name speak here? Strangers alone are accepted at about `false_alarm_rate`."""
        require_rate(false_alarm_rate)
        with self._people.changing:
            name = self._people.known_name(name)
            person = self._people.by_name[name]
        query = self.system.query(audio, channel)

        def of_voice(test: Embedding, num_voices: int) -> Decision:
            return self._decide(query.name, name, person, test, false_alarm_rate, num_voices)

        return self._for_each_voice(query, of_voice)

    def identify(
        self, audio: Audio, false_alarm_rate: float = FALSE_ALARM_RATE, channel: int | None = None, top: int = 0
    ) -> Decision:
        """Who speaks here? The name is None for nobody. Strangers alone get some name at about `false_alarm_rate`.

        `top` also asks for that many of the nearest people, whether or not one is accepted.
        """
        require_rate(false_alarm_rate)
        if top < 0:
            raise SpkrecError(f"`top` is {top}. Give a number of people, from 0.")
        query = self.system.query(audio, channel)
        with self._people.changing:
            if not self._people.by_name:
                return Decision(query.name, calibrated=self.system.domain.calibrated, reason="nobody is enrolled")
            index = self._index = Index.of(self._people, self.system.fusion, self._index)

        def of_voice(test: Embedding, num_voices: int) -> Decision:
            scores = index.scores(self.system.fusion, test.as_set)
            comparisons = num_voices * len(scores)

            def candidate(row: int) -> Candidate:
                name = index.names[row]
                evidence = self.system.judge.weigh(index.people[row], test.as_set, self._others(name))
                return Candidate(name, float(scores[row]), evidence.stranger_rate(comparisons))

            best = int(scores.argmax())
            found = self._decide(query.name, index.names[best], index.people[best], test, false_alarm_rate, comparisons)
            ranked = np.argsort(-scores, kind="stable")[:top] if top else ()
            return replace(found, nearest=tuple(map(candidate, ranked)))

        return self._for_each_voice(query, of_voice)

    def named(self, voices: Sequence[Voice], false_alarm_rate: float) -> list[Voice]:
        """The voices of one recording share the rate. Strangers are numbered, and no number is somebody's name."""
        numbered = (label for label in nameless_labels() if label not in self)
        names = (self.identify(voice, false_alarm_rate / len(voices)).name for voice in voices)
        return [voice._replace(label=name or next(numbered)) for voice, name in zip(voices, names, strict=True)]

    def require_known(self, name: str) -> None:
        self._people.known_name(name)

    def _for_each_voice(self, query: Query, of_voice: Callable[[Embedding, int], Decision]) -> Decision:
        """`of_voice` also gets the number of voices, among which the false-alarm rate is shared."""
        if query.embedding:
            return of_voice(query.embedding, 1)
        if not query.voices:
            return Decision.without_speech(query.name, query.reason, self.system.domain.calibrated)
        each = []
        for voice in query.voices:
            assert voice.embedding
            decision = of_voice(voice.embedding, len(query.voices))
            each.append(replace(decision, times=voice.times.round(2).tolist(), channel=voice.channel))
        return Decision.best_of(each)

    def _decide(
        self, audio: str, name: str, person: Embeddings, test: Embedding, rate: float, comparisons: int
    ) -> Decision:
        return decide(self.system.judge, audio, person, test.as_set, rate, name, self._others(name), comparisons)

    def _others(self, name: str) -> Embeddings:
        """One recording of each of some other people. They show how strangers score in this gallery's audio."""
        with self._people.changing:
            others = (person.rows(slice(1)) for own, person in self._people.by_name.items() if own != name)
            return Embeddings.joined(Embeddings.none(self.system.dim), *islice(others, MOST_OTHERS))

    def _take(self, people: People) -> None:
        """Use these people, if their vectors are those of the system's network."""
        system = self.system
        # Format 2 recorded only the system, so no other can be known to suit it.
        if people.lineage.get("system", system.lineage["system"]) != system.lineage["system"]:
            raise SpkrecError(
                f"{people.path} is from spkrec 0.2, and opens only with the system that enrolled it, not with "
                f"{system.path}. To free it, run: spkrec upgrade-gallery OLD_SYSTEM {shlex.quote(str(people.path))}"
            )
        has_other_dim = any(person.vectors.shape[1] != system.dim for person in people.by_name.values())
        if has_other_dim or differing_stage(people.lineage, system.lineage):
            raise SpkrecError(
                f"{people.path} was enrolled with another extractor than that of {system.path}. "
                "Use a system on the same network, or enrol everybody again in a new gallery."
            )
        people.lineage = of_vectors(system.lineage | people.lineage)
        self._people = people

    def _require_own(self, name: str, person: Embeddings, added: Sequence[Query]) -> None:
        """`added` are the last of the person's recordings. Each must pass as it would alone."""
        rows = np.arange(len(person))
        num_earlier = len(person) - len(added)
        for query in () if num_earlier else added:
            if match := self.identify(query, PLAIN_MATCH_RATE):
                raise _not_enrolled(query, f"sounds like {match.name!r}, who is enrolled already")
        against = []
        for row, query in enumerate(added if len(person) > 1 else (), num_earlier):
            is_witness = rows < num_earlier if num_earlier else rows != row
            evidence = self.system.judge.weigh(person.rows(is_witness), person.rows(rows == row), self._others(name))
            is_calibrated = evidence.is_familiar and self.system.domain.calibrated
            is_weak = evidence.score < 0 if is_calibrated else evidence.stranger_rate() > UNREMARKABLE_RATE
            if is_weak or evidence.is_too_low:
                against.append((evidence.score, query))
        if against:
            # One stranger also lowers the scores of the right recordings, so the lowest is named.
            _, stranger = min(against, key=lambda pair: pair[0])
            raise _not_enrolled(stranger, f"does not sound like the other recordings of {name!r}")


def _with_recordings(person: Embeddings, queries: Sequence[Query]) -> tuple[Embeddings, list[Query]]:
    """The person with these recordings too, and those of them that were not there yet."""
    added = []
    for query in queries:
        if query.voices:
            raise SpkrecError(f"{query.several_voices()} Nothing was enrolled.")
        if query.embedding is None:
            raise SpkrecError(f"{query.name} cannot be enrolled: {query.reason}. Give a longer recording.")
        cosines = unit_length(person.vectors) @ unit_length(query.embedding.vector)
        if (cosines > SAME_RECORDING).any():
            log.info("%s is enrolled already, and counts once", query.name)
            continue
        person = Embeddings.joined(person, query.embedding.as_set)
        added.append(query)
    return person, added


def _not_enrolled(query: Query, problem: str) -> SpkrecError:
    return SpkrecError(f"{query.name} {problem}. Nothing was enrolled. Check the file, or add `force`.")
