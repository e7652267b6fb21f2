"""What i-vectors and neural embeddings have in common: both turn samples into a vector and its seconds of speech."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.decisions.embeddings import Embedding
from spkrec.frontend.streams import SampleRate, Stream
from spkrec.neural.speech import SpeechDetector
from spkrec.store.contents import Contents


class Heard(NamedTuple):
    embedding: Embedding | str  # or the reason why there is none
    speech: Array  # (stretches, 2) in seconds, if the extractor knows them


class Extractor(ABC):
    rate: SampleRate
    dim: int
    lineage: Lineage  # that of its vectors

    @abstractmethod
    def embed(self, utterances: Iterable[Stream]) -> Iterator[Embedding | str]:
        """For each utterance in turn, its embedding or the reason why it has none.

        Each stream is read to its end before the next one is asked for. Several threads may call this at once.
        """

    def of_query(self, stream: Stream) -> Heard:
        """As `embed` for one utterance, with all else that this kind of extractor can tell a decision."""
        (outcome,) = self.embed([stream])
        return Heard(outcome, speech=np.empty((0, 2)))

    @property
    @abstractmethod
    def options(self) -> dict[str, object]:
        """The user's choices, which an archive of its vectors records."""

    @abstractmethod
    def stored(self) -> Contents:
        """All that `restore` needs, to be kept in a system's file."""

    @classmethod
    @abstractmethod
    def restore(cls, contents: Contents, lineage: Lineage) -> Self:
        """`lineage` is what the file says about the vectors that the extractor made."""


def stored_detector(detector: SpeechDetector | None) -> dict[str, Array]:
    return {"speech_detector": detector.network.as_array()} if detector else {}


def restore_detector(contents: Contents) -> SpeechDetector | None:
    if "speech_detector" not in contents.arrays:
        return None
    return SpeechDetector(contents.array("speech_detector", "detector_bytes").tobytes())
