"""The stages from audio to i-vectors. Each reads and writes archives, and can be split into jobs."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import common_lineage
from spkrec.errors import errors_about, size_that_fits
from spkrec.frontend.settings import FrontEnd
from spkrec.frontend.streams import SampleRate, Stream
from spkrec.ivector.model import Ubm
from spkrec.logs import progress
from spkrec.resources import read_ahead, require_memory
from spkrec.store import models
from spkrec.store.archive import Stamp, is_archive, open_archive
from spkrec.store.shards import Job, share
from spkrec.store.utterances import UtteranceArchive, write_utterances
from spkrec.workflows.extraction.em import Schedule, Training
from spkrec.workflows.extraction.outputs import data_run, vector_writer

log = logging.getLogger(__name__)

# Each stage imports its own mathematics, so that none of them waits for the libraries of the others.


def extract_mfcc(
    data: Path,
    feats: Path,
    front_end: FrontEnd,
    channel: int = -1,
    skip_unreadable: bool = False,
    allow_downsample: bool = True,
    check: bool = False,
    job: Job | None = None,
    force: bool = False,
) -> None:
    """With `check`, only read the audio's headers."""
    from spkrec.extraction.recordings import AudioRun
    from spkrec.frontend.features import FeatureMaker
    from spkrec.io.data_dir import read_data

    utterances = read_data(data, channel, with_labels=False)
    make_features = FeatureMaker(front_end)
    detector = None
    if front_end.speech_detector:
        from spkrec.extraction.loading import load_detector

        detector = load_detector(bool(job))

    def features(streams: Iterable[Stream]) -> Iterator[Array | str]:
        return map(make_features, detector.kept_samples(streams, front_end.rate) if detector else streams)

    run = AudioRun[Array](utterances, SampleRate(front_end.rate, False, allow_downsample), skip_unreadable, job)
    run.check_headers()
    if check:
        return
    lineage = {"frontend": fingerprint(front_end.identity)}
    stamp = Stamp("features", asdict(front_end), lineage, data_run(utterances, job, skip_unreadable))
    with write_utterances(feats, stamp, [front_end.dim], job, force=force) as writer:
        for name, frames in run.results(features):
            writer.add([name], frames)
        writer.left_out |= run.left_out
    log.info("wrote %d utterances, %d frames; left out %d", len(writer.ids), sum(writer.lengths), len(writer.left_out))


def train_ubm(
    feats: Path, output: Path, num_gauss: int | None, schedule: Schedule, exact: bool = False, seed: int = 0
) -> None:
    from spkrec.ivector import ubm

    features = UtteranceArchive(feats, "features")
    frames = features.num_rows
    with errors_about(feats):
        most = frames // ubm.FRAMES_PER_GAUSSIAN
        size = size_that_fits("num_gauss", num_gauss, ubm.usual_size(frames), most, f"there are {frames:,} frames")
    if not num_gauss:
        log.info("chose %d Gaussians for %s frames", size, f"{frames:,}")
    sample_size = max(ubm.SAMPLE_PER_GAUSSIAN * size, 20_000)
    last_sample_size = ubm.CORRELATION_FRAMES_PER_GAUSSIAN * size
    require_memory(8 * min(last_sample_size, frames) * features.row_shape[0], "this UBM", "Lower `num_gauss`.")

    def accumulate(model: Ubm, job: Job | None) -> ubm.UbmAccumulator:
        batches = progress(features.batches(job), len(share(job, len(features.ids))), "utterances", len)
        return ubm.accumulate(model, (batch.data for batch in batches), exact)

    settings = {"num_gauss": size, "exact": exact, "seed": seed, "front_end": features.archive.stamp.settings}
    Training(
        output,
        Stamp("ubm", settings, features.lineage, features.archive.fingerprint),
        schedule,
        "frame",
        lambda: ubm.initialise(features.sample(sample_size, seed), size, exact),
        accumulate,
        ubm.update,
        ubm.has_converged,
        ubm.UbmAccumulator,
        models.load_ubm,
        models.save_ubm,
        lambda model: ubm.with_correlations(model, features.sample(last_sample_size, seed)),
    ).run()


