from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("combine-data", cls=Command, example="spkrec combine-data data/clean data/telephone data/both")
@click.option(
    "--same-speakers/--different-speakers",
    default=None,
    help="Whether a speaker's name in two inputs is one person. If it is not, every name gets the prefix set1-, set2- "
    "and so on.",
)
@options.columns
@options.force
@click.argument("inputs", metavar="DATA...", type=options.AUDIO, nargs=-1, required=True)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def command(inputs: tuple[Path, ...], output: Path, same_speakers: bool | None) -> None:
    """Join data directories, manifests or folders of audio into one data directory.

    A speaker's name in two inputs is one person if they share that speaker's recordings, as changed copies do.
    Otherwise you must say whether it is. An utterance id that is in two inputs is refused.
    """
    from spkrec.workflows.datasets import combine_data
    from spkrec.workflows.describing import summarise

    click.echo("\n".join(summarise(combine_data(inputs, output, same_speakers))))
