"""Simulated speech, which shows how large the numbers inside a network get. No recording needs to ship for that."""

import numpy as np

from spkrec.arrays import Array

RATE = 16000
PITCHES = (85, 300)  # Hz, from a low man's voice to a child's
THROAT_SCALES = (0.85, 1.3)  # of the formants
LOWEST_FORMANTS, HIGHEST_FORMANTS = np.array([270, 850, 2200, 3300]), np.array([800, 2200, 3000, 4200])  # Hz
FORMANT_POLE = 0.975  # its width is about 130 Hz
SOUND_COUNTS, SOUND_SECONDS, PAUSE_SECONDS = (4, 12), (0.08, 0.35), (0, 0, 0.05, 0.3)
HISS_SHARE, HISS_LEVEL, BREATH = 0.25, 0.2, 0.01
NOISE_DECIBELS = (15, 70)  # below the speech
TELEPHONE_SHARE, TELEPHONE_HERTZ = 1 / 3, 3800
LEVEL = 0.1


def babble(seed: int) -> Array:
    """Two or three seconds of one voice, at RATE."""
    random = np.random.RandomState(seed)  # unlike numpy's newer generators, it never changes
    pitch, throat = random.uniform(*PITCHES), random.uniform(*THROAT_SCALES)
    parts = []
    for _ in range(random.randint(*SOUND_COUNTS)):
        length = int(RATE * random.uniform(*SOUND_SECONDS))
        is_hiss = random.rand() < HISS_SHARE
        sound = HISS_LEVEL * np.diff(random.randn(length + 1)) if is_hiss else _vowel(length, pitch, throat, random)
        parts.append(random.uniform(0.3, 1) * np.sqrt(np.hanning(length)) * sound)
        parts.append(np.zeros(int(RATE * random.choice(PAUSE_SECONDS))))
    samples = np.concatenate(parts)
    samples += 10 ** (-random.uniform(*NOISE_DECIBELS) / 20) * random.randn(len(samples))
    if random.rand() < TELEPHONE_SHARE:
        is_passed = np.fft.rfftfreq(len(samples), 1 / RATE) < TELEPHONE_HERTZ
        samples = np.fft.irfft(np.fft.rfft(samples) * is_passed)
    return (LEVEL * samples).astype(np.float32)


def _vowel(length: int, pitch: float, throat: float, random: np.random.RandomState) -> Array:
    """Pulses with a gliding pitch, through four resonances."""
    glide = np.exp(random.normal(0, 0.1) + random.normal(0, 0.5) * np.arange(length) / RATE)
    pulses = np.diff(np.floor(np.cumsum(pitch * glide) / RATE), prepend=0)
    spectrum = np.fft.rfft(pulses - pulses.mean() + BREATH * random.randn(length))
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(length))
    for formant in throat * random.uniform(LOWEST_FORMANTS, HIGHEST_FORMANTS):
        spectrum /= 1 - 2 * FORMANT_POLE * np.cos(2 * np.pi * formant / RATE) * delay + (FORMANT_POLE * delay) ** 2
    vowel = np.fft.irfft(spectrum, length)
    return vowel / vowel.std()
