"""All that a decision knows about some recordings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.frontend.streams import NUM_DISGUISES, SOUND_SIZE


class Embedding(NamedTuple):
    """Of one recording. The fields are those of `Embeddings`."""

    vector: Array
    seconds: float
    sound: Array
    disguises: Array | None = None

    @property
    def as_set(self) -> "Embeddings":
        disguises = None if self.disguises is None else self.disguises[None]
        return Embeddings.of(self.vector[None], np.array([self.seconds], np.float32), self.sound[None], disguises)


@dataclass(frozen=True, eq=False, slots=True)
class Embeddings:
    """`len` counts them. It never changes, so two references to one object are known to hold the same.

    Whatever is not known is NaN.
    """

    vectors: Array  # (N, D)
    seconds: Array  # (N,) of speech
    sounds: Array  # (N, SOUND_SIZE), as `frontend.sound` describes them
    disguises: Array  # (N, NUM_DISGUISES, D): the vectors of `frontend.disguises`. Half the precision is enough.

    @classmethod
    def of(
        cls, vectors: Array, seconds: Array, sounds: Array | None = None, disguises: Array | None = None
    ) -> "Embeddings":
        count, dim = vectors.shape
        if sounds is None:
            sounds = np.broadcast_to(np.float32(np.nan), (count, SOUND_SIZE))
        if disguises is None:
            disguises = np.broadcast_to(np.float16(np.nan), (count, NUM_DISGUISES, dim))
        return cls(vectors, seconds, sounds, disguises.astype(np.float16, copy=False))

    @classmethod
    def none(cls, dim: int) -> "Embeddings":
        return cls.of(np.empty((0, dim), np.float32), np.empty(0, np.float32))

    @classmethod
    def joined(cls, *parts: "Embeddings") -> "Embeddings":
        return cls(
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.seconds for part in parts]),
            np.concatenate([part.sounds for part in parts]),
            np.concatenate([part.disguises for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.vectors)

    def rows(self, chosen: Array | slice) -> "Embeddings":
        return Embeddings(self.vectors[chosen], self.seconds[chosen], self.sounds[chosen], self.disguises[chosen])

    @property
    def has_sound(self) -> Array:
        """(N,)"""
        return np.asarray(~np.isnan(self.sounds).any(axis=1))

    @property
    def has_disguises(self) -> Array:
        """(N,)"""
        return np.asarray(~np.isnan(self.disguises).any(axis=(1, 2)))
