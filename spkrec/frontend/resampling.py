"""Changing the sample rate of a stream."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from spkrec.arrays import Array


def resample(blocks: Iterable[Array], source: int, target: int, channels: int = 0) -> Iterator[Array]:
    """The result is that of resampling the whole signal at once, and its length is rounded up.

    A block has the shape (samples,) or, with `channels`, (samples, channels).
    """
    if source == target:
        yield from blocks
        return
    stream = soxr.ResampleStream(source, target, channels or 1, "float32", "HQ")
    row_shape = (channels,) if channels else ()
    taken = given = 0
    for block in blocks:
        output = stream.resample_chunk(np.ascontiguousarray(block, np.float32))
        taken += len(block)
        given += len(output)
        yield output
    rest = stream.resample_chunk(np.empty((0, *row_shape), np.float32), last=True)
    missing = math.ceil(taken * target / source) - given - len(rest)
    yield np.concatenate([rest, np.zeros((max(0, missing), *row_shape), np.float32)])


def resampled(samples: Array, source: int, target: int) -> Array:
    return samples if source == target else np.concatenate(list(resample([samples], source, target)))
