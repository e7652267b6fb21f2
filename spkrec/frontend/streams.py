"""What i-vectors and neural embeddings have in common: both turn samples into a vector and its seconds of speech."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from spkrec.arrays import Array
from spkrec.errors import SpkrecError

Stream = Iterable[Array]  # one utterance, as blocks of float32 samples with full scale 1


class Embedding(NamedTuple):
    vector: Array
    seconds: float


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


class Extractor(Protocol):
    @property
    def rate(self) -> SampleRate: ...
    @property
    def dim(self) -> int: ...

    def embed(self, utterances: Iterable[Stream]) -> Iterator[Embedding | str]:
        """For each utterance in turn, its embedding or the reason why it has none.

        Each stream is read to its end before the next one is asked for. Several threads may call this at once.
        """
