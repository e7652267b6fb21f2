"""What a user asks about, as vectors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage, of_vectors
from spkrec.data.vectors import Vectors, VectorSource
from spkrec.decisions.embeddings import Embedding
from spkrec.diarization.turns import Voice, numbered_voices
from spkrec.errors import SpkrecError
from spkrec.extraction.sources import Sound, is_content, is_samples
from spkrec.io.specifiers import VECTOR_SUFFIXES, Specifier
from spkrec.io.vectors import read_vectors
from spkrec.reporting.findings import times_text

SECOND_VOICE_SECONDS = 1.5  # a word or two hardly change the main speaker's vector


@dataclass(frozen=True)
class Query:
    """All that a decision needs of one recording, as `System.query` returns it. It serves wherever audio does.

    `vector` is the network's vector. It is None if there is too little speech, and `reason` then says so. It is also
    None if several people speak, and `voices` then lists them.
    """

    name: str
    lineage: Lineage = field(repr=False)  # of its vectors
    embedding: Embedding | None = field(default=None, repr=False)
    reason: str | None = None
    voices: tuple[Voice, ...] = ()

    @classmethod
    def of_voices(cls, name: str, voices: Sequence[Voice], lineage: Lineage, reason: str | None = None) -> "Query":
        """`reason` counts only if there is no voice."""
        if len(voices) > 1:
            return cls(name, lineage, voices=tuple(numbered_voices(voices)))
        return cls(name, lineage, voices[0].embedding) if voices else cls(name, lineage, reason=reason)

    @property
    def vector(self) -> Array | None:
        return self.embedding.vector if self.embedding else None

    @property
    def path(self) -> str:
        return self.name

    def chosen_voice(self, number: int | None) -> "Query":
        """The query of one voice, counted from 1."""
        if number is None or self.reason or (number == 1 and not self.voices):
            return self
        if not self.voices:
            raise SpkrecError(
                f"there is no voice {number!r} in {self.name}: only one was found. Somebody who speaks for under "
                f"{SECOND_VOICE_SECONDS} s is not found, and a little more may be missed, so cut their part out. "
                "In compare, `voice` 1,2 chooses for each recording."
            )
        if number not in range(1, len(self.voices) + 1):
            raise SpkrecError(f"there is no voice {number!r}. {self.several_voices()}")
        return Query(self.name, self.lineage, self.voices[number - 1].embedding)

    def several_voices(self) -> str:
        each = (f"voice {number} {times_text(own.times, own.channel)}" for number, own in enumerate(self.voices, 1))
        return f"{self.name} has several voices: {'; '.join(each)}. Choose one with --voice."


# A path, (samples, rate), a file's bytes, an open file, one vector, a set of vectors, or what a system has heard.
Audio = Sound | Array | Vectors | Query | Voice
VoiceChoice = int | tuple[int, int] | None  # for both recordings of a comparison, or for each


def holds_vectors(audio: Audio) -> bool:
    if not isinstance(audio, str | os.PathLike):
        return not (is_samples(audio) or is_content(audio))
    specifier = Specifier.parse(os.fspath(audio))
    return bool(specifier.options) or specifier.path.is_dir() or specifier.path.suffix.lower() in VECTOR_SUFFIXES


def vector_queries(audio: Audio, system: VectorSource) -> list[Query]:
    """One for each vector, and one for each utterance that was left out of their set."""
    vectors = _as_vectors(audio, system.dim)
    vectors.require_like(system)
    queries, lineage = [], of_vectors(system.lineage)
    embeddings = map(Embedding, vectors.values, vectors.seconds.tolist(), vectors.embeddings.sounds)
    for name, embedding in zip(vectors.ids, embeddings, strict=True):
        if embedding.vector.any():
            queries.append(Query(name, lineage, embedding))
        else:
            queries.append(Query(name, lineage, reason="its vector is all zero"))
    return queries + [Query(name, lineage, reason=reason) for name, reason in vectors.left_out.items()]


def _as_vectors(audio: Any, dim: int) -> Vectors:
    if isinstance(audio, str | os.PathLike):
        return read_vectors(os.fspath(audio))
    if isinstance(audio, Vectors):
        return audio
    if isinstance(audio, tuple) and len(audio) != dim:
        raise SpkrecError("got a tuple that is not (samples, rate). Give the samples first, and then the rate in Hz.")
    if np.shape(audio) != (dim,):
        raise SpkrecError(
            f"got an array of shape {np.shape(audio)}. Give a path, (samples, rate), or one vector of {dim} numbers."
        )
    return Vectors(["vector"], np.array([audio]))
