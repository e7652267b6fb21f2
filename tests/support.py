"""Ways to run spkrec, and simulated data to run it on."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from scipy.signal import lfilter

from spkrec.backend.speakers import Labelled
from spkrec.cli.main import spkrec
from spkrec.data.vectors import Vectors
from spkrec.diarization.turns import turns_of
from spkrec.io.rttm import read_rttm
from spkrec.system.system import System

ROOT = Path(__file__).resolve().parent.parent


def needs(available, reason):
    if not available:
        (pytest.fail if os.environ.get("SPKREC_TEST_NO_SKIP") else pytest.skip)(reason)


def needs_kaldi():
    needs(shutil.which("ivector-plda-scoring"), "put Kaldi's programs on PATH")


def run(*parts):
    """A string is split into words. Anything else, such as a Path, is one word."""
    words = [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]
    return CliRunner().invoke(spkrec, words, prog_name="spkrec", catch_exceptions=False)


def ok(*parts):
    result = run(*parts)
    assert result.exit_code == 0, result.output
    return result


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*parts, naming=()):
    """The command must fail with one message that holds each of `naming`, and change no file."""
    before = snapshot()
    result = run(*parts)
    assert result.exit_code != 0, result.output
    assert result.stderr.count("Error:") == 1, result.stderr
    for text in naming:
        assert text in result.stderr
    assert snapshot() == before
    return result.stderr


def shell(*command, check=True, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def metrics(*parts):
    return json.loads(ok("evaluate --json --bootstrap 0", *parts).stdout)


def score_column(path):
    return np.array([float(line.split()[2]) for line in Path(path).read_text().splitlines()])


def stored(path, name):
    """A dataset, read with plain h5py from a file or a folder of shards."""
    path = Path(path)
    parts = []
    for file in sorted(path.glob("[0-9]*.h5"), key=lambda shard: int(shard.stem)) if path.is_dir() else [path]:
        with h5py.File(file) as archive:
            dataset = archive[name]
            parts.append(dataset.asstr()[()] if dataset.dtype == object else dataset[()])
    return np.concatenate(parts)


def random_cov(random, dim, rank=None):
    factor = random.standard_normal((dim, rank or 2 * dim))
    return factor @ factor.T / factor.shape[1]


def gaussian(random, mean, cov, count):
    """numpy's default method is an SVD, whose signs differ between processors. A Cholesky factor is unique."""
    return random.multivariate_normal(mean, cov, count, method="cholesky")


