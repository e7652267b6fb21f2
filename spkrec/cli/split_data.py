from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("split-data", cls=Command, example="spkrec split-data --speakers 40 data/all data/train data/test")
@click.option("--speakers", type=options.COUNT, metavar="N", show_default="half", help="How many go to FIRST.")
@options.seed
@options.columns
@options.force
@options.config
@click.argument("path", metavar="DATA", type=options.AUDIO)
@click.argument("first", type=options.OUTPUT)
@click.argument("second", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Split a data directory at random, with no speaker on both sides."""
    from spkrec.workflows.datasets import split_data

    for side, part in zip(("first", "second"), split_data(**settings), strict=True):
        click.echo(f"{settings[side]}: {len(part.utterances)} utterances of {len(part.speakers)} speakers")
