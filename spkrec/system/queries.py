"""Turning what a user asks about into vectors: a file, samples in memory, or vectors already."""

import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.data.directory import Utterance
from spkrec.data.vectors import Vectors, VectorSource
from spkrec.errors import SpkrecError, errors_about
from spkrec.frontend.channels import only_sound
from spkrec.frontend.resampling import resample
from spkrec.frontend.streams import Embedding, Extractor, Stream
from spkrec.io.audio import checked_samples, open_recording
from spkrec.io.specifiers import SUFFIXES, Specifier

log = logging.getLogger(__name__)

# A path, (samples, rate), one vector, or a set of vectors.
Audio = str | os.PathLike[str] | tuple[Any, float] | Array | Vectors


class Query(NamedTuple):
    name: str
    embedding: Embedding | None  # its seconds are NaN if they are not known
    reason: str | None = None  # why there is no embedding


def is_samples(audio: object) -> bool:
    return isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | float | np.number)


def holds_vectors(audio: Audio) -> bool:
    if not isinstance(audio, str | os.PathLike):
        return not is_samples(audio)
    specifier = Specifier.parse(os.fspath(audio))
    return (
        bool(specifier.options)
        or specifier.path.is_dir()
        or specifier.path.suffix.lower() in (*SUFFIXES, ".npy", ".gz")
    )


def vector_queries(audio: Audio, system: VectorSource) -> list[Query]:
    from spkrec.io.vectors import read_vectors

    if isinstance(audio, str | os.PathLike):
        vectors = read_vectors(os.fspath(audio))
    elif isinstance(audio, Vectors):
        vectors = audio
    elif isinstance(audio, tuple) and len(audio) != system.dim:
        raise SpkrecError("got a tuple that is not (samples, rate). Give the samples first, and then the rate in Hz.")
    elif np.shape(audio) == (system.dim,):
        vectors = Vectors(["vector"], np.array([audio]))
    else:
        raise SpkrecError(
            f"got an array of shape {np.shape(audio)}. "
            f"Give a path, (samples, rate), or one vector of {system.dim} numbers."
        )
    vectors.require_like(system)
    seconds = np.full(len(vectors), np.nan) if vectors.durations is None else vectors.durations
    return [
        Query(name, Embedding(vector, float(length))) if vector.any() else Query(name, None, "its vector is all zero")
        for name, vector, length in zip(vectors.ids, vectors.values, seconds, strict=True)
    ] + [Query(name, None, reason) for name, reason in vectors.left_out.items()]


def audio_query(audio: Audio, extractor: Extractor, channel: int | None, lowest_rate: int | None) -> Query:
    """`lowest_rate` is the lowest sample rate that the system was built on. A mono recording needs no `channel`."""

    def embed(name: str, blocks: Stream, rate: int) -> Query:
        extractor.rate.require(rate)
        if rate < (lowest_rate or 0):
            log.warning(
                "%s is at %d Hz, but the system was built on %d Hz or more. Two strangers in such audio are accepted "
                "far more often than the false-alarm rate says. Build a system on audio like this, or on copies from "
                "'spkrec augment-data --telephone'.",
                *(name, rate, lowest_rate),
            )
        (outcome,) = extractor.embed([resample(blocks, rate, extractor.rate.hertz)])
        return Query(name, None, outcome) if isinstance(outcome, str) else Query(name, outcome)

    if isinstance(audio, tuple):
        samples = _as_float_samples(np.asarray(audio[0]), channel)
        if not 1000 <= audio[1] <= 768_000:
            raise SpkrecError(f"the sample rate is {audio[1]}. Give (samples, rate), with the rate in Hz.")
        return embed("samples", [samples], round(audio[1]))
    assert isinstance(audio, str | os.PathLike)
    if (name := str(Path(audio))).endswith("|"):
        raise SpkrecError(f"{name} looks like a command, and only a wav.scp may run one. Give an audio file.")
    with errors_about(name), open_recording(utterance := Utterance(name, name, channel)) as recording:
        return embed(
            name, recording.blocks(utterance if recording.channels > 1 else Utterance(name, name)), recording.rate
        )


def _as_float_samples(samples: Array, channel: int | None) -> Array:
    """Floats have full scale 1, and 16-bit and 32-bit integers have that of their type."""
    if samples.ndim == 2 and 1 < samples.shape[1] < len(samples) and samples.dtype.kind in "fi":
        column = only_sound([samples / np.abs(samples).max(initial=1)]) if channel is None else channel
        if column is not None and column < samples.shape[1]:
            samples = samples[:, column]
    elif samples.ndim == 2 and 1 in samples.shape:
        samples = samples.ravel()
    if samples.ndim != 1 or not (samples.dtype.kind == "f" or samples.dtype in (np.int16, np.int32)):
        raise SpkrecError(
            f"the samples are {samples.dtype} of shape {samples.shape}. "
            "Give one channel, or choose one with `channel`, as floats from -1 to 1 or as int16."
        )
    scale = 1 if samples.dtype.kind == "f" else -1 / np.iinfo(samples.dtype).min
    return checked_samples((samples * scale).astype(np.float32))
