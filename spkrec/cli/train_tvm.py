from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.errors import concerning, size_that_fits
from spkrec.io.shards import Job, share
from spkrec.resources import read_ahead, require_memory

DEFAULT_RANK = 600


@click.command(
    "train-tvm", cls=Command, writes="tvm", example="spkrec train-tvm --ivector-dim 100 ubm.h5 stats.h5 tvm.h5"
)
@click.option(
    "--ivector-dim", type=options.COUNT, show_default=f"{DEFAULT_RANK}, or what the data supports", help="Rank of T."
)
@options.num_iters(5)
@options.seed
@options.step
@options.job
@options.num_threads
@options.config
@click.argument("ubm", type=options.INPUT)
@click.argument("stats", type=options.INPUT)
@click.argument("output", metavar="TVM", type=options.OUTPUT)
def command(
    ubm: Path,
    stats: Path,
    output: Path,
    ivector_dim: int | None,
    num_iters: int,
    seed: int,
    step: str | None,
    job: Job | None,
) -> None:
    """Train the total variability model, which extracts i-vectors.

    Run again after an interruption, it resumes from its last iteration.
    """
    from spkrec.cli.em import Training
    from spkrec.io import models
    from spkrec.io.archive import Stamp, common_lineage
    from spkrec.io.utterances import Utterances
    from spkrec.ivector import tvm

    background, statistics = models.load_ubm(ubm), Utterances(stats, "statistics")
    lineage, cuts = common_lineage(background, statistics), len(statistics.ids)
    num_gauss, dim = background.model.means.shape
    with concerning(stats):
        data = f"{cuts:,} cuts and {num_gauss} x {dim} means"
        rank = size_that_fits("--ivector-dim", ivector_dim, DEFAULT_RANK, min(cuts - 1, num_gauss * dim), data)
    needed = tvm.memory_needed(num_gauss, dim, rank, training=True)
    require_memory(needed, f"training rank {rank} on {num_gauss} Gaussians", "Lower --ivector-dim, or ask for more.")

    def batches(job: Job | None = None) -> Iterator[Any]:
        total = len(share(job, cuts))
        for batch in options.progress(read_ahead(statistics.batches(job, tvm.BATCH_CUTS)), total, "utterances", len):
            yield batch.data

    Training(
        output,
        Stamp("tvm", {"ivector_dim": rank, "num_iters": num_iters, "seed": seed}, lineage, run_id()),
        "cut",
        lambda: tvm.initialise(background.model, rank, batches, seed),
        lambda model, job: tvm.accumulate(model, batches(job)),
        tvm.update,
        tvm.TvmAccumulator,
        models.load_tvm,
        models.save_tvm,
    ).run(step, job)
