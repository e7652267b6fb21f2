"""Print the tables of whatever parts of the benchmark have run here. Usage: report.py DIVIDE"""

import json
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from inputs import STATISTICS_UTTERANCES, UTTERANCE_FRAMES, UTTERANCES
from threadpoolctl import threadpool_limits

from spkrec.io.vectors import read_vectors
from spkrec.reporting.tables import Cells, as_text
from spkrec.store.utterances import UtteranceArchive

STAGES = {
    "features": "MFCC, voice activity, deltas, normalisation",
    "ubm": "UBM",
    "extractor": "statistics and T",
    "ivectors": "i-vectors",
    "scores": "four back ends and their scores",
}
PAPER_STAGES = {stage: name for stage, name in STAGES.items() if stage != "scores"} | {
    "one_back_end": "PLDA and scores"
}
KALDI_ITERATIONS = 5  # of T, as in its recipes
SYSTEMS = ("out of domain", "in-domain mean", "in-domain PLDA", "adapted")
LARGE = {
    "help": "spkrec --help",
    "ubm-start": "train-ubm --step init",
    "tvm-start": "train-tvm --step init, 2,560 utterances",
    "tvm-update": "train-tvm --step update, one accumulator",
    "adapt": "adapt-plda with its search, 36,470 x 600",
    "embeddings": "extract-embeddings --no-vad, on 12 speakers' real speech",
    "detection": "the same with the speech detector",
    "exact": "the same with --no-vad --exact",
    "diarization": "diarize, a simulated talk of four people",
    "long-embedding": "extract-embeddings, a one-hour recording",
    "build-small": "build-system, 3,000 labelled vectors, two threads",
    "cluster-small": "the same without labels",
    "build-large": "build-system, 100,000 labelled vectors, two threads",
    "cluster-large": "the same without labels",
    "million-model": "score a million trials with a plain model",
    "million-system": "the same with a system",
    "verify": "verify a five-second file, from a cold start",
    "large-hour": "features of a one-hour recording, resampled",
    "large-plda": "train-plda with its search, 1,000,000 x 256",
    "large-sparse": "score 1,000,000 trials among 100,000 x 100,000 vectors",
    "large-score": "score 50 million trials, text in and out",
    "large-evaluate": "evaluate them, with intervals",
}


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak: float

    def cells(self) -> list[str]:
        return [f"{self.cpu:.3g}", f"{self.wall:.3g}", f"{self.peak / 1e9:.2f}"]


def has(name: str) -> bool:
    return Path("costs", name).exists()


def cost(*names: str) -> Cost:
    """Of these runs, one after another."""
    runs = np.array([Path("costs", name).read_text().split() for name in names], float)
    return Cost(runs[:, 0].sum(), runs[:, 1].sum(), runs[:, 2].max())


def per_iteration(side: str) -> Cost:
    both = cost(f"ubm-iteration.{side}")
    return Cost(both.cpu / 2, both.wall / 2, both.peak)


def per_utterance(work: str, side: str) -> Cost:
    more = (
        0.9 * STATISTICS_UTTERANCES
        if side == "ours" and work != "statistics"
        else UTTERANCES["many"] - UTTERANCES["few"]
    )
    few, many = cost(f"{work}-few.{side}"), cost(f"{work}-many.{side}")
    return Cost((many.cpu - few.cpu) / more, (many.wall - few.wall) / more, many.peak)


def eers(name: str) -> list[str]:
    return [f"{100 * system['eer']:.2f}" for system in json.loads(Path("costs", f"{name}.json").read_text())]


def paper_runs(side: str, *stages: str) -> Iterator[str]:
    for stage in stages:
        is_counted = (side, stage) == ("kaldi", "extractor")
        parts = ["before_iterations", *KALDI_ITERATIONS * ["iteration"]] if is_counted else [stage]
        yield from (f"paper-{part}.{side}" for part in parts)


def comparisons() -> Iterator[tuple[str, Cost, Cost]]:
    if has("ours.json"):
        kaldi, ours = (cost(*(f"{stage}.{side}" for stage in STAGES)) for side in ("kaldi", "ours"))
        yield "Real speech, WAV to scores", kaldi, ours
        for stage, name in STAGES.items():
            yield f"  {name}", cost(f"{stage}.kaldi"), cost(f"{stage}.ours")
    if has("paper-one_back_end.ours"):
        kaldi, ours = (cost(*paper_runs(side, *PAPER_STAGES)) for side in ("kaldi", "ours"))
        yield "The paper's size, WAV to scores", kaldi, ours
        for stage, name in PAPER_STAGES.items():
            yield f"  {name}", cost(*paper_runs("kaldi", stage)), cost(*paper_runs("ours", stage))
    if has("e-step-many.ours"):
        yield "One UBM iteration", per_iteration("kaldi"), per_iteration("ours")
        names = {"statistics": "Frames to statistics", "ivector": "Statistics to i-vector", "e-step": "T E-step"}
        for work, name in names.items():
            yield f"{name}, per utterance", per_utterance(work, "kaldi"), per_utterance(work, "ours")
    if has("backend.json"):
        names = {"plda": "PLDA training", "two-cov": "  two-covariance model", "search": "  with the search"}
        for work, name in names.items():
            yield name, cost("plda.kaldi"), cost(f"{work}.ours")
        yield "Scoring, text in and out", cost("scoring.kaldi"), cost("scoring.ours")


