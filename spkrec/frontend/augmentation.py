"""Making clean speech sound as it would in a room, in noise, or on a telephone line."""

import numpy as np
from scipy.signal import butter, oaconvolve, sosfilt

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.resampling import resampled

TELEPHONE_RATE = 8000
TELEPHONE_BAND = (300, 3400)  # Hz


def _power(samples: Array) -> float:
    return float(np.mean(np.square(samples, dtype=np.float64)))


def with_reverb(samples: Array, response: Array) -> Array:
    """The direct sound keeps its place in time, and the whole keeps its power."""
    if not response.any():
        raise SpkrecError("this impulse response is silent. Remove it.")
    result = oaconvolve(samples, response)[np.abs(response).argmax() :][: len(samples)]
    return result * np.sqrt(_power(samples) / max(_power(result), 1e-20))


def with_noise(samples: Array, noise: Array, snr: float, random: np.random.Generator) -> Array:
    """The noise starts at a random place, and repeats. `snr` is in dB, over the whole utterance."""
    if not noise.any():
        raise SpkrecError("this noise is silent. Remove it.")
    sounding = np.flatnonzero(noise)  # many clips are padded with zeros
    noise = noise[sounding[0] : sounding[-1] + 1]
    part = np.resize(np.roll(noise, -random.integers(len(noise))), len(samples))
    return samples + part * np.sqrt(_power(samples) / max(_power(part), _power(noise) / 10) * 10 ** (-snr / 10))


def telephone_band(samples: Array, rate: int) -> Array:
    """The result is at TELEPHONE_RATE."""
    band = butter(4, TELEPHONE_BAND, "bandpass", fs=TELEPHONE_RATE, output="sos")
    return sosfilt(band, resampled(samples, rate, TELEPHONE_RATE))


def within_full_scale(samples: Array) -> Array:
    return (samples / max(1, np.abs(samples).max(initial=0) / 0.99)).astype(np.float32)
