"""All that a decision knows about some recordings."""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.frontend.streams import SOUND_SIZE


@dataclass(frozen=True, eq=False, slots=True)
class Recordings:
    """`len` counts them. It never changes, so two references to one object are known to hold the same."""

    vectors: Array  # (N, D)
    seconds: Array  # (N,) of speech; NaN if not known
    sounds: Array  # (N, SOUND_SIZE); NaN if not known

    @classmethod
    def none(cls, dim: int) -> "Recordings":
        return cls(np.empty((0, dim), np.float32), np.empty(0, np.float32), np.empty((0, SOUND_SIZE), np.float32))

    @classmethod
    def one(cls, vector: Array, seconds: float, sound: Array) -> "Recordings":
        return cls(vector[None], np.array([seconds], np.float32), sound[None])

    @classmethod
    def joined(cls, *parts: "Recordings") -> "Recordings":
        return cls(
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.seconds for part in parts]),
            np.concatenate([part.sounds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.vectors)

    def rows(self, chosen: Array | slice) -> "Recordings":
        return Recordings(self.vectors[chosen], self.seconds[chosen], self.sounds[chosen])

    @property
    def has_sound(self) -> Array:
        """(N,)"""
        return np.asarray(~np.isnan(self.sounds).any(axis=1))
