"""A recording, kept so that its parts can be read in any order."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.frontend import sides
from spkrec.frontend.streams import Stream
from spkrec.temporary import in_temporary_folder

MEMORY_BYTES = 40_000_000  # ten minutes. A longer recording goes to a temporary file that has no name.
BLOCK_SAMPLES = 1 << 19
SAMPLE_BYTES = np.dtype(np.float32).itemsize


class Tape:
    """One channel, or a mix of several. Several threads may read it at once."""

    def __init__(self, file: IO[bytes], rate: int) -> None:
        self.rate = rate
        self._file = file
        self._length = 0
        self._moving = threading.Lock()

    @property
    def seconds(self) -> float:
        return self._length / self.rate

    @cached_property
    def levels(self) -> Array:
        return sides.levels(self.stream(), self.rate)

    def mix_in(self, stream: Stream) -> None:
        """Add a sound to what is there, from the start."""
        position = 0
        for block in stream:
            mixed = block.astype(np.float32)
            earlier = self._samples(position, position + len(block))
            mixed[: len(earlier)] += earlier
            self._write(position, mixed)
            position += len(block)
        self._length = max(self._length, position)

    def erase(self, times: Array) -> None:
        """Make these stretches silent."""
        for block in self._blocks(times):
            self._write(block.start, np.zeros(len(block), np.float32))

    def stream(self, times: Iterable[Iterable[float]] | None = None) -> Iterator[Array]:
        """These stretches, each a start and an end in seconds, one after the other. None is the whole."""
        for block in self._blocks([(0, self.seconds)] if times is None else times):
            yield self._samples(block.start, block.stop)

    def read(self, times: Iterable[Iterable[float]]) -> Array:
        return np.concatenate([np.empty(0, np.float32), *self.stream(times)])

    def _blocks(self, times: Iterable[Iterable[float]]) -> Iterator[range]:
        for stretch in times:
            start, stop = (round(min(time, self.seconds) * self.rate) for time in stretch)
            yield from (range(start, stop)[block] for block in spans(stop - start, BLOCK_SAMPLES))

    def _samples(self, start: int, stop: int) -> Array:
        with self._moving:
            self._file.seek(start * SAMPLE_BYTES)
            return np.frombuffer(self._file.read((stop - start) * SAMPLE_BYTES), np.float32)

    def _write(self, start: int, samples: Array) -> None:
        with in_temporary_folder():
            self._file.seek(start * SAMPLE_BYTES)
            self._file.write(samples.tobytes())
            self._file.flush()


@contextmanager
def recorded(streams: Iterable[Stream], rate: int) -> Iterator[Tape]:
    """The sum of the streams."""
    with SpooledTemporaryFile(MEMORY_BYTES) as file:
        tape = Tape(file, rate)
        for stream in streams:
            tape.mix_in(stream)
        yield tape


@contextmanager
def recorded_sides(channels: Mapping[int | None, Stream], rate: int) -> Iterator[dict[int | None, Tape]]:
    """A tape for each group of channels that hold the same people, under the number of its first channel.

    A lone group is under None. Where a side only hears another one, it is silent.
    """
    with ExitStack() as stack:
        tapes = {number: stack.enter_context(recorded([stream], rate)) for number, stream in channels.items()}
        if len(tapes) == 1:
            yield tapes
            return
        groups: dict[int, list[int | None]] = {}
        for number, side in zip(tapes, sides.side_numbers([tape.levels for tape in tapes.values()]), strict=True):
            groups.setdefault(side, []).append(number)
        found = {}
        for first, *others in groups.values():
            in_phase = [_in_phase(tapes[other], tapes[first]) for other in others]
            mix = stack.enter_context(recorded([tapes[first].stream(), *in_phase], rate)) if others else tapes[first]
            found[first if len(groups) > 1 else None] = mix
        for tape, times in zip(found.values(), sides.crosstalk([own.levels for own in found.values()]), strict=True):
            tape.erase(times)
        yield found


def _in_phase(tape: Tape, reference: Tape) -> Stream:
    """A channel that is wired the other way round would cancel its partner."""
    agreement = 0.0
    for own, other in zip(tape.stream(), reference.stream(), strict=False):
        length = min(len(own), len(other))
        agreement += float((own[:length] - own.mean()) @ other[:length])
    return (np.negative(block) if agreement < 0 else block for block in tape.stream())
