"""Kaldi's log mel filter bank, exactly as the makers of pretrained networks compute it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkrec.arrays import Array
from spkrec.frontend.filters import TINY, kaldi_mel_filters, window

PREEMPHASIS, LOW_HERTZ = 0.97, 20


class FilterBank:
    """Frames of 25 ms every 10 ms, with snipped edges and no dither."""

    def __init__(self, rate: int, num_bins: int, window_type: str, full_scale: float) -> None:
        self.length, self.shift = rate * 25 // 1000, rate // 100
        self.fft_size = 1 << (self.length - 1).bit_length()
        self.window = (full_scale * window(window_type, self.length)).astype(np.float32)
        self.filters = kaldi_mel_filters(rate, self.fft_size, num_bins, LOW_HERTZ, rate / 2).T

    def __call__(self, samples: Array) -> Array:
        """Samples in [-1, 1] to (frames, bins)."""
        frames = sliding_window_view(samples, self.length)[:: self.shift]
        frames = frames - frames.mean(axis=1, keepdims=True)
        frames[:, 1:] -= PREEMPHASIS * frames[:, :-1]
        frames[:, 0] *= 1 - PREEMPHASIS
        spectra = np.fft.rfft(frames * self.window, self.fft_size)
        return np.log(np.maximum((spectra.real**2 + spectra.imag**2) @ self.filters, TINY))
