"""What a recording sounds like, apart from what is said: its bandwidth, noise, reverberation and distortion.

A speaker's vector is made to hide these things. A system compares them with those of its own training audio, to notice
a recording of another kind. They are never used to recognise a person, because they would recognise the microphone.
"""

import numpy as np

from spkrec.arrays import Array
from spkrec.frontend.filters import kaldi_mel_filters
from spkrec.frontend.spectrum import MelSpectrum, fft_size
from spkrec.frontend.streams import SOUND_BANDS, SOUND_SIZE

LOW_HERTZ = 20
FRAME_SECONDS, SHIFT_SECONDS = 0.025, 0.01
PREEMPHASIS = 0.97  # as in Kaldi. Without it, the strong low bands would leak into the empty high ones.
FLOOR = 1e-7  # 70 dB below the speech. What lies lower is rounding, and differs between file formats.
TINY = 1e-20

# A sound holds, in this order:
#   the shape of the spectrum in the louder half of the frames, for each band
#   the standard deviation of each band's level, which noise and reverberation lower
#   the mean change of level from one frame to the next, which reverberation lowers
#   the log of the samples' peakedness, which clipping lowers


class SoundMeter:
    def __init__(self, rate: int) -> None:
        length = round(FRAME_SECONDS * rate)
        filters = kaldi_mel_filters(rate, fft_size(length), SOUND_BANDS, LOW_HERTZ, rate / 2)
        self._spectrum = MelSpectrum(np.hanning(length), round(SHIFT_SECONDS * rate), PREEMPHASIS, filters)

    def __call__(self, samples: Array) -> Array:
        """Samples (N,) to a sound (SOUND_SIZE,). It does not depend on the volume."""
        least = self._spectrum.length + self._spectrum.shift
        samples = np.pad(samples - samples.mean(), (0, max(0, least - len(samples))))
        energies = self._spectrum(samples)  # (frames, bands)
        totals = energies.sum(axis=1)
        is_loud = totals >= np.median(totals)
        levels = np.log(energies / (totals[is_loud].mean() + TINY) + FLOOR)

        shape = levels[is_loud].mean(axis=0)
        change = np.abs(np.diff(levels, axis=0)).mean()
        squares = np.square(samples, dtype=np.float64)
        peakedness = (squares @ squares / len(squares) + TINY**2) / (np.mean(squares) + TINY) ** 2
        return np.hstack([shape - shape.mean(), levels.std(axis=0), change, np.log(peakedness)]).astype(np.float32)


class SoundOfPieces:
    """The sound of a long recording is the mean of its pieces' sounds."""

    def __init__(self, meter: SoundMeter) -> None:
        self._meter = meter
        self._weighted_sum = np.zeros(SOUND_SIZE)
        self._num_samples = 0

    def add(self, samples: Array) -> None:
        if len(samples):
            self._weighted_sum += len(samples) * self._meter(samples)
            self._num_samples += len(samples)

    def result(self) -> Array:
        return (self._weighted_sum / max(self._num_samples, 1)).astype(np.float32)
