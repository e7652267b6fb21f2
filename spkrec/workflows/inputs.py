"""Taking an input as a path, a string, an array or one of our types."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array, checked_vectors
from spkrec.data.labels import Labels
from spkrec.data.trials import TrialBuilder, Trials
from spkrec.data.vectors import Vectors, VectorSource
from spkrec.errors import SpkrecError
from spkrec.io.lists import read_labels, read_map
from spkrec.io.tables import given_columns, parse_columns
from spkrec.io.trials import read_trials
from spkrec.io.vectors import read_vectors, write_vectors
from spkrec.logs import setting
from spkrec.store.models import Model

File = str | os.PathLike[str]
AnyVectors = File | Vectors | Array | Sequence[Sequence[float]]
AnyLabels = File | Mapping[str, Any] | Sequence[Any] | Array
AnyTrials = File | Trials | Iterable[Sequence[Any]]


def using_columns(*columns: str) -> AbstractContextManager[None]:
    """Inside a `with` block, read lists with these columns, such as "enroll,test,-,score" or "speaker=Person"."""
    for text in columns:
        parse_columns(text)
    return setting(given_columns, columns)


def load_vectors(path: File, skip_nan: bool = False) -> Vectors:
    """Read vectors from HDF5, NumPy's files, CSV or Kaldi's files. `skip_nan` leaves out those that hold NaN."""
    return read_vectors(os.fspath(path), skip_nan=skip_nan)


def save_vectors(path: File, vectors: AnyVectors, force: bool = False) -> None:
    """Write vectors in the format that the suffix names. A file with other content is replaced only with `force`."""
    write_vectors(os.fspath(path), as_vectors(vectors), force=force)


def as_vectors(vectors: AnyVectors, like: VectorSource | None = None, skip_nan: bool = False) -> Vectors:
    """The rows of a bare array get the ids "0", "1" and so on."""
    if isinstance(vectors, str | os.PathLike):
        return read_vectors(os.fspath(vectors), like, skip_nan)
    if not isinstance(vectors, Vectors):
        matrix = checked_vectors(vectors)
        vectors = Vectors(list(map(str, range(len(matrix)))), matrix)
    if like:
        vectors.require_like(like)
    return vectors


def as_model(model: File | Model) -> Model:
    if not isinstance(model, str | os.PathLike | Model):
        raise SpkrecError(f"expected a model or its path, but got {type(model).__name__}. Check the arguments.")
    return model if isinstance(model, Model) else Model.load(Path(model))


def as_labels(utt2spk: AnyLabels | None, utt2session: AnyLabels | None, vectors: Vectors) -> Labels:
    """Each may be a file, a dictionary by id, or a list with an entry for each vector. None means unknown."""
    if isinstance(utt2spk, str | os.PathLike):
        labels = read_labels(Path(utt2spk), vectors.rows)
    else:
        labels = Labels(_by_id(utt2spk, vectors))
    return labels if utt2session is None else replace(labels, sessions=_by_id(utt2session, vectors))


def _by_id(values: AnyLabels | None, vectors: Vectors) -> dict[str, str]:
    if values is None:
        return {}
    if isinstance(values, str | os.PathLike):
        return read_map(Path(values))
    if not isinstance(values, Mapping) and len(values) != len(vectors):
        raise SpkrecError(f"there are {len(values)} labels for {len(vectors)} vectors. Give one for each, or None.")
    pairs = values.items() if isinstance(values, Mapping) else zip(vectors.ids, values, strict=True)
    # Clustering libraries mark "no label" as -1, and tables as NaN, which is not equal to itself.
    return {str(name): str(value) for name, value in pairs if value not in (None, "", -1) and value == value}


def as_trials(trials: AnyTrials, conditions: Sequence[str] = ()) -> Trials:
    """A file, or rows of (enroll id, test id) or (enroll id, test id, is target)."""
    if isinstance(trials, str | os.PathLike):
        return read_trials(Path(trials), conditions)
    if isinstance(trials, Trials):
        return trials
    rows, builder = list(trials), TrialBuilder()
    if {0 if isinstance(row, str) or np.ndim(row) == 0 else len(row) for row in rows} not in ({2}, {3}):
        raise SpkrecError(
            "give every trial as (enroll id, test id), or every trial as (enroll id, test id, is target)."
        )
    columns = {side: builder.encode(side, (str(row[k]) for row in rows)) for k, side in enumerate(("enroll", "test"))}
    if len(rows[0]) == 3:
        if not {row[2] for row in rows} <= {True, False}:
            raise SpkrecError("some labels are neither True nor False. Give True or 1 for a target, and False or 0.")
        columns["label"] = np.array([row[2] for row in rows], np.int8)
    builder.add(columns)
    return builder.finish("the trials")
