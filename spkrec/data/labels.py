"""Who speaks in each utterance, and in which session."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import MIN_SPEAKERS
from spkrec.data.ids import missing_ids
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError, first_few

log = logging.getLogger(__name__)

ONE_SESSION = (
    "most speakers have only one session, so pairs of utterances from one session are used. "
    "The error rates will flatter: expect more errors on another day or microphone."
)


@dataclass(frozen=True)
class Labels:
    """Each dictionary is by utterance id, and may leave utterances out."""

    speakers: dict[str, str] = field(default_factory=dict)
    sessions: dict[str, str] = field(default_factory=dict)
    originals: dict[str, str] = field(default_factory=dict)  # the utterance of which this one is a changed copy
    path: Path | str = "the labels"  # how messages name them

    def __post_init__(self) -> None:
        object.__setattr__(self, "speakers", _in_one_spelling(self.speakers))
        object.__setattr__(self, "sessions", _in_one_spelling(self.sessions))

    def original(self, utterance: str) -> str:
        return self.originals.get(utterance, utterance)

    def session(self, utterance: str) -> str:
        """An utterance whose session is not known is a session of its own."""
        return self.sessions.get(utterance) or self.original(utterance)

    def without_placeholders(self) -> "Labels":
        """In Kaldi's convention, an utterance whose speaker is unknown has its own id as its speaker."""
        counts = Counter(self.speakers.values())
        speakers = {name: who for name, who in self.speakers.items() if name != who or counts[who] > 1}
        return Labels(speakers, self.sessions, self.originals, self.path)

    def has_several_sessions(self, ids: Iterable[str], enough: int = MIN_SPEAKERS) -> bool:
        """Whether `enough` speakers, or else half of them, have two sessions."""
        sessions = defaultdict(set)
        for name in ids:
            if name in self.speakers:
                sessions[self.speakers[name]].add(self.session(name))
        return sum(len(own) > 1 for own in sessions.values()) >= min(enough, len(sessions) / 2)

    def session_numbers(self, ids: Sequence[str], enough: int = MIN_SPEAKERS) -> Array:
        """Utterances with the same number must not be compared. If sessions are too few, only copies share one."""
        if not (self.sessions or self.originals):
            return np.arange(len(ids))
        several = self.has_several_sessions(ids, enough)
        if not several and self.sessions:
            log.warning(ONE_SESSION)
        return numbered(map(self.session if several else self.original, ids))

    def all_sessions(self, ids: Sequence[str]) -> Array:
        return numbered(map(self.session, ids))

    def join(self, vectors: Vectors) -> tuple[Labelled, list[str]]:
        """The vectors with their speakers' numbers, and the speakers' names.

        Either side may cover more than the other. If both do, ids are probably misspelt, and that is refused.
        """
        names = [self.speakers.get(name) for name in vectors.ids]
        extra = [name for name in self.speakers if name not in vectors.rows]
        speakers = sorted({name for name in names if name is not None})
        if not speakers or (None in names and any(name not in vectors.left_out for name in extra)):
            unlabelled = [name for name in vectors.ids if name not in self.speakers]
            raise SpkrecError(
                f"{self.path} does not match {vectors.path}. {len(extra):,} of its ids have no vector: "
                f"{missing_ids(extra, unlabelled, vectors.left_out)} And {len(unlabelled):,} vectors have no "
                f"label: {first_few(unlabelled)}. Each line must be 'utterance speaker'."
            )
        if extra:
            log.warning(
                "%d ids in %s have no vector: %s", len(extra), self.path, missing_ids(extra, (), vectors.left_out)
            )
        if count := names.count(None):
            log.warning(
                "%d of the %d utterances in %s have no speaker in %s, so are unlabelled",
                count,
                len(names),
                vectors.path,
                self.path,
            )
        self.require_sessions_of(vectors.ids, vectors.path)
        numbers: dict[str | None, int] = {None: UNLABELLED} | {name: number for number, name in enumerate(speakers)}
        speaker_numbers = np.array([numbers[name] for name in names])
        return Labelled(vectors.values, speaker_numbers, self.session_numbers(vectors.ids)), speakers

    def require_sessions_of(self, ids: Iterable[str], source: object) -> None:
        if self.sessions and self.sessions.keys().isdisjoint(ids):
            raise SpkrecError(
                f"the sessions name no utterance of {source}, but {first_few(list(self.sessions))}. "
                "Each line of an utt2session must be 'utterance session'."
            )


def _in_one_spelling(names: dict[str, str]) -> dict[str, str]:
    """Unicode can spell a name such as José in two ways that look the same. The first one met stands for both."""
    if all(map(str.isascii, names.values())):
        return names
    spellings: dict[str, str] = {}
    return {key: spellings.setdefault(unicodedata.normalize("NFC", name), name) for key, name in names.items()}


def numbered(names: Iterable[str]) -> Array:
    """Equal names get equal numbers, from 0."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
