"""The fixed signal whose vector identifies a network. Stored galleries depend on it, so it must never change."""

import numpy as np

from spkrec.arrays import Array

# The first three formants, in Hz, of the vowels that are spoken in turn.
VOWELS = np.array([[730, 1090, 2440], [270, 2290, 3010], [570, 840, 2410], [530, 1840, 2480], [300, 870, 2240]])
VOWEL_SECONDS = 0.3
FORMANT_WIDTH = 110  # Hz
MEAN_PITCH, PITCH_SWING = 140, 25  # Hz
BREATH = 0.002  # of full scale. Without any noise, quiet bands would hold only rounding errors.


def probe_signal(rate: int) -> Array:
    """Five synthetic vowels. They are close enough to speech that a network treats them as it treats a voice."""
    times = np.arange(round(len(VOWELS) * VOWEL_SECONDS * rate)) / rate
    pitch = MEAN_PITCH + PITCH_SWING * np.sin(2 * np.pi * times)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    harmonics = np.arange(1, rate // 2 // (MEAN_PITCH + PITCH_SWING))

    vowels = []
    for formants, own_phase in zip(VOWELS, np.array_split(phase, len(VOWELS)), strict=True):
        distances = (MEAN_PITCH * harmonics[:, None] - formants) / FORMANT_WIDTH
        strengths = (1 / (1 + distances**2)).sum(axis=1) / np.sqrt(harmonics)
        vowels.append(np.hanning(len(own_phase)) * (np.sin(np.outer(own_phase, harmonics)) @ strengths))
    voiced = np.concatenate(vowels)

    # numpy promises that this generator, unlike its newer ones, gives the same numbers in every version.
    breath = np.random.RandomState(0).standard_normal(len(voiced))
    return (0.5 * voiced / np.abs(voiced).max() + BREATH * breath).astype(np.float32)