def accumulate_stats(
    ubm: Path, feats: Path, stats: Path, exact: bool = False, job: Job | None = None, force: bool = False
) -> None:
    from spkrec.ivector.posteriors import Aligner

    background, features = models.load_ubm(ubm), UtteranceArchive(feats, "features")
    run = features.archive.fingerprint if job else ""
    stamp = Stamp("statistics", {"exact": exact}, common_lineage(background, features), run)
    aligner, mine = Aligner(background.model, exact), share(job, len(features.ids))
    num_gauss, dim = background.model.means.shape
    with write_utterances(stats, stamp, (num_gauss, 1 + dim), job, features.left_out, force=force) as writer:
        results = progress(aligner.stream(features.each(job)), len(mine), "utterances")
        for statistics, index in zip(results, mine, strict=True):
            writer.add([features.ids[index]], statistics[None])
    log.info("wrote statistics for %d utterances", len(mine))


def train_tvm(ubm: Path, stats: Path, output: Path, ivector_dim: int | None, schedule: Schedule, seed: int = 0) -> None:
    from spkrec.ivector import tvm

    background, statistics = models.load_ubm(ubm), UtteranceArchive(stats, "statistics")
    lineage, count = common_lineage(background, statistics), len(statistics.ids)
    num_gauss, dim = background.model.means.shape
    with errors_about(stats):
        most, reason = min(count - 1, num_gauss * dim), f"there are {count:,} utterances and {num_gauss} x {dim} means"
        rank = size_that_fits("ivector_dim", ivector_dim, tvm.usual_rank(count, num_gauss), most, reason)
    if not ivector_dim:
        log.info("chose %d dimensions for %s utterances", rank, f"{count:,}")
    needed = tvm.memory_needed(num_gauss, dim, rank, training=True)
    require_memory(needed, f"training rank {rank} on {num_gauss} Gaussians", "Lower `ivector_dim`, or ask for more.")

    def batches(job: Job | None = None) -> Iterator[Array]:
        ahead = read_ahead(statistics.batches(job, tvm.BATCH_UTTERANCES))
        return (batch.data for batch in progress(ahead, len(share(job, count)), "utterances", len))

    settings = {"ivector_dim": rank, "seed": seed, "front_end": background.archive.stamp.settings.get("front_end")}
    Training(
        output,
        Stamp("tvm", settings, lineage, statistics.archive.fingerprint),
        schedule,
        "utterance",
        lambda: tvm.initialise(background.model, rank, batches, seed),
        lambda model, job: tvm.accumulate(model, batches(job)),
        tvm.update,
        tvm.has_converged,
        tvm.TvmAccumulator,
        models.load_tvm,
        models.save_tvm,
    ).run()


def extract_ivectors(
    tvm: Path,
    source: Path,
    output: Path,
    exact: bool = False,
    channel: int = -1,
    skip_unreadable: bool = False,
    job: Job | None = None,
    force: bool = False,
) -> None:
    """`source` holds statistics, features or audio."""
    from spkrec.ivector.tvm import BATCH_UTTERANCES, Solver, memory_to_extract

    if not is_archive(source) or (source / "wav.scp").exists():
        from spkrec.workflows.extraction.embeddings import extract_to_file

        open_archive(tvm, "tvm")
        extract_to_file(
            tvm, source, output, exact=exact, channel=channel, skip_unreadable=skip_unreadable, job=job, force=force
        )
        return
    stored = models.load_tvm(tvm)
    utterances = UtteranceArchive(source, "statistics", "features")
    run = utterances.archive.fingerprint if job else ""
    stamp = Stamp("vectors", {"exact": exact}, common_lineage(stored, utterances), run)
    require_memory(memory_to_extract(stored.model), str(tvm), "Ask for more memory.")
    mine = share(job, len(utterances.ids))
    groups = [[utterances.ids[index] for index in mine[part]] for part in spans(len(mine), BATCH_UTTERANCES)]
    if utterances.kind == "statistics":
        batches = read_ahead(batch.data for batch in utterances.batches(job, BATCH_UTTERANCES))
    else:
        from spkrec.ivector.posteriors import Aligner

        aligner, frames = Aligner(stored.model.ubm, exact), utterances.each(job)
        batches = (np.stack(list(aligner.stream(islice(frames, len(ids))))) for ids in groups)

    solver, front_end = Solver(stored.model), stored.front_end
    with vector_writer(output, stamp, stored.model.rank, job, utterances.left_out, force=force) as writer:
        for ids, statistics in zip(progress(groups, len(mine), "utterances", len), batches, strict=True):
            seconds = list(map(front_end.seconds, statistics[:, :, 0].sum(axis=1))) if front_end else None
            writer.add(ids, solver.ivectors(statistics), seconds)
    log.info("wrote %d i-vectors of %d dimensions", len(mine), stored.model.rank)
