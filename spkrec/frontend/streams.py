"""Audio as front ends take it: a stream of blocks, at a rate that suits them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError

Stream = Iterable[Array]  # one utterance, as blocks of float32 samples with full scale 1
SOUND_BANDS = 16  # enough to see where a channel cuts off, and too few to see a voice's harmonics
SOUND_SIZE = 2 * SOUND_BANDS + 2  # the numbers with which `frontend.sound` describes a recording
NUM_DISGUISES = 2  # the copies that `frontend.disguises` makes


class SampleRate(NamedTuple):
    """The rate that a front end needs, and whether audio at another rate may be brought to it."""

    hertz: int
    allow_upsample: bool = False
    allow_downsample: bool = True

    def require(self, found: int) -> None:
        if found < self.hertz and not self.allow_upsample:
            raise SpkrecError(
                f"its rate, {found} Hz, is below the front end's {self.hertz} Hz. "
                f"Use a front end with `sample_frequency`={found} for all your data."
            )
        if found > self.hertz and not self.allow_downsample:
            raise SpkrecError(
                f"its rate, {found} Hz, is above the front end's {self.hertz} Hz. "
                "Change `sample_frequency`, or give `allow_downsample`."
            )


def pieces(stream: Stream, size: int) -> Iterator[Array]:
    """Pieces of `size` samples. The last one takes up to half as much again, so that it is never tiny."""
    held = np.empty(0, np.float32)
    for block in stream:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) > 1.5 * size:
            yield held[:size]
            held = held[size:]
    yield held
