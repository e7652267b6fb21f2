from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.store.shards import Job


@click.command("train-tvm", cls=Command, example="spkrec train-tvm --ivector-dim 100 ubm.h5 stats.h5 tvm.h5")
@click.option(
    "--ivector-dim", type=options.COUNT, show_default="from the number of utterances, up to 600", help="Rank of T."
)
@options.num_iters
@options.seed
@options.step
@options.job
@options.force
@options.num_threads
@options.config
@click.argument("ubm", type=options.INPUT)
@click.argument("stats", type=options.INPUT)
@click.argument("output", metavar="TVM", type=options.OUTPUT)
def command(num_iters: int | None, step: str | None, job: Job | None, **settings: Any) -> None:
    """Train the total variability model, which extracts i-vectors.

    If you run it again after an interruption, it resumes from its last iteration.
    """
    from spkrec.workflows.em import Schedule
    from spkrec.workflows.ivectors import train_tvm

    train_tvm(schedule=Schedule(num_iters, step, job, click.get_current_context().meta["reuse"]), **settings)
