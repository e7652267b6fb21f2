"""What librosa supplies: the mel filter bank and resampling.

Importing librosa takes longer than extracting half an hour of features, so it is loaded only when needed.
"""

import functools
import threading
import warnings
from collections.abc import Iterable, Iterator
from types import ModuleType

import numpy as np

from spkrec.arrays import Array
from spkrec.cache import cached_array, compiled_code
from spkrec.errors import SpkrecError

_importing = threading.Lock()


@functools.cache
def _librosa(part: str) -> ModuleType:
    import librosa

    with _importing, compiled_code(f"librosa-{part}", librosa.__file__):
        _ = librosa.resample if part == "resample" else librosa.filters.mel  # lazy imports that compile code
    return librosa


def mel_filters(rate: int, fft_size: int, count: int, low: float, high: float) -> Array:
    """Triangles of height 1 on the HTK mel scale, (count, fft_size / 2 + 1)."""

    def compute() -> Array:
        mel = _librosa("filters").filters.mel
        with warnings.catch_warnings(action="ignore"):  # empty filters are reported below
            return mel(sr=rate, n_fft=fft_size, n_mels=count, fmin=low, fmax=high, htk=True, norm=None)

    filters = cached_array("mel", (rate, fft_size, count, low, high), compute)
    if not filters.any(axis=1).all():
        raise SpkrecError(f"some of {count} mel filters are empty. Lower --num-mel-bins or raise --frame-length.")
    return filters


def resample(blocks: Iterable[Array], source: int, target: int) -> Iterator[Array]:
    """Resample a stream, with the result that resampling it whole would give.

    Pieces are cut at whole seconds, where the two sample grids meet, and overlap by a second on each side.
    """
    if source == target:
        yield from blocks
        return
    convert = functools.partial(_librosa("resample").resample, orig_sr=source, target_sr=target)
    held, lead = np.empty(0, np.float32), 0
    for block in blocks:
        seconds = len(held) // source
        if seconds > 2:
            yield convert(held[: seconds * source])[lead * target : (seconds - 1) * target]
            held, lead = held[(seconds - 2) * source :], 1
        held = np.concatenate([held, block])
    if len(held):
        yield convert(held)[lead * target :]
