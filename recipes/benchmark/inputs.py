"""Make the benchmark's inputs, in the working directory. Usage: inputs.py audio|cuts|scale DIVIDE"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.errors import reported
from spkrec.io import kaldi
from spkrec.io.archive import Stamp
from spkrec.io.data_dir import read_cuts, write_data_dir
from spkrec.io.files import write_lines
from spkrec.io.lists import read_utt2spk
from spkrec.io.models import load_ubm
from spkrec.io.trials import write_trials
from spkrec.io.utterances import Utterances, write_utterances
from spkrec.ivector.model import Ubm
from spkrec.ivector.posteriors import Aligner

SETS = ("ood", "ind", "enroll", "test")
CUT_FRAMES, PIECE_FRAMES = 15_000, 1000
CUTS = {"few": 10, "many": 110}  # Kaldi's E-step works in hundreds
STATISTICS_CUTS = 2560


def audio(divide: int) -> None:
    """Copy the protocol as 16-bit WAV, which both sides read. A smaller run keeps fewer speakers."""
    Path("data/wav").mkdir(parents=True, exist_ok=True)
    labels = {}
    for name in SETS:
        utt2spk = read_utt2spk(Path("protocol", name))
        kept = sorted(set(utt2spk.values()))[::divide]
        labels[name] = {cut: speaker for cut, speaker in utt2spk.items() if speaker in kept}
        wav_scp = {cut: f"data/wav/{cut}.wav" for cut in labels[name]}
        for cut in read_cuts(Path("protocol", name)):
            if cut.id in wav_scp:
                samples, rate = soundfile.read(cut.source)
                soundfile.write(wav_scp[cut.id], samples.clip(-1, 1), rate, "PCM_16")
        write_data_dir(Path("data", name), wav_scp, labels[name])
    pairs = ((a, b) for a in sorted(labels["enroll"]) for b in sorted(labels["test"]))
    write_trials(Path("data/trials"), pairs, labels["enroll"] | labels["test"])


def kaldi_gmm(ubm: Ubm) -> Iterable[str]:
    yield "<DiagGMM>"
    parts = {"WEIGHTS": ubm.weights[None], "MEANS_INVVARS": ubm.means / ubm.variances, "INV_VARS": 1 / ubm.variances}
    for name, rows in parts.items():
        yield f"<{name}> [ " + "\n".join(" ".join(map(str, row)) for row in rows) + " ]"
    yield "</DiagGMM> "


def cuts(divide: int) -> None:
    """Join real utterances into cuts as long as a side of a call."""
    archives = [Utterances(Path(f"ours/{name}.feats.h5"), "features") for name in SETS]
    frames = np.concatenate([batch.data for archive in archives for batch in archive.batches()])
    stored, length = load_ubm(Path("ours/big.ubm.h5")), CUT_FRAMES // divide
    write_lines(Path("kaldi/big.ubm.txt"), kaldi_gmm(stored.model))
    for size, count in CUTS.items():
        ids, joined = [f"cut{k:03}" for k in range(count)], np.resize(frames, (count, length, frames.shape[1]))
        kaldi.write_ark(Path(f"kaldi/{size}.feats"), ids, joined)
        with write_utterances(Path(f"ours/{size}.feats.h5"), archives[0].archive.stamp, frames.shape[1:]) as writer:
            for name, cut in zip(ids, joined, strict=True):
                writer.add([name], cut)

    # Statistics add, so many different cuts can be had from one pass over the frames.
    pieces = np.array(list(Aligner(stored.model).stream(np.array_split(frames, len(frames) // PIECE_FRAMES))))
    random, stamp = np.random.default_rng(0), Stamp("statistics", lineage=stored.lineage)
    with write_utterances(Path("ours/big.stats.h5"), stamp, pieces.shape[1:]) as writer:
        for k in range(STATISTICS_CUTS):
            writer.add([f"cut{k}"], random.choice(pieces, CUT_FRAMES // PIECE_FRAMES).sum(axis=0, keepdims=True))


def scale(divide: int) -> None:
    sources = [cut.source for name in SETS for cut in read_cuts(Path("data", name))]
    for times in (1, 10):
        write_lines(Path(f"scale/x{times}/wav.scp"), (f"u{k} {path}" for k, path in enumerate(sources * times)))
    speech = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in sources[:1000]])
    for name, seconds, copies in (("hour", 3600, 1), ("calls", 300, 100)):
        soundfile.write(f"scale/{name}.wav", np.resize(speech, 16000 * seconds // divide), 16000)
        # Each line spells the path differently, so that it counts as a recording of its own.
        write_lines(Path("scale", name, "wav.scp"), (f"u{k} {'./' * k}scale/{name}.wav" for k in range(copies)))

    random, count = np.random.default_rng(0), 1_000_000 // divide**2 // 20 * 20
    vectors: Array = random.standard_normal((count, 256), np.float32)
    vectors += np.repeat(0.4 * random.standard_normal((count // 20, 256), np.float32), 20, axis=0)
    ids = [f"u{k}" for k in range(count)]
    np.savez("scale/million.npz", ids=ids, vectors=vectors)
    write_lines(Path("scale/million.utt2spk"), (f"u{k} s{k // 20}" for k in range(count)))
    side = count // 10
    np.savez("scale/side.npz", ids=ids[:side], vectors=vectors[:side])
    write_lines(Path("scale/sparse.trials"), (f"u{a} u{b}" for a, b in random.integers(side, size=(count, 2)).tolist()))
    labels = ("nontarget", "target")
    enroll, test = range(0, count // 50, 2), range(1, count // 100, 2)
    rows = ("\n".join([f"u{a} u{b} {labels[a // 20 == b // 20]}" for b in test]) for a in enroll)
    write_lines(Path("scale/dense.trials"), rows)


if __name__ == "__main__":
    with reported():
        {"audio": audio, "cuts": cuts, "scale": scale}[sys.argv[1]](int(sys.argv[2]))
