from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("make-data", cls=Command, example="spkrec make-data recordings/train data/train")
@click.option(
    "--speaker-level",
    type=click.IntRange(0),
    show_default="1, or 0 for a flat folder",
    help="How many folders down the speakers' folders are. 0 gives no labels.",
)
@click.option("--both-channels", is_flag=True, help="Take each side of a stereo call as an utterance with no label.")
@options.force
@options.config
@click.argument("audio", metavar="AUDIO_DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", metavar="DATA", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Make a Kaldi data directory from a folder with one subfolder for each speaker.

    The folders inside a speaker's folder are that speaker's sessions. An utterance's id is its path within AUDIO_DIR,
    with the speaker first, and with _ for spaces, commas, semicolons and quotes.
    """
    from spkrec.workflows.datasets import make_data
    from spkrec.workflows.describing import summarise

    click.echo("\n".join(summarise(make_data(**settings))))
