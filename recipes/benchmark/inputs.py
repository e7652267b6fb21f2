"""Make the benchmark's inputs, in the working directory. Usage: inputs.py audio|joined|utterances|scale DIVIDE"""

import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from spkrec.arrays import Array, spans
from spkrec.data.directory import DataDirectory
from spkrec.errors import reported
from spkrec.io import kaldi
from spkrec.io.data_dir import read_data, write_data
from spkrec.io.lists import read_labels
from spkrec.io.trials import write_trials
from spkrec.ivector.model import Ubm
from spkrec.ivector.posteriors import Aligner
from spkrec.store.archive import Stamp
from spkrec.store.files import write_lines
from spkrec.store.models import load_ubm
from spkrec.store.utterances import UtteranceArchive, write_utterances

SETS = ("ood", "ind", "enroll", "test")
UTTERANCE_FRAMES, PIECE_FRAMES = 15_000, 1000
UTTERANCES = {"few": 10, "many": 110}  # Kaldi's E-step works in hundreds
STATISTICS_UTTERANCES = 2560
JOINED = 3  # utterances make one. That leaves just enough of them for a PLDA of 600 dimensions.
TESTED_SPEAKERS = 20


def audio(divide: int) -> None:
    """Copy the protocol as 16-bit WAV, which both sides read. A smaller run keeps fewer speakers."""
    Path("data/wav").mkdir(parents=True, exist_ok=True)
    labels = {}
    for name in SETS:
        utt2spk = read_labels(Path("protocol", name)).speakers
        kept = sorted(set(utt2spk.values()))[::divide]
        labels[name] = {utterance: speaker for utterance, speaker in utt2spk.items() if speaker in kept}
        wav_scp = {utterance: f"data/wav/{utterance}.wav" for utterance in labels[name]}
        for utterance in read_data(Path("protocol", name)).utterances:
            if utterance.id in wav_scp:
                samples, rate = soundfile.read(utterance.source)
                soundfile.write(wav_scp[utterance.id], samples.clip(-1, 1), rate, "PCM_16")
        write_data(Path("data", name), DataDirectory.of_files(wav_scp, labels[name]), force=True)
    _write_all_trials(labels["enroll"], labels["test"])


def joined(divide: int) -> None:
    """Fewer and longer utterances. At the paper's size, each one costs Kaldi seconds, however short it is."""
    Path("data/wav").mkdir(parents=True, exist_ok=True)
    labels: dict[str, dict[str, str]] = {}
    for name in ("ood", "enroll", "test"):
        data = read_data(Path("../protocol", name))
        labels[name] = {}
        for speaker in data.speakers[: None if name == "ood" else TESTED_SPEAKERS : divide]:
            own = [utterance for utterance in data.utterances if data.labels.speakers[utterance.id] == speaker]
            for first, *others in (own[part] for part in spans(len(own), JOINED)):
                samples = np.concatenate([soundfile.read(utterance.source)[0] for utterance in (first, *others)])
                soundfile.write(f"data/wav/{first.id}.wav", samples.clip(-1, 1), 16000, "PCM_16")
                labels[name][first.id] = speaker
        wav_scp = {utterance: f"data/wav/{utterance}.wav" for utterance in labels[name]}
        write_data(Path("data", name), DataDirectory.of_files(wav_scp, labels[name]), force=True)
    _write_all_trials(labels["enroll"], labels["test"])


def _write_all_trials(enroll: dict[str, str], test: dict[str, str]) -> None:
    write_trials(Path("data/trials"), product(sorted(enroll), sorted(test)), enroll | test, force=True)


def kaldi_gmm(ubm: Ubm) -> Iterable[str]:
    yield "<DiagGMM>"
    parts = {"WEIGHTS": ubm.weights[None], "MEANS_INVVARS": ubm.means / ubm.variances, "INV_VARS": 1 / ubm.variances}
    for name, rows in parts.items():
        yield f"<{name}> [ " + "\n".join(" ".join(map(str, row)) for row in rows) + " ]"
    yield "</DiagGMM> "


