"""Random simulated channels: rooms, noises, microphones, distortion, codecs, and a change of speed.

Many are harsh on purpose. The model of strangers can learn how alike such audio makes people only by meeting it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq
from scipy.signal import ShortTimeFFT

from spkrec.arrays import Array
from spkrec.frontend import augmentation
from spkrec.frontend.resampling import resampled
from spkrec.io.codecs import CODECS, Encoding, through_codec, through_ffmpeg

RATE = 16000
DECAY_TO_SILENCE = np.log(1000)  # a room's reverberation time is the time to fall by 60 dB
COLOUR_POINTS = 8  # the gains from which a microphone's or a noise's spectrum is drawn
BABBLE_VOICES = 6
PEAK = 0.5
SPECTROGRAM = ShortTimeFFT(np.hanning(512), hop=128, fs=RATE)
ENCODINGS = (
    *(Encoding("libopus", "ogg", bit_rate) for bit_rate in (5000, 7000, 10000)),
    *(Encoding("libmp3lame", "mp3", bit_rate) for bit_rate in (8000, 16000)),
    Encoding("aac", "mp4", 10000),
)


@dataclass(frozen=True)
class Channel:
    """One kind of audio. Its recordings share these settings, and differ in their details."""

    speed: float = 1.0  # it moves the pitch and the formants, and so gives a population of other people
    reverb_seconds: float = 0.0
    reverb_strength: float = 0.0  # of the reflections, where the direct sound has 1
    noise_colour: Array | None = None  # decibels over the spectrum
    babble: bool = False
    snr: float = 0.0
    microphone: Array | None = None  # decibels over the spectrum
    band: tuple[float, float] | None = None  # Hz
    overdrive: float = 1.0  # the gain before clipping
    codec: str | None = None  # of a telephone line
    encoding: Encoding | None = None  # of a wide band, at a low bit rate
    smearing: float = 0.0  # the share of a turn by which phases are upset, as by a poor vocoder or noise suppressor
    gate: float = 0.0  # the share of the spectrum's weakest points that a noise suppressor removes

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Channel":
        """Each change has its own chance, so that most channels have one to three of them."""

        def happens(chance: float) -> bool:
            return bool(random.random() < chance)

        has_room = happens(0.25)
        has_noise = happens(0.35)
        is_babble = happens(0.3)
        return cls(
            speed=round(float(np.exp(random.uniform(-0.5, 0.5))), 2) if happens(0.25) else 1.0,
            reverb_seconds=random.uniform(0.2, 1.0) if has_room else 0.0,
            reverb_strength=random.uniform(0.3, 1.5),
            noise_colour=_colour(random, tilt=random.uniform(-30, 5)) if has_noise and not is_babble else None,
            babble=has_noise and is_babble,
            snr=random.uniform(3, 25),
            microphone=_colour(random, tilt=random.uniform(-15, 15)) if happens(0.4) else None,
            band=(random.uniform(50, 500), random.uniform(2500, 7000)) if happens(0.2) else None,
            overdrive=random.uniform(2, 20) if happens(0.15) else 1.0,
            codec=CODECS[random.integers(len(CODECS))] if happens(0.25) else None,
            encoding=ENCODINGS[random.integers(len(ENCODINGS))] if happens(0.2) else None,
            smearing=random.uniform(0.2, 1) if happens(0.07) else 0.0,
            gate=random.uniform(0.5, 0.9) if happens(0.07) else 0.0,
        )

    def apply(self, samples: Array, others: Sequence[Array], random: np.random.Generator) -> Array:
        """`others` are utterances from which babble is mixed. The changes come in the order of a real recording."""
        samples = resampled(samples, round(RATE * self.speed), RATE)
        if self.reverb_seconds:
            samples = augmentation.with_reverb(samples, self._room(random))
        if self.babble or self.noise_colour is not None:
            noise = self._noise(len(samples), others, random)
            samples = augmentation.with_noise(samples, noise, self.snr + random.uniform(-5, 5), random)
        if self.microphone is not None:
            samples = _coloured(samples, self.microphone)
        if self.smearing or self.gate:
            samples = self._processed(samples, random)
        if self.band:
            samples = _within(samples, *self.band)
        samples = PEAK * (self.overdrive * samples / np.abs(samples).max()).clip(-1, 1)
        if self.codec:
            narrow = augmentation.within_full_scale(augmentation.telephone_band(samples, RATE))
            samples = resampled(through_codec(narrow, self.codec), augmentation.TELEPHONE_RATE, RATE)
        if self.encoding:
            samples = through_ffmpeg(samples.astype(np.float32), RATE, self.encoding)
        return samples.astype(np.float32)

    def _processed(self, samples: Array, random: np.random.Generator) -> Array:
        spectra = SPECTROGRAM.stft(np.pad(samples, (0, len(SPECTROGRAM.win))))
        spectra *= np.abs(spectra) >= np.quantile(np.abs(spectra), self.gate)
        spectra *= np.exp(2j * np.pi * self.smearing * random.random(spectra.shape))
        return SPECTROGRAM.istft(spectra)[: len(samples)]

    def _room(self, random: np.random.Generator) -> Array:
        size = int(RATE * self.reverb_seconds)
        reflections = random.standard_normal(size) * np.exp(-DECAY_TO_SILENCE * np.arange(size) / size)
        return np.append(1, self.reverb_strength * reflections / np.linalg.norm(reflections))

    def _noise(self, length: int, others: Sequence[Array], random: np.random.Generator) -> Array:
        if self.noise_colour is not None:
            return _coloured(random.standard_normal(length), self.noise_colour)
        voices = [others[number] for number in random.integers(len(others), size=BABBLE_VOICES)]
        return np.sum([np.resize(voice, length) / voice.std() for voice in voices], axis=0)


def _colour(random: np.random.Generator, tilt: float) -> Array:
    return np.linspace(0, tilt, COLOUR_POINTS) + random.normal(0, 5, COLOUR_POINTS)


def _coloured(samples: Array, decibels: Array) -> Array:
    """The gains are spread evenly over the square root of the frequency, which is close to how we hear."""
    places = np.sqrt(2 * rfftfreq(len(samples)))
    gains = 10 ** (np.interp(places, np.linspace(0, 1, len(decibels)), decibels) / 20)
    return irfft(rfft(samples) * gains, len(samples))


def _within(samples: Array, low: float, high: float) -> Array:
    hertz = rfftfreq(len(samples), 1 / RATE)
    return irfft(rfft(samples) * ((low < hertz) & (hertz < high)), len(samples))
