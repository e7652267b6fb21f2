"""The rhythm of a recording: a short description that survives a new codec, rate or volume, and tells copies apart.

The loudness of each frequency band rises and falls in a way that no second utterance repeats. The sizes of that
curve's Fourier coefficients keep this detail, and do not change when a codec delays the sound or pads it.
"""

from collections.abc import Iterator

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.frontend.filters import kaldi_mel_filters
from spkrec.frontend.spectrum import MelSpectrum, fft_size
from spkrec.frontend.streams import Stream

NUM_BANDS = 12
LOW_HERTZ, HIGH_HERTZ = 300, 3300  # what a telephone keeps
FRAME_SECONDS, SHIFT_SECONDS = 0.032, 0.008
BEATS = np.linspace(3, 30, 32)  # rates of change, in Hz. Slower ones are much alike in all speech.
FLOOR = 0.1  # of a band's usual coefficient, so that the logarithm does not magnify a codec's noise
SIZE = NUM_BANDS * len(BEATS)
HEARD_SECONDS = 60  # of a long recording. This is more than an announcement that many calls may begin with.


class Listener:
    """Passes a stream on, and keeps enough of it to give its rhythm afterwards."""

    def __init__(self, stream: Stream, rate: int) -> None:
        self._stream = stream
        self._rate = rate
        self._heard = [np.empty(0, np.float32)]
        self._count = 0
        self.rhythm = np.zeros(SIZE, np.float32)

    def __iter__(self) -> Iterator[Array]:
        for block in self._stream:
            if (room := HEARD_SECONDS * self._rate - self._count) > 0:
                self._heard.append(block[:room])
            self._count += len(block)
            yield block
        self.rhythm = rhythm(np.concatenate(self._heard), self._rate)
        self._heard.clear()

    @property
    def seconds(self) -> float:
        return self._count / self._rate


def rhythm(samples: Array, rate: int) -> Array:
    """A unit vector of SIZE numbers. It is zero for a recording that is silent or too short."""
    length, shift = round(FRAME_SECONDS * rate), round(SHIFT_SECONDS * rate)
    if len(samples) < 2 * length:
        return np.zeros(SIZE, np.float32)
    filters = kaldi_mel_filters(rate, fft_size(length), NUM_BANDS, LOW_HERTZ, HIGH_HERTZ)
    spectrum = MelSpectrum(np.hanning(length), shift, preemphasis=0, filters=filters)
    loudness = np.sqrt(spectrum(samples))  # (frames, bands)

    # The differences leave out steady noise, and the step that it would make at the recording's ends.
    changes = np.diff(loudness, axis=0)
    times = np.arange(len(changes)) * shift / rate
    sizes = np.abs(np.exp(-2j * np.pi * np.outer(BEATS, times)) @ changes)  # (beats, bands)
    usual = sizes.mean(axis=0)
    if not usual.all():
        return np.zeros(SIZE, np.float32)
    detail = np.log(sizes / usual + FLOOR)
    detail -= detail.mean(axis=0)
    detail -= detail.mean(axis=1, keepdims=True)  # what all bands share is much alike in all speech, too
    return unit_length(detail.ravel()).astype(np.float32)
