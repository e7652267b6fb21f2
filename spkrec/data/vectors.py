"""A set of speaker vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import fingerprint, require_single_words, require_unique
from spkrec.data.lineage import Lineage, Sourced, common_lineage, of_vectors
from spkrec.decisions.embeddings import Embeddings
from spkrec.errors import SpkrecError, first_few
from spkrec.frontend.streams import SOUND_SIZE
from spkrec.resources import require_memory

MAX_DIM = 10_000
MAX_VALUE = 1e15  # float32 can still hold its square
SCALE_TOLERANCE = 5  # short utterances and a new domain change the scale by less
SCALE_VECTORS = 10  # the fewest that show a scale


class VectorSource(Sourced, Protocol):
    """Something that other vectors must suit: a set of vectors, or a model that was trained on one."""

    @property
    def dim(self) -> int: ...
    @property
    def scale(self) -> Sequence[float] | None: ...


@dataclass(frozen=True)
class Vectors:
    """One vector for each utterance.

    `ids` is a list of N texts, and `values` is an array of N rows. `durations` gives each utterance's seconds of
    speech, if they are known. `left_out` tells, by id, why an utterance has no vector. `sounds` describes each
    recording's channel, if spkrec made the vectors from audio; a system needs it to notice audio of another kind.
    """

    ids: list[str]
    values: Array
    durations: Array | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    lineage: Lineage = field(default_factory=dict, repr=False)
    path: Path | str = field(default="the vectors", repr=False)  # how messages name them
    sounds: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        ids, values = list(map(str, self.ids)), np.asarray(self.values)
        if not values.size:
            raise SpkrecError(f"{self.path} is empty. Check the step that was to write it.")
        if values.ndim != 2 or len(values) != len(ids) or values.dtype.kind not in "fiu":
            raise SpkrecError(
                f"{self.path} has {len(ids)} ids for {values.dtype} of shape {values.shape}. "
                "Give one row of numbers for each id."
            )
        require_room(self.path, *values.shape)
        require_single_words(ids, self.path)
        require_unique(ids, self.path)
        values = values.astype(np.float64 if values.dtype.itemsize > 4 else np.float32, copy=False)
        if not max(values.max(), -values.min()) <= MAX_VALUE:
            bad = [ids[row] for row in np.flatnonzero(~(np.abs(values) <= MAX_VALUE).all(axis=1))]
            raise SpkrecError(
                f"{self.path}: NaN or infinity, or a value beyond {MAX_VALUE:g}, in {first_few(bad)}. "
                "Make those vectors again, or leave them out with 'spkrec copy --skip-nan'."
            )
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "values", values)
        if self.durations is not None:
            seconds = np.asarray(self.durations)
            if (
                seconds.shape != (len(ids),)
                or seconds.dtype.kind not in "fiu"
                or not ((seconds > 0) & (seconds < np.inf)).all()
            ):
                raise SpkrecError(f"{self.path}: the durations are not valid. Give seconds above 0, one for each id.")
            object.__setattr__(self, "durations", seconds.astype(np.float32, copy=False))
        if self.sounds is not None:
            sounds = np.asarray(self.sounds)
            if sounds.shape != (len(ids), SOUND_SIZE) or sounds.dtype.kind != "f" or np.isinf(sounds).any():
                raise SpkrecError(f"{self.path}: its sounds do not fit its vectors. Extract them again.")
            object.__setattr__(self, "sounds", sounds)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def dim(self) -> int:
        return self.values.shape[1]

    @property
    def seconds(self) -> Array:
        """The durations, or NaN for each vector if they are not known."""
        return np.full(len(self), np.nan) if self.durations is None else self.durations

    @property
    def embeddings(self) -> Embeddings:
        """All that a decision needs."""
        return Embeddings.of(self.values, self.seconds, self.sounds)

    @property
    def scale(self) -> list[float] | None:
        """A typical vector's length, and its distance from the mean. A model keeps these to know its own kind."""
        if len(self) < SCALE_VECTORS:
            return None
        sample = self.values[:: max(1, len(self) // 1000)].astype(np.float64)
        return np.median(np.linalg.norm([sample, sample - sample.mean(axis=0)], axis=2), axis=1).tolist()

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.ids, self.values, self.durations)

    def subset(self, rows: Sequence[int] | Array) -> "Vectors":
        """The vectors in these rows."""
        durations = None if self.durations is None else self.durations[rows]
        sounds = None if self.sounds is None else self.sounds[rows]
        ids = [self.ids[row] for row in rows]
        return replace(self, ids=ids, values=self.values[rows], durations=durations, left_out={}, sounds=sounds)

    def require_like(self, other: VectorSource) -> None:
        """Refuse to be used with a model, or with other vectors, of another extractor or scale."""
        common_lineage(other, self)
        if self.dim not in getattr(other, "possible_dims", [other.dim]):
            raise SpkrecError(
                f"{self.path} has {self.dim} dimensions, but {other.path} has {other.dim}. "
                "Use vectors from one extractor."
            )
        if self.lineage and of_vectors(other.lineage):
            return
        # Mixing normalised and raw embeddings gives chance. A new domain changes only one of the two measures.
        if (own := self.scale) and (expected := other.scale) and min(expected):
            ratios = np.array(own) / expected
            if ratios.min() > SCALE_TOLERANCE or ratios.max() < 1 / SCALE_TOLERANCE:
                raise SpkrecError(
                    f"{self.path} has vectors of length about {own[0]:.3g}, but those of {other.path} have about "
                    f"{expected[0]:.3g}. Scale all sets alike. Is only one of them length-normalised?"
                )


def require_room(path: object, count: int, dim: int) -> None:
    if dim > MAX_DIM:
        raise SpkrecError(f"{path} has {dim:,} dimensions, and the limit is {MAX_DIM:,}. Reduce them first.")
    require_memory(4 * count * dim, f"{path}, with {count:,} vectors,", "Use a subset.")
