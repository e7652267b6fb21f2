from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.store.shards import Job


@click.command("train-ubm", cls=Command, example="spkrec train-ubm --num-gauss 256 feats.h5 ubm.h5")
@click.option(
    "--num-gauss", type=options.COUNT, show_default="from the amount of speech, up to 2048", help="Gaussians."
)
@options.num_iters
@options.exact
@options.seed
@options.step
@options.job
@options.force
@options.num_threads
@options.config
@click.argument("feats", type=options.INPUT)
@click.argument("output", metavar="UBM", type=options.OUTPUT)
def command(num_iters: int | None, step: str | None, job: Job | None, **settings: Any) -> None:
    """Train the universal background model (UBM), a diagonal Gaussian mixture.

    It starts on a sample of the frames, and then makes passes over all of them. If you run it again after an
    interruption, it resumes from its last iteration.
    """
    from spkrec.workflows.em import Schedule
    from spkrec.workflows.ivectors import train_ubm

    train_ubm(schedule=Schedule(num_iters, step, job, click.get_current_context().meta["reuse"]), **settings)
