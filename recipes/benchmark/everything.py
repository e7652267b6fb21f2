"""Time every command and every public function, on a small input and on one of ten times the size.

Usage: everything.py DATA DIVIDE, where DATA is a labelled data directory of WAV files. It works in ./everything.
"""

import contextlib
import json
import logging
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

import spkrec
from spkrec.arrays import spans
from spkrec.errors import SpkrecError, reported
from spkrec.io.data_dir import read_data
from spkrec.reporting.tables import as_text
from spkrec.store.files import write_lines

# The small input.
SPEAKERS, RECORDINGS_EACH = 8, 6
VECTORS, VECTORS_EACH, DIM = 2000, 20, 192
TRIALS, TURNS, PEOPLE = 100_000, 8, 1000
WORD_SECONDS, SEGMENT_WORDS = 0.4, 12  # of the simulated transcript
SIZES = (1, 10)

# In an order in which each finds what it needs.
COMMANDS = """
make-data audio data
split-data data first second
combine-data first second both
augment-data --telephone data phone
extract-mfcc data feats.h5
train-ubm --num-gauss 64 feats.h5 ubm.h5
accumulate-stats ubm.h5 feats.h5 stats.h5
train-tvm --ivector-dim 20 ubm.h5 stats.h5 tvm.h5
extract-ivectors tvm.h5 stats.h5 ivectors.h5
extract-embeddings campplus data embeddings.h5
build-system data system.h5
compare system.h5 one.wav one.wav
enroll system.h5 Anna one.wav people.h5
verify system.h5 people.h5 Anna one.wav
identify system.h5 people.h5 first
upgrade-gallery system.h5 people.h5
forget Anna people.h5
diarize talk.wav talk.rttm
link-speakers talk.rttm talk.wav linked.rttm
review-speakers linked.rttm talk.wav people.html
label-transcript linked.rttm talk.json talk.vtt
evaluate-diarization talk.rttm talk.rttm
copy new.npz new.h5
info new.h5
make-trials --num-trials {trials} test.utt2spk trials
train-plda old.npz old.utt2spk plda.h5
adapt-plda --utt2spk new.utt2spk plda.h5 new.npz adapted.h5
score adapted.h5 test.npz test.npz trials scores
evaluate trials scores
calibrate train trials scores calibration.h5
calibrate apply calibration.h5 scores llr
sweep-adaptation --num-speakers 20 --draws 1 plda.h5 new.npz new.utt2spk test.npz test.npz trials sweep.h5
plot-sweep sweep.h5 figures
plot-vectors test.npz test.utt2spk vectors.png
cluster new.npz clusters
audit-labels new.npz new.utt2spk
export-kaldi adapted.h5 kaldi
import-kaldi --mean kaldi/mean.vec --transform kaldi/transform.mat kaldi/plda imported.h5
recipe --copy recipes
""".strip().splitlines()

Costs = Iterator[tuple[str, float]]  # CPU seconds, by name


def write_audio(recordings: list[list[str]], size: int) -> None:
    """`recordings` holds each speaker's files. The query `one.wav` and the talk of two people grow with `size`."""
    for speaker, files in enumerate(recordings[: SPEAKERS * size]):
        Path(f"audio/{speaker}").mkdir(parents=True)
        for number, file in enumerate(files[:RECORDINGS_EACH]):
            shutil.copy(file, f"audio/{speaker}/{number}.wav")
    first, second, *_ = recordings
    turns = [file for pair in zip(first, second, strict=False) for file in pair]
    for name, files in {"one.wav": first[:size], "talk.wav": np.resize(turns, TURNS * size).tolist()}.items():
        soundfile.write(name, np.concatenate([soundfile.read(file)[0] for file in files]), 16000)
    starts = np.arange(0, soundfile.info("talk.wav").duration, WORD_SECONDS)
    words = [{"word": "word", "start": start, "end": start + WORD_SECONDS} for start in starts]
    segments = [
        {"start": own[0]["start"], "end": own[-1]["end"], "text": " ".join(len(own) * ["word"]), "words": own}
        for own in (words[part] for part in spans(len(words), SEGMENT_WORDS))
    ]
    Path("talk.json").write_text(json.dumps({"segments": segments}))


def write_vectors(count: int) -> None:
    """Simulated ones. The old domain has another mean, and other variances within a speaker."""
    random = np.random.default_rng(1)
    speakers = np.arange(count) // VECTORS_EACH
    for name, domain in {"old": 0, "new": 1, "test": 1}.items():
        mean, spread = np.random.default_rng(domain).uniform([[-1], [1]], [[1], [3]], (2, DIM))
        values = mean + random.standard_normal((count, DIM))[speakers] + spread * random.standard_normal((count, DIM))
        labels = {f"{name}{row}": f"{name}-speaker{speaker}" for row, speaker in enumerate(speakers)}
        spkrec.save_vectors(f"{name}.npz", spkrec.Vectors(list(labels), values.astype(np.float32)))
        write_lines(Path(f"{name}.utt2spk"), map(" ".join, labels.items()))


