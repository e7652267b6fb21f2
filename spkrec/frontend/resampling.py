"""Changing the sample rate of a stream."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkrec.arrays import Array


def resample(blocks: Iterable[Array], source: int, target: int) -> Iterator[Array]:
    """The result is that of resampling the whole signal at once, and its length is rounded up."""
    if source == target:
        yield from blocks
        return
    import soxr

    stream, taken, given = soxr.ResampleStream(source, target, 1, "float32", "HQ"), 0, 0
    for block in blocks:
        output = stream.resample_chunk(np.ascontiguousarray(block, np.float32))
        taken, given = taken + len(block), given + len(output)
        yield output
    rest = stream.resample_chunk(np.empty(0, np.float32), last=True)
    yield np.pad(rest, (0, max(0, -(-taken * target // source) - given - len(rest))))


def resampled(samples: Array, source: int, target: int) -> Array:
    return samples if source == target else np.concatenate(list(resample([samples], source, target)))
