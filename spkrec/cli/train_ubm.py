from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.errors import concerning, size_that_fits
from spkrec.io.shards import Job, share
from spkrec.resources import require_memory

DEFAULT_GAUSSIANS = 2048


@click.command("train-ubm", cls=Command, writes="ubm", example="spkrec train-ubm --num-gauss 256 feats.h5 ubm.h5")
@click.option(
    "--num-gauss", type=options.COUNT, show_default=f"{DEFAULT_GAUSSIANS}, or what the data supports", help="Gaussians."
)
@options.num_iters(10)
@options.exact
@options.seed
@options.step
@options.job
@options.num_threads
@options.config
@click.argument("feats", type=options.INPUT)
@click.argument("output", metavar="UBM", type=options.OUTPUT)
def command(
    feats: Path,
    output: Path,
    num_gauss: int | None,
    num_iters: int,
    exact: bool,
    seed: int,
    step: str | None,
    job: Job | None,
) -> None:
    """Train the universal background model, a diagonal Gaussian mixture.

    It starts on a sample of the frames, then makes --num-iters passes over all of them.
    Run again after an interruption, it resumes from its last iteration.
    """
    from spkrec.cli.em import Training
    from spkrec.io import models
    from spkrec.io.archive import Stamp
    from spkrec.io.utterances import Utterances
    from spkrec.ivector import ubm

    features = Utterances(feats, "features")
    with concerning(feats):
        most = features.num_rows // ubm.FRAMES_PER_GAUSSIAN
        size = size_that_fits("--num-gauss", num_gauss, DEFAULT_GAUSSIANS, most, f"{features.num_rows:,} frames")
    sample_size = max(ubm.SAMPLE_PER_GAUSSIAN * size, 20_000)
    require_memory(16 * min(sample_size, features.num_rows) * features.row_shape[0], "this UBM", "Lower --num-gauss.")

    def accumulate(model: Any, job: Job | None) -> ubm.UbmAccumulator:
        batches = options.progress(features.batches(job), len(share(job, len(features.ids))), "utterances", len)
        return ubm.accumulate(model, (batch.data for batch in batches), exact)

    settings = {"num_gauss": size, "num_iters": num_iters, "exact": exact, "seed": seed}
    Training(
        output,
        Stamp("ubm", settings, features.lineage, run_id()),
        "frame",
        lambda: ubm.initialise(features.sample(sample_size, seed), size, seed, exact),
        accumulate,
        ubm.update,
        ubm.UbmAccumulator,
        models.load_ubm,
        models.save_ubm,
    ).run(step, job)
