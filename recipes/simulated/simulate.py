"""Draw vectors from two Gaussian domains, with the paper's counts. Usage: simulate.py DIVIDE DATA

The domains share a decaying spectrum of speaker variance and white noise. Each has its own mean, its own channel
subspace, and a little speaker variance of its own. The sizes of these were set so that the out-of-domain and
in-domain error rates are of the paper's order, so that much agreement is put in and is no finding.
"""

import sys
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError, reported
from spkrec.io.trials import write_trials
from spkrec.io.vectors import write_vectors
from spkrec.store.files import write_lines

DIM = 600
TRAINING = {"ood": (3114, 33_039), "ind": (3790, 36_470)}  # speakers and utterances
EVALUATION_SPEAKERS, ENROLMENTS, TESTS, TARGETS, NONTARGETS = 430, 4267, 767, 7169, 408_950
SPEAKER_VARIANCE, CHANNEL_VARIANCE, OWN_SPEAKER_VARIANCE, MEAN_SHIFT = 4.5, 4.5, 0.3, 0.45


class Domain:
    def __init__(self, shared: Array, random: np.random.Generator) -> None:
        dim = len(shared)

        def subspace(variance: float, rank: int) -> Array:
            spectrum = variance / (1 + 5 * np.arange(rank) / rank)
            return np.sqrt(spectrum)[:, None] * np.linalg.qr(random.standard_normal((dim, rank)))[0].T

        self.random = random
        self.voices = np.vstack([shared, subspace(OWN_SPEAKER_VARIANCE, dim // 12 + 1)])
        self.channels = subspace(CHANNEL_VARIANCE, dim // 6 + 1)
        self.mean = MEAN_SHIFT * random.standard_normal(dim)

    def utterances(self, speakers: Array) -> Array:
        """A vector for each speaker number."""
        normal = self.random.standard_normal
        centres = self.mean + normal((speakers.max() + 1, len(self.voices))) @ self.voices
        vectors = normal((len(speakers), len(self.channels))) @ self.channels + centres[speakers]
        return (vectors + normal(vectors.shape)).astype(np.float32)


def speaker_numbers(num_speakers: int, num_utterances: int, random: np.random.Generator) -> Array:
    """Everyone has an utterance, and some have many more: the paper's counts vary by about 8 around 10."""
    shares = random.gamma(1.6, size=num_speakers)
    return np.repeat(
        np.arange(num_speakers), 1 + random.multinomial(num_utterances - num_speakers, shares / shares.sum())
    )


def write_set(folder: Path, group: str, speakers: Array, vectors: Array) -> dict[str, str]:
    utt2spk = {
        f"{group}{speaker:04}-{folder.name}{utterance:05}": f"{group}{speaker:04}"
        for utterance, speaker in enumerate(speakers)
    }
    write_vectors(folder / "vectors.h5", Vectors(list(utt2spk), vectors), force=True)
    write_lines(folder / "utt2spk", map(" ".join, utt2spk.items()), force=True)
    return utt2spk


def main(divide: int, data: Path) -> None:
    if divide > 20:
        raise SpkrecError("--divide leaves too few speakers. Give at most 20.")
    random, dim = np.random.default_rng(0), DIM // divide
    spectrum = SPEAKER_VARIANCE / (1 + np.arange(dim) / 4)
    shared = np.sqrt(spectrum)[:, None] * np.linalg.qr(random.standard_normal((dim, dim)))[0]
    domains = {name: Domain(shared, random) for name in TRAINING}
    for name, (num_speakers, num_utterances) in TRAINING.items():
        speakers = speaker_numbers(num_speakers // divide, num_utterances // divide, random)
        write_set(data / name, name, speakers, domains[name].utterances(speakers))

    sides = [
        np.sort(np.arange(utterances // divide) % (EVALUATION_SPEAKERS // divide)) for utterances in (ENROLMENTS, TESTS)
    ]
    vectors = np.split(domains["ind"].utterances(np.concatenate(sides)), [len(sides[0])])
    enroll, test = (
        write_set(data / n, "eval", s, v) for n, s, v in zip(("enroll", "test"), sides, vectors, strict=True)
    )
    same = (sides[0][:, None] == sides[1]).ravel()
    chosen = [random.permutation(np.flatnonzero(kind))[:n] for kind, n in ((same, TARGETS), (~same, NONTARGETS))]
    rows, columns = np.divmod(np.sort(np.concatenate(chosen)), len(test))
    pairs = zip(np.array(list(enroll))[rows].tolist(), np.array(list(test))[columns].tolist(), strict=True)
    write_trials(data / "trials", pairs, enroll | test, force=True)


if __name__ == "__main__":
    with reported():
        main(int(sys.argv[1]), Path(sys.argv[2]))
