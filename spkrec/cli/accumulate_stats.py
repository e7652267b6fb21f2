from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "accumulate-stats",
    cls=Command,
    writes="statistics",
    reusable=True,
    example="spkrec accumulate-stats ubm.h5 feats.h5 stats.h5",
)
@options.exact
@options.job
@options.force
@options.num_threads
@options.config
@click.argument("ubm", type=options.INPUT)
@click.argument("feats", type=options.INPUT)
@click.argument("stats", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Compute each utterance's zero-order and centred first-order statistics."""
    from spkrec.workflows.ivectors import accumulate_stats

    accumulate_stats(**settings)