class Domain:
    """A known two-covariance model. Domains share their speakers' covariance and differ in channel and mean."""

    def __init__(self, dim, seed, spread=1.0):
        self.random = np.random.default_rng(seed)
        self.across = spread * random_cov(np.random.default_rng(0), dim)
        self.within = 0.3 * np.eye(dim) + random_cov(self.random, dim, max(1, dim // 4))
        self.mean = self.random.standard_normal(dim)

    def draw(self, num_speakers, utterances):
        speakers = np.repeat(np.arange(num_speakers), utterances)
        centres = gaussian(self.random, self.mean, self.across, num_speakers)
        return centres[speakers] + gaussian(self.random, 0 * self.mean, self.within, len(speakers)), speakers

    def labelled(self, num_speakers, utterances):
        return Labelled(*self.draw(num_speakers, utterances))


def write_set(stem, vectors, speakers):
    """STEM.npz and STEM.utt2spk. Returns the ids and the speakers."""
    stem = Path(stem)
    ids = [f"{stem.name}{speaker:03}-{row:04}" for row, speaker in enumerate(speakers)]
    np.savez(f"{stem}.npz", ids=ids, vectors=vectors.astype(np.float32))
    Path(f"{stem}.utt2spk").write_text("".join(f"{name} {name.split('-')[0]}\n" for name in ids))
    return ids, speakers


def voice(speaker=0, utterance=0, seconds=1.0, rate=8000):
    """Noise through resonances that depend on the speaker, in four changing bursts."""
    pitches = np.random.default_rng(speaker).uniform(0.2, 2.8, (4, 2))
    random = np.random.default_rng([speaker, utterance, 1])
    bursts = []
    for angles in random.permutation(pitches):
        poles = 0.93 * np.exp(1j * np.concatenate([angles, -angles]))
        burst = lfilter([1], np.poly(poles).real, random.standard_normal(int(seconds * rate / 4)))
        bursts.append(burst / np.abs(burst).max())
    return 0.5 * np.concatenate(bursts)


def write_recordings(folder, speakers, utterances, seconds=1.0):
    for speaker in speakers:
        (folder / f"speaker {speaker}").mkdir(parents=True)
        for utterance in range(utterances):
            soundfile.write(
                folder / f"speaker {speaker}/take {utterance}.wav", voice(speaker, utterance, seconds), 8000
            )


def write_experiment(data):
    """The smallest inputs of the challenge recipe, with settings to suit. Returns its arguments but the last."""
    for name, speakers in {"ood": range(10), "ind": range(10, 18), "eval": range(20, 26)}.items():
        write_recordings(data / "audio" / name, speakers, 4)
        ok("make-data", data / "audio" / name, data / name)
    ok("make-trials", data / "eval", data / "trials")
    return [
        "--conf",
        write_small_settings(data / "conf"),
        *(data / name for name in ("ood", "ind", "eval", "eval", "trials")),
    ]


def write_small_settings(folder):
    folder.mkdir()
    (folder / "ubm.conf").write_text("--num-gauss=4\n--num-iters=2\n")
    (folder / "tvm.conf").write_text("--ivector-dim=4\n--num-iters=2\n")
    (folder / "sweep.conf").write_text("--num-speakers=6\n--alphas=0.5\n--draws=2\n--no-auto\n")
    return folder


def require_kaldis_rules(folder):
    """The rules of Kaldi's validate_data_dir.sh, for a directory without features or text."""
    lists = {
        path.name: [line.split() for line in path.read_text().splitlines()]
        for path in Path(folder).iterdir()
        if path.is_file()
    }
    keys = {name: [row[0].encode() for row in rows] for name, rows in lists.items()}
    assert all(ids == sorted(set(ids)) for ids in keys.values())
    assert lists["utt2spk"] == sorted(lists["utt2spk"], key=lambda row: row[1].encode())
    assert lists["utt2spk"] == [[name, speaker] for speaker, *names in lists["spk2utt"] for name in names]
    assert keys["utt2spk"] == keys.get("segments", keys["wav.scp"]) == keys.get("utt2uniq", keys["utt2spk"])
    assert all(len(row) == 4 and float(row[2]) < float(row[3]) for row in lists.get("segments", []))
    assert "segments" not in lists or sorted({row[1].encode() for row in lists["segments"]}) == keys["wav.scp"]


class Voices:
    """Simulated embeddings: a common mean, a few channel directions, and noise that grows as the seconds fall."""

    def __init__(self, seed=0, noise=1.0, dim=48):
        fixed, self.random, self.noise = np.random.default_rng(99), np.random.default_rng(seed), noise
        self.mean, self.channels, self.scales = fixed.normal(0, 0.7, dim), fixed.normal(0, 0.4, (4, dim)), 1

    def draw(self, num_speakers, utterances, seconds=None):
        speakers, normal, dim = (
            np.repeat(np.arange(num_speakers), utterances),
            self.random.standard_normal,
            len(self.mean),
        )
        count = len(speakers)
        seconds = np.exp(self.random.uniform(0, 2, count)) if seconds is None else np.full(count, seconds)
        noise = normal((count, 4)) @ self.channels + 1.4 * normal((count, dim)) / np.sqrt(seconds)[:, None]
        values = self.scales * (self.mean + normal((num_speakers, dim))[speakers] + self.noise * noise)
        return Vectors([f"u{k}" for k in range(count)], values.astype(np.float32), seconds), speakers


def own_method_example():
    """The manual's whole example of a user's own adaptation method."""
    return (ROOT / "docs/own-methods.md").read_text().split("```python\n")[1].split("```")[0]


def turns_in(rttm):
    return {recording: turns_of(speakers) for recording, speakers in read_rttm(Path(rttm)).speakers.items()}


def like_campplus(num_speakers, utterances, seed=0, without=None, system=Path("default")):
    """Simulated vectors with a ready-made system's mean and speakers. They do not vary along `without`."""
    space, random = System.load_lazily(system).fusion.describer.space, np.random.default_rng(seed)
    dim, speakers = len(space.mean), np.repeat(np.arange(num_speakers), utterances)
    cov = space.across_cov / dim + 1e-9 * np.eye(dim)
    values = gaussian(random, space.mean / 2, cov, num_speakers)[speakers]
    values += gaussian(random, 0 * space.mean, cov / 4, len(speakers))
    if without is not None:
        values -= np.outer(values @ without, without)
    return Vectors([f"u{row}" for row in range(len(values))], 6 * values, np.full(len(values), 4.0)), speakers


RATE, TURN_SECONDS, PAUSE_SECONDS = 8000, 5, 0.5


def talk(*speakers, first_take=10):
    """A turn of five seconds for each entry, and a pause after it. None is a silent turn."""
    parts = []
    for turn, speaker in enumerate(speakers):
        takes = range(first_take + 10 * turn, first_take + 10 * turn + TURN_SECONDS)
        parts += [np.zeros(RATE) if speaker is None else voice(speaker, take) for take in takes]
        parts.append(np.zeros(int(PAUSE_SECONDS * RATE)))
    return np.concatenate(parts)


def write_audio(path, samples):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    soundfile.write(path, samples, RATE)
