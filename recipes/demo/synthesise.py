"""Synthesise vowel-like voices, heard through two families of channel. Usage: synthesise.py DATA

A voice is a pitch, a vocal tract length and its own way with each vowel. Out of domain, microphones differ in their
broad tilt. In domain they also ripple, which a system that never heard it mistakes for a difference of voice.
"""

import io
import sys
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory
from spkrec.errors import reported
from spkrec.io.data_dir import write_data
from spkrec.io.trials import write_trials
from spkrec.store.files import write_bytes

RATE, SYLLABLE, SYLLABLES = 8000, 1024, 14  # Hz, samples, per utterance
VOWELS = np.array([[730, 1090, 2440], [270, 2290, 3010], [300, 870, 2240], [530, 1840, 2480], [570, 840, 2410]])
FREQUENCIES = np.fft.rfftfreq(SYLLABLE, 1 / RATE)
MELS = np.log1p(FREQUENCIES / 700) / np.log1p(RATE / 1400)
TILTS, RIPPLES = range(1, 4), range(4, 10)  # a channel's log gain is a sum of cosines of these orders
# Each set's speakers, utterances for each, and the size of its channels' ripples.
SETS = {
    "ood": (range(100), 6, 0.03),
    "ind": (range(100, 160), 6, 0.15),
    "enroll": (range(160, 210), 3, 0.15),
    "test": (range(160, 210), 3, 0.15),
}


def cosines(random: np.random.Generator, orders: range, size: float) -> Array:
    return np.exp(size * random.standard_normal(len(orders)) @ np.cos(np.pi * np.outer(orders, MELS)))


def speak(speaker: int, ripple: float, random: np.random.Generator) -> Array:
    voice = np.random.default_rng(speaker)
    formants = VOWELS * voice.lognormal(0, 0.04) * voice.lognormal(0, 0.03, VOWELS.shape)
    pitch, timbre = voice.uniform(90, 130), cosines(voice, range(1, 16), 0.1)

    spoken = formants[random.integers(len(VOWELS), size=SYLLABLES)] * random.lognormal(0, 0.03, (SYLLABLES, 3))
    tract = (1 / (1 + ((FREQUENCIES - spoken[:, :, None]) / 90) ** 2)).sum(axis=1) + 0.02
    cycles = pitch * random.lognormal(0, 0.1, (SYLLABLES, 1)) * np.arange(SYLLABLE + 1) / RATE
    source = np.diff(np.floor(cycles)) + 0.03 * random.standard_normal((SYLLABLES, SYLLABLE))
    spectra = np.fft.rfft(source) * tract * timbre * cosines(random, TILTS, 0.3) * cosines(random, RIPPLES, ripple)
    samples = (np.fft.irfft(spectra) * np.hanning(SYLLABLE) ** 0.5).ravel()
    return 0.5 * samples / np.abs(samples).max() + 3e-4 * random.standard_normal(len(samples))


def main(data: Path) -> None:
    labels = {}
    for number, (name, (speakers, utterances, ripple)) in enumerate(SETS.items()):
        wav_scp, utt2spk = {}, {}
        for speaker in speakers:
            for take in range(utterances):
                utterance = f"voice{speaker:03}-{name}{take}"
                path = data.absolute() / "wav" / f"{utterance}.wav"
                wav_scp[utterance], utt2spk[utterance] = str(path), f"voice{speaker:03}"
                if not path.exists():  # a new date would make the recipe start again
                    samples = speak(speaker, ripple, np.random.default_rng([number, speaker, take]))
                    soundfile.write(content := io.BytesIO(), samples, RATE, format="WAV")
                    write_bytes(path, content.getvalue(), force=True)
        write_data(data / name, DataDirectory.of_files(wav_scp, utt2spk), force=True)
        labels[name] = utt2spk
    write_trials(
        data / "trials", product(labels["enroll"], labels["test"]), labels["enroll"] | labels["test"], force=True
    )


if __name__ == "__main__":
    with reported():
        main(Path(sys.argv[1]))
