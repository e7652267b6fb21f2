"""From samples to the energy in each mel band, as Kaldi computes it. Every front end goes through here."""

from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, spans

BLOCK_FRAMES = 512  # so many frames and their spectra stay in the processor's cache
GROUP_BANDS = 8  # the processor multiplies eight numbers at once


def fft_size(frame_length: int) -> int:
    """The least power of two that holds a frame."""
    return 1 << (frame_length - 1).bit_length()


def frames_of(samples: Array, length: int, shift: int) -> Array:
    """A view of shape (frames, length). Only frames that fit are in it."""
    samples = np.ascontiguousarray(samples)
    count = (len(samples) - length) // shift + 1
    # numpy's sliding_window_view does the same, but its checks take as long as a short utterance's arithmetic.
    return np.ndarray((count, length), samples.dtype, samples, strides=(shift * samples.itemsize, samples.itemsize))


class _FilterGroup(NamedTuple):
    """Neighbouring filters. They are zero over most of the spectrum, and leaving that out saves most of the work."""

    bands: slice
    columns: slice  # of a spectrum that has a column for each real part and each imaginary part
    weights: Array  # (columns, bands)

    @classmethod
    def of(cls, filters: Array, bands: slice) -> "_FilterGroup":
        weights = np.repeat(filters[bands].T, 2, axis=0).astype(np.float32)
        used = np.flatnonzero(weights.any(axis=1))
        columns = slice(used.min(initial=len(weights)), used.max(initial=0) + 1)
        return cls(bands, columns, weights[columns])


class MelSpectrum:
    """Each frame loses its mean, and is pre-emphasised, windowed and transformed. The filters then sum its power."""

    def __init__(self, window: Array, shift: int, preemphasis: float, filters: Array) -> None:
        """`window` has a frame's length, and `filters` has the shape (bands, FFT size / 2 + 1)."""
        self.length = len(window)
        self.shift = shift
        self._preemphasis = np.float32(preemphasis)
        # numpy's FFT stays in float32 only if it divides by the size, so the window makes up for that.
        size = fft_size(self.length)
        self._window = np.pad(size * window, (0, size - self.length)).astype(np.float32)
        self._averager = np.full(self.length, 1 / self.length, np.float32)
        self._num_bands = len(filters)
        self._filter_groups = [_FilterGroup.of(filters, bands) for bands in spans(len(filters), GROUP_BANDS)]

    def __call__(self, samples: Array) -> Array:
        """Samples (N,) in float32 to energies (frames, bands)."""
        frames = frames_of(samples, self.length, self.shift)
        means = np.vecdot(frames, self._averager)

        # Frames overlap, so the whole signal is pre-emphasised once. Of a frame's mean, that leaves a small share.
        emphasised = np.zeros_like(samples)
        np.multiply(samples[:-1], -self._preemphasis, out=emphasised[1:])
        emphasised += samples
        emphasised_frames = frames_of(emphasised, self.length, self.shift)
        share = 1 - self._preemphasis
        offsets = share * means[:, None]
        first_samples = share * (frames[:, 0] - means)  # a frame does not see the sample before it

        energies = np.empty((len(frames), self._num_bands), np.float32)
        padded = np.zeros((min(len(frames), BLOCK_FRAMES), len(self._window)), np.float32)
        for rows in spans(len(frames), BLOCK_FRAMES):
            block = padded[: rows.stop - rows.start]
            np.subtract(emphasised_frames[rows], offsets[rows], out=block[:, : self.length])
            block[:, 0] = first_samples[rows]
            block *= self._window
            parts = np.fft.rfft(block, norm="forward").view(np.float32)
            np.square(parts, out=parts)
            for group in self._filter_groups:
                np.matmul(parts[:, group.columns], group.weights, out=energies[rows, group.bands])
        return energies
