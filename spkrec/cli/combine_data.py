from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("combine-data", cls=Command, example="spkrec combine-data data/clean data/telephone data/both")
@options.columns
@options.force
@click.argument("inputs", metavar="DATA...", type=options.AUDIO, nargs=-1, required=True)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def command(inputs: tuple[Path, ...], output: Path) -> None:
    """Join data directories, manifests or folders of audio into one data directory.

    Speakers with the same name are one person. An utterance id that is in two inputs is refused.
    """
    from spkrec.workflows.datasets import combine_data
    from spkrec.workflows.describing import summarise

    click.echo("\n".join(summarise(combine_data(inputs, output))))