def command_costs(trials: int) -> Costs:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    for line in COMMANDS:
        words, before = line.format(trials=trials).split(), spent()
        done = subprocess.run(["spkrec", *words], capture_output=True, text=True, check=False)
        if done.returncode:
            raise SpkrecError(f"'spkrec {line}' failed: {done.stderr[-500:]}")
        yield " ".join(words[: 2 if line.startswith("calibrate") else 1]), spent() - before


def function_costs(people: int) -> Costs:
    """In a running program. The first call of a function also pays for its imports."""
    system, vectors, model = (
        spkrec.System.load("system.h5"),
        spkrec.load_vectors("new.npz"),
        spkrec.Model.load("plda.h5"),
    )
    gallery = spkrec.Gallery(system)
    for number, vector in enumerate(np.random.default_rng(0).standard_normal((people, DIM))):
        gallery.enroll(str(number), vector, force=True)
    scores = spkrec.score(model, "test.npz", "test.npz", "trials")
    evaluation = spkrec.evaluate(scores)
    system.diarize("one.wav")
    calls: dict[str, Callable[[], object]] = {
        "extract_embeddings": lambda: spkrec.extract_embeddings("campplus", "data"),
        "build_system": lambda: spkrec.build_system(vectors, "new.utt2spk"),
        "System.default": spkrec.System.default,
        "System.load": lambda: spkrec.System.load("system.h5"),
        "System.save": lambda: system.save("saved.h5"),
        "System.compare": lambda: system.compare("one.wav", "one.wav"),
        "System.query": lambda: system.query("one.wav"),
        "System.voices": lambda: system.voices("talk.wav"),
        "System.diarize": lambda: system.diarize("talk.wav"),
        "Gallery.enroll": lambda: gallery.enroll("Anna", "one.wav"),
        "Gallery.verify": lambda: gallery.verify("Anna", "one.wav"),
        "Gallery.identify": lambda: gallery.identify("one.wav"),
        "Gallery.forget": lambda: gallery.forget("Anna"),
        "Gallery.save": lambda: gallery.save("many.h5"),
        "Gallery.load": lambda: spkrec.Gallery.load(system, "many.h5"),
        "load_vectors": lambda: spkrec.load_vectors("new.h5"),
        "save_vectors": lambda: spkrec.save_vectors("saved.npz", vectors),
        "Vectors.subset": lambda: vectors.subset(range(0, len(vectors), 2)),
        "cluster": lambda: spkrec.cluster(vectors),
        "audit_labels": lambda: spkrec.audit_labels(vectors, "new.utt2spk"),
        "train": lambda: spkrec.train(vectors, "new.utt2spk"),
        "adapt": lambda: spkrec.adapt(model, vectors, "new.utt2spk"),
        "Model.load": lambda: spkrec.Model.load("plda.h5"),
        "Model.save": lambda: model.save("model.h5"),
        "score": lambda: spkrec.score(model, "test.npz", "test.npz", "trials"),
        "save_scores": lambda: spkrec.save_scores("saved.scores", scores),
        "evaluate": lambda: spkrec.evaluate(scores),
        "Evaluation.save": lambda: evaluation.save("report.html"),
    }
    for name, call in calls.items():
        start = time.process_time()
        call()
        yield name, time.process_time() - start


def main(data_folder: Path, divide: int) -> None:
    logging.disable(logging.WARNING)
    data = read_data(data_folder)
    recordings = [
        [str(Path(u.source).absolute()) for u in data.utterances if data.labels.speakers[u.id] == speaker]
        for speaker in data.speakers
    ]
    shutil.rmtree("everything", ignore_errors=True)
    tables: dict[str, dict[str, list[str]]] = {"Command": {}, "Function": {}}
    for size in SIZES[: 1 if divide > 1 else None]:
        Path(f"everything/{size}").mkdir(parents=True)
        with contextlib.chdir(f"everything/{size}"):
            write_audio(recordings, size)
            write_vectors(VECTORS * size // divide)
            commands, functions = command_costs(TRIALS * size // divide), function_costs(PEOPLE * size)
            for kind, costs in {"Command": commands, "Function": functions}.items():
                for name, seconds in costs:
                    tables[kind].setdefault(name, []).append(f"{seconds:.3f}")
    for kind, rows in tables.items():
        header = [kind, "small, CPU s", "ten times"][: 1 + len(next(iter(rows.values())))]
        print(as_text([header, *([name, *cells] for name, cells in rows.items())]), end="\n\n")


if __name__ == "__main__":
    with reported():
        folder, divisor = sys.argv[1:]
        main(Path(folder), int(divisor))
