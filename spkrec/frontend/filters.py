"""Windows and mel filter banks."""

import logging

import librosa
import numpy as np

from spkrec.arrays import Array
from spkrec.cache import cached_array
from spkrec.errors import SpkrecError

log = logging.getLogger(__name__)

TINY = float(np.finfo(np.float32).eps)


def window(name: str, length: int) -> Array:
    hann = np.hanning(length)
    return {"povey": hann**0.85, "hanning": hann, "hamming": np.hamming(length), "rectangular": np.ones(length)}[name]


def mel_filters(rate: int, fft_size: int, count: int, low: float, high: float) -> Array:
    """librosa's triangles of height 1, which are straight in Hz. The shape is (count, fft_size / 2 + 1).

    librosa compiles some of its functions when it is first loaded, which takes many seconds. So the result is kept.
    """

    def compute() -> Array:
        log.info("making the mel filters with librosa. This takes some seconds, but only once for these settings.")
        return librosa.filters.mel(sr=rate, n_fft=fft_size, n_mels=count, fmin=low, fmax=high, htk=True, norm=None)

    filters = cached_array("mel", (rate, fft_size, count, low, high), compute)
    if not filters.any(axis=1).all():
        raise SpkrecError(f"some of {count} mel filters are empty. Lower `num_mel_bins` or raise `frame_length`.")
    return filters


def kaldi_mel_filters(rate: int, fft_size: int, count: int, low: float, high: float) -> Array:
    """Kaldi's triangles, which are straight on the mel scale. Pretrained networks expect exactly these."""
    first, last = np.log1p(np.array([low, high]) / 700)
    places = (np.log1p(np.fft.rfftfreq(fft_size, 1 / rate) / 700) - first) / (last - first) * (count + 1)
    return (1 - np.abs(places - np.arange(1, count + 1)[:, None])).clip(0).astype(np.float32)