def product_rate(threads: int) -> float:
    """Float32 operations a second in a large matrix product."""
    matrix = np.random.default_rng(0).random((2000, 2000), np.float32)
    with threadpool_limits(threads):
        return 2 * len(matrix) ** 3 / float(np.median(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=15)))


def kernel_shares(divide: int) -> tuple[str, Cells]:
    """Only the operations of the large matrix products are counted."""
    rate = product_rate(1)
    features = UtteranceArchive(Path("ours/ood.feats.h5"), "features")
    gaussians, dim, rank = 2048 // divide, features.row_shape[0], 600 // divide
    per_frame, per_vector = 2 * gaussians * (1 + 2 * dim), gaussians * rank * (rank + 1 + 2 * dim)
    kernels = {
        "UBM iteration": (per_frame * features.num_rows, per_iteration("ours")),
        "frames to statistics": (per_frame * UTTERANCE_FRAMES // divide, per_utterance("statistics", "ours")),
        "statistics to i-vector": (per_vector, per_utterance("ivector", "ours")),
        "T E-step": (2 * per_vector, per_utterance("e-step", "ours")),
    }
    rows = [[name, f"{work / 1e9:.3g}", f"{work / spent.cpu / rate:.0%}"] for name, (work, spent) in kernels.items()]
    return f"Float32 matrix products reach {rate / 1e9:.0f} GFLOP/s here", [["kernel", "GFLOP", "share of that"], *rows]


def tables(divide: int) -> Iterator[tuple[str, Cells]]:
    header = ["", "Kaldi CPU s", "wall s", "GB", "spkrec CPU s", "wall s", "GB", "times as fast"]
    rows = [[name, *a.cells(), *b.cells(), f"{a.cpu / b.cpu:.1f}"] for name, a, b in comparisons()]
    yield "One thread on each side", [header, *rows]
    if has("ours.json"):
        pruned, exact = (read_vectors(Path(f"ours/{name}.h5")).values for name in ("test", "test.exact"))
        cosine = np.min(np.vecdot(pruned, exact) / np.linalg.norm(pruned, axis=1) / np.linalg.norm(exact, axis=1))
        rows = list(map(list, zip(SYSTEMS, eers("kaldi"), eers("ours"), eers("exact"), strict=True)))
        title = (
            f"EER % on real speech. Pruning leaves every test i-vector at cosine {cosine:.5f} or more to the exact one"
        )
        yield title, [["", "Kaldi", "spkrec", "spkrec --exact"], *rows]
    if has("backend.json"):
        yield "EER % on the simulated vectors", [["Kaldi", "spkrec"], eers("backend")]
    if has("e-step-many.ours"):
        yield kernel_shares(divide)
    for group, title, second in (("threads", "One thread and two", 2), ("growth", "Ten times the utterances", 10)):
        rows = []
        for path in sorted(Path("costs").glob(f"{group}-*.{second}")):
            first, other = cost(f"{path.stem}.1"), cost(path.name)
            ratio = first.wall / other.wall if group == "threads" else other.wall / first.wall
            rows.append([path.stem.partition("-")[2], *first.cells()[1:], *other.cells()[1:], f"{ratio:.2f}"])
        if rows and group == "threads":
            rows.append(["a bare matrix product", *[""] * 4, f"{product_rate(2) / product_rate(1):.2f}"])
        yield title, [["", "1: wall s", "GB", f"{second}: wall s", "GB", "ratio"], *rows]
    rows = [[name, *cost(f"{work}.ours").cells()] for work, name in LARGE.items() if has(f"{work}.ours")]
    yield "spkrec alone", [["", "CPU s", "wall s", "GB"], *rows]
    if has("embeddings.sherpa"):
        rival = cost("embeddings.sherpa").cpu
        ratios = (f"{rival / cost(f'{name}.ours').cpu:.2f}" for name in ("detection", "embeddings", "exact"))
        header = ["its CPU s", "default", "--no-vad", "--no-vad --exact"]
        yield "Embeddings, times as fast as sherpa-onnx", [header, [f"{rival:.3g}", *ratios]]
    if has("diarization.sherpa"):
        rival, own = cost("diarization.sherpa").cpu, cost("diarization.ours").cpu
        header = ["sherpa-onnx's CPU s", "spkrec's", "times as fast"]
        yield "Diarization", [header, [f"{rival:.3g}", f"{own:.3g}", f"{rival / own:.1f}"]]
    if has("queries.json"):
        costs = json.loads(Path("costs/queries.json").read_text())
        rows = [
            [name, f"{1000 * value:.1f}", f"{value / costs['extraction alone']:.2f}"] for name, value in costs.items()
        ]
        yield "A warm query of five seconds", [["", "ms", "ratio"], *rows]


if __name__ == "__main__":
    if (divisor := int(sys.argv[1])) > 1:
        print(f"Sizes are divided by {divisor}: these figures only show that the benchmark runs.\n")
    print("\n\n".join(f"{title}\n{as_text(table)}" for title, table in tables(divisor) if len(table) > 1))
    if has("everything"):
        print(f"\n{Path('costs/everything').read_text().strip()}")
