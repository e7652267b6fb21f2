from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
DECIBELS = options.Number(-30, 100)


@click.command(
    "augment-data", cls=Command, example="spkrec augment-data --telephone --noise noises data/clean data/phone"
)
@click.option("--telephone", is_flag=True, help="Keep 300 to 3,400 Hz, and pass mu-law, GSM, Opus or G.723.1.")
@click.option("--noise", type=FOLDER, metavar="DIR", help="Add one of the noises in this folder.")
@click.option("--reverb", type=FOLDER, metavar="DIR", help="Apply one of the impulse responses in this folder.")
@click.option(
    "--snr",
    type=(DECIBELS, DECIBELS),
    default=(5, 20),
    metavar="LOW HIGH",
    help="The range of the speech's level above the noise, in dB.",
)
@options.channel
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("path", metavar="DATA", type=options.AUDIO)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Copy recordings through a telephone channel, noise or reverberation.

    Each utterance gets one copy, with all the changes that you ask for. A copy keeps the speaker and the session of its
    original, so the two never meet in a trial. OUT holds only the copies; 'spkrec combine-data' joins both.
    """
    from spkrec.workflows.augmenting import augment_data
    from spkrec.workflows.describing import summarise

    click.echo("\n".join(summarise(augment_data(**settings))))
