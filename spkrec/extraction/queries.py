"""Turning what a user asks about into vectors: a file, samples in memory, or vectors already."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.data.directory import Utterance
from spkrec.data.vectors import Vectors, VectorSource
from spkrec.errors import SpkrecError, errors_about
from spkrec.extraction.interface import Embedding, Extractor
from spkrec.frontend.channels import only_sound
from spkrec.frontend.resampling import resample
from spkrec.frontend.streams import Stream
from spkrec.io.audio import checked_samples, open_recording
from spkrec.io.specifiers import SUFFIXES, Specifier
from spkrec.io.vectors import read_vectors

LOWEST_RATE, HIGHEST_RATE = 1000, 768_000  # Hz. A number beyond these is in kHz, or is no rate at all.
VECTOR_SUFFIXES = (*SUFFIXES, ".npy", ".gz")

# A path, (samples, rate), one vector, or a set of vectors.
Audio = str | os.PathLike[str] | tuple[Any, float] | Array | Vectors


class Query(NamedTuple):
    name: str
    embedding: Embedding | None
    reason: str | None = None  # why there is no embedding


def is_samples(audio: object) -> bool:
    if not (isinstance(audio, tuple) and len(audio) == 2):
        return False
    _, rate = audio
    return isinstance(rate, int | float | np.number)


def holds_vectors(audio: Audio) -> bool:
    if not isinstance(audio, str | os.PathLike):
        return not is_samples(audio)
    specifier = Specifier.parse(os.fspath(audio))
    return bool(specifier.options) or specifier.path.is_dir() or specifier.path.suffix.lower() in VECTOR_SUFFIXES


def vector_queries(audio: Audio, system: VectorSource) -> list[Query]:
    """One for each vector, and one for each utterance that was left out of their set."""
    vectors = _as_vectors(audio, system.dim)
    vectors.require_like(system)
    queries = []
    embeddings = map(Embedding, vectors.values, vectors.seconds.tolist(), vectors.recordings.sounds)
    for name, embedding in zip(vectors.ids, embeddings, strict=True):
        if embedding.vector.any():
            queries.append(Query(name, embedding))
        else:
            queries.append(Query(name, None, "its vector is all zero"))
    return queries + [Query(name, None, reason) for name, reason in vectors.left_out.items()]


def _as_vectors(audio: Audio, dim: int) -> Vectors:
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


def audio_query(audio: Audio, extractor: Extractor, channel: int | None) -> Query:
    """A mono recording needs no `channel`."""
    if isinstance(audio, tuple):
        samples, rate = audio
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise SpkrecError(f"the sample rate is {rate}. Give (samples, rate), with the rate in Hz.")
        return _embed("samples", [_one_channel(np.asarray(samples), channel)], round(rate), extractor)

    assert isinstance(audio, str | os.PathLike)
    name = str(Path(audio))
    if name.endswith("|"):
        raise SpkrecError(f"{name} looks like a command, and only a wav.scp may run one. Give an audio file.")
    with errors_about(name), open_recording(Utterance(name, name, channel)) as recording:
        utterance = Utterance(name, name, channel if recording.channels > 1 else None)
        return _embed(name, recording.blocks(utterance), recording.rate, extractor)


def _embed(name: str, blocks: Stream, rate: int, extractor: Extractor) -> Query:
    extractor.rate.require(rate)
    (outcome,) = extractor.embed([resample(blocks, rate, extractor.rate.hertz)])
    if isinstance(outcome, str):
        return Query(name, None, outcome)
    return Query(name, outcome)


def _one_channel(samples: Array, channel: int | None) -> Array:
    """(samples,) or (samples, channels) to (samples,) in float32, with full scale 1."""
    refusal = SpkrecError(
        f"the samples are {samples.dtype} of shape {samples.shape}. "
        "Give one channel, or choose one with `channel`, as floats from -1 to 1 or as int16."
    )
    if samples.dtype in (np.int16, np.int32):
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise refusal
    samples = checked_samples(samples.astype(np.float32))
    if samples.ndim == 1 or 1 in samples.shape:
        return samples.ravel()

    length, num_channels = samples.shape
    if length <= num_channels:  # the channels are probably in the rows
        raise refusal
    column = only_sound([samples]) if channel is None else channel
    if column is None or column >= num_channels:
        raise refusal
    return np.ascontiguousarray(samples[:, column])