def utterances(divide: int) -> None:
    """Join real utterances until each is as long as a side of a call."""
    archives = [UtteranceArchive(Path(f"ours/{name}.feats.h5"), "features") for name in SETS]
    frames = np.concatenate([batch.data for archive in archives for batch in archive.batches()])
    stored, length = load_ubm(Path("ours/big.ubm.h5")), UTTERANCE_FRAMES // divide
    write_lines(Path("kaldi/big.ubm.txt"), kaldi_gmm(stored.model), force=True)
    for size, count in UTTERANCES.items():
        ids, long = [f"u{k:03}" for k in range(count)], np.resize(frames, (count, length, frames.shape[1]))
        kaldi.write_ark(Path(f"kaldi/{size}.feats"), ids, long, force=True)
        with write_utterances(
            Path(f"ours/{size}.feats.h5"), archives[0].archive.stamp, frames.shape[1:], force=True
        ) as writer:
            for name, utterance in zip(ids, long, strict=True):
                writer.add([name], utterance)

    # Statistics add, so many different utterances can be had from one pass over the frames.
    pieces = np.array(list(Aligner(stored.model).stream(np.array_split(frames, len(frames) // PIECE_FRAMES))))
    random, stamp = np.random.default_rng(0), Stamp("statistics", lineage=stored.lineage)
    with write_utterances(Path("ours/big.stats.h5"), stamp, pieces.shape[1:], force=True) as writer:
        for k in range(STATISTICS_UTTERANCES):
            writer.add([f"u{k}"], random.choice(pieces, UTTERANCE_FRAMES // PIECE_FRAMES).sum(axis=0, keepdims=True))


def scale(divide: int) -> None:
    sources = [utterance.source for name in SETS for utterance in read_data(Path("data", name)).utterances]
    for times in (1, 10):
        write_lines(
            Path(f"scale/x{times}/wav.scp"), (f"u{k} {path}" for k, path in enumerate(sources * times)), force=True
        )
    speech = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in sources[:1000]])
    for name, seconds, copies in (("hour", 3600, 1), ("calls", 300, 100)):
        soundfile.write(f"scale/{name}.wav", np.resize(speech, 16000 * seconds // divide), 16000)
        # Each line spells the path differently, so that it counts as a recording of its own.
        write_lines(
            Path("scale", name, "wav.scp"), (f"u{k} {'./' * k}scale/{name}.wav" for k in range(copies)), force=True
        )

    random, count = np.random.default_rng(0), 1_000_000 // divide**2 // 20 * 20
    vectors: Array = random.standard_normal((count, 256), np.float32)
    vectors += np.repeat(0.4 * random.standard_normal((count // 20, 256), np.float32), 20, axis=0)
    ids = [f"u{k}" for k in range(count)]
    np.savez("scale/million.npz", ids=ids, vectors=vectors)
    write_lines(Path("scale/million.utt2spk"), (f"u{k} s{k // 20}" for k in range(count)), force=True)
    side = count // 10
    np.savez("scale/side.npz", ids=ids[:side], vectors=vectors[:side])
    write_lines(
        Path("scale/sparse.trials"),
        (f"u{a} u{b}" for a, b in random.integers(side, size=(count, 2)).tolist()),
        force=True,
    )
    labels = ("nontarget", "target")
    enroll, test = range(0, count // 50, 2), range(1, count // 100, 2)
    rows = ("\n".join([f"u{a} u{b} {labels[a // 20 == b // 20]}" for b in test]) for a in enroll)
    write_lines(Path("scale/dense.trials"), rows, force=True)


if __name__ == "__main__":
    with reported():
        {"audio": audio, "joined": joined, "utterances": utterances, "scale": scale}[sys.argv[1]](int(sys.argv[2]))
