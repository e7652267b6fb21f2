from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.cli.deciding import AUDIO


@click.command("enroll", cls=Command, example="spkrec enroll system.h5 Anna anna1.wav anna2.wav people.h5")
@click.option("--force", is_flag=True, help="Enrol a recording even if it is more likely somebody else's.")
@options.channel
@options.num_threads
@options.config
@click.argument("system", type=options.INPUT)
@click.argument("name")
@click.argument("audio", type=AUDIO, nargs=-1, required=True)
@click.argument("gallery", type=options.OUTPUT)
def command(name: str, **settings: Any) -> None:
    """Add recordings of a person to a gallery.

    GALLERY is created if it does not exist. It is biometric data, and only you can read it.
    """
    from spkrec.reporting.findings import shown
    from spkrec.workflows.decisions import enroll

    count = enroll(name=name, **settings)
    click.echo(f"{shown(name)} is enrolled with {count} recording{'s' * (count > 1)}")
