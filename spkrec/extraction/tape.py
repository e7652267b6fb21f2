"""One channel of a recording, kept so that its parts can be read in any order."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.frontend.streams import Stream
from spkrec.temporary import in_temporary_folder

MEMORY_BYTES = 40_000_000  # ten minutes. A longer recording goes to a temporary file that has no name.
BLOCK_SAMPLES = 1 << 19
SAMPLE_BYTES = np.dtype(np.float32).itemsize


class Tape:
    """Several threads may read it at once."""

    def __init__(self, file: IO[bytes], rate: int) -> None:
        self.rate = rate
        self._file = file
        self._length = 0
        self._moving = threading.Lock()

    @property
    def seconds(self) -> float:
        return self._length / self.rate

    def mix_in(self, stream: Stream) -> None:
        """Add a sound to what is there, from the start."""
        position = 0
        for block in stream:
            mixed = block.astype(np.float32)
            earlier = self._samples(position, position + len(block))
            mixed[: len(earlier)] += earlier
            self._file.seek(position * SAMPLE_BYTES)
            with in_temporary_folder():
                self._file.write(mixed.tobytes())
                self._file.flush()
            position += len(block)
        self._length = max(self._length, position)

    def stream(self, times: Iterable[Iterable[float]] | None = None) -> Iterator[Array]:
        """These stretches, each a start and an end in seconds, one after the other. None is the whole."""
        for stretch in [(0, self.seconds)] if times is None else times:
            start, stop = (min(round(time * self.rate), self._length) for time in stretch)
            for block in spans(stop - start, BLOCK_SAMPLES):
                yield self._samples(start + block.start, start + block.stop)

    def read(self, times: Iterable[Iterable[float]]) -> Array:
        return np.concatenate([np.empty(0, np.float32), *self.stream(times)])

    def _samples(self, start: int, stop: int) -> Array:
        with self._moving:
            self._file.seek(start * SAMPLE_BYTES)
            return np.frombuffer(self._file.read((stop - start) * SAMPLE_BYTES), np.float32)


@contextmanager
def recorded(streams: Iterable[Stream], rate: int) -> Iterator[Tape]:
    """The sum of the streams."""
    with SpooledTemporaryFile(MEMORY_BYTES) as file:
        tape = Tape(file, rate)
        for stream in streams:
            tape.mix_in(stream)
        yield tape
