"""What a user asks about, as vectors."""

import os
from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.data.vectors import Vectors, VectorSource
from spkrec.decisions.embeddings import Embedding
from spkrec.errors import SpkrecError
from spkrec.extraction.sources import Sound, is_content, is_samples
from spkrec.io.specifiers import VECTOR_SUFFIXES, Specifier
from spkrec.io.vectors import read_vectors

# A path, (samples, rate), a file's bytes, an open file, one vector, or a set of vectors.
Audio = Sound | Array | Vectors


class Voice(NamedTuple):
    """One of several people in a recording."""

    embedding: Embedding
    times: Array  # (turns, 2) in seconds
    channel: int | None  # None unless the recording's channels differ


class Query(NamedTuple):
    name: str
    embedding: Embedding | None
    reason: str | None = None  # why there is too little speech for an embedding
    voices: tuple[Voice, ...] = ()  # in place of the embedding, if several people speak


def holds_vectors(audio: Audio) -> bool:
    if not isinstance(audio, str | os.PathLike):
        return not (is_samples(audio) or is_content(audio))
    specifier = Specifier.parse(os.fspath(audio))
    return bool(specifier.options) or specifier.path.is_dir() or specifier.path.suffix.lower() in VECTOR_SUFFIXES


def vector_queries(audio: Audio, system: VectorSource) -> list[Query]:
    """One for each vector, and one for each utterance that was left out of their set."""
    vectors = _as_vectors(audio, system.dim)
    vectors.require_like(system)
    queries = []
    embeddings = map(Embedding, vectors.values, vectors.seconds.tolist(), vectors.embeddings.sounds)
    for name, embedding in zip(vectors.ids, embeddings, strict=True):
        if embedding.vector.any():
            queries.append(Query(name, embedding))
        else:
            queries.append(Query(name, None, "its vector is all zero"))
    return queries + [Query(name, None, reason) for name, reason in vectors.left_out.items()]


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
