"""Kaldi's log mel filter bank, exactly as the makers of pretrained networks compute it."""

import numpy as np

from spkrec.arrays import Array
from spkrec.frontend.filters import TINY, kaldi_mel_filters, window
from spkrec.frontend.spectrum import MelSpectrum, fft_size

# Kaldi's defaults, which the makers keep.
FRAME_SECONDS, SHIFT_SECONDS = 0.025, 0.01
PREEMPHASIS = 0.97
LOW_HERTZ = 20


class FilterBank:
    """It snips the edges, and adds no dither."""

    def __init__(self, rate: int, num_bins: int, window_type: str, full_scale: float) -> None:
        length = round(FRAME_SECONDS * rate)
        shift = round(SHIFT_SECONDS * rate)
        filters = kaldi_mel_filters(rate, fft_size(length), num_bins, LOW_HERTZ, rate / 2)
        self._spectrum = MelSpectrum(full_scale * window(window_type, length), shift, PREEMPHASIS, filters)

    def __call__(self, samples: Array) -> Array:
        """Samples in [-1, 1] to (frames, bins)."""
        return np.log(np.maximum(self._spectrum(samples), TINY))
