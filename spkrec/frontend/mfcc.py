"""Mel-frequency cepstral coefficients, framed and scaled as in Kaldi."""

from collections.abc import Iterable, Iterator

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.frontend.filters import TINY, mel_filters, window
from spkrec.frontend.settings import FrontEnd
from spkrec.frontend.spectrum import MelSpectrum, fft_size, frames_of

FULL_SCALE = 32768  # Kaldi's energy thresholds assume 16-bit samples
BLOCK_FRAMES = 2048


class Mfcc:
    """The fixed matrices of one front end. Calling it turns a stream of samples in [-1, 1] into cepstra."""

    def __init__(self, settings: FrontEnd) -> None:
        self.settings = settings
        length, emphasis = settings.frame_samples, settings.preemphasis_coefficient
        size = fft_size(length)
        shape = window(settings.window_type, length)
        filters = mel_filters(settings.rate, size, settings.num_mel_bins, settings.low_freq, settings.top_freq)
        self.spectrum = MelSpectrum(FULL_SCALE * shape, settings.shift_samples, emphasis, filters)
        angles = 2 * np.pi * np.arange(filters.shape[1]) / size
        noise_power = settings.dither**2 * (shape @ shape) * (1 + emphasis**2 - 2 * emphasis * np.cos(angles))
        self.noise_floor = (filters @ noise_power + TINY).astype(np.float32)
        self.cosines = _liftered_dct(settings.num_mel_bins, settings.num_ceps, settings.cepstral_lifter)

    def __call__(self, blocks: Iterable[Array]) -> tuple[Array, Array]:
        """Return cepstra (frames, num_ceps) and log energies (frames,)."""
        parts = [self._transform(samples) for samples in _whole_frames(blocks, self.settings)]
        if not parts:
            return np.empty((0, self.settings.num_ceps), np.float32), np.empty(0, np.float32)
        cepstra, energies = zip(*parts, strict=True)
        return np.concatenate(cepstra), np.concatenate(energies)

    def _transform(self, samples: Array) -> tuple[Array, Array]:
        settings = self.settings
        length = settings.frame_samples
        energy = FULL_SCALE**2 * _energies(samples, length, settings.shift_samples) + length * settings.dither**2
        log_energy = np.log(np.maximum(energy, max(settings.energy_floor, TINY)))
        cepstra = np.log(self.spectrum(samples) + self.noise_floor) @ self.cosines
        if settings.use_energy:
            cepstra[:, 0] = log_energy
        return cepstra, log_energy


def _energies(samples: Array, length: int, shift: int) -> Array:
    """Each frame's sum of squares about its own mean."""
    frames = frames_of(samples - samples.mean(), length, shift)  # a large offset would cost float32 its digits
    sums = np.vecdot(frames, np.ones(length, np.float32))
    return (np.vecdot(frames, frames) - sums**2 / length).clip(0)


def _whole_frames(blocks: Iterable[Array], settings: FrontEnd) -> Iterator[Array]:
    """Cut a stream into overlapping pieces that each hold a whole number of frames."""
    length, shift = settings.frame_samples, settings.shift_samples
    lead = 0 if settings.snip_edges else length // 2 - shift // 2
    step, piece = BLOCK_FRAMES * shift, (BLOCK_FRAMES - 1) * shift + length
    held, total, done = np.empty(0, np.float32), 0, 0
    for block in blocks:
        held = np.concatenate([held, block], dtype=np.float32) if len(held) else block
        if total < length <= total + len(block):
            held = np.concatenate([held[:lead][::-1], held], dtype=np.float32)
        total += len(block)
        while len(held) >= piece + length:  # a frame is held back, to be mirrored if the stream ends here
            yield held[:piece]
            held, done = held[step:], done + BLOCK_FRAMES
    if total < length:
        return
    num_frames = (total - length) // shift + 1 if settings.snip_edges else (total + shift // 2) // shift
    held = np.concatenate([held, held[: -length - 1 : -1]])
    for frames in spans(num_frames - done, BLOCK_FRAMES):
        yield held[frames.start * shift : (frames.stop - 1) * shift + length]


def _liftered_dct(num_bins: int, num_ceps: int, lifter: float) -> Array:
    order = np.arange(num_ceps)
    cosines = np.sqrt(2 / num_bins) * np.cos(np.pi / num_bins * np.outer(np.arange(num_bins) + 0.5, order))
    cosines[:, 0] /= np.sqrt(2)
    if lifter:
        cosines *= 1 + lifter / 2 * np.sin(np.pi * order / lifter)
    return cosines.astype(np.float32)
