from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("forget", cls=Command, example="spkrec forget Anna people.h5")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.argument("gallery", type=options.INPUT)
def command(names: tuple[str, ...], gallery: Path) -> None:
    """Remove people from a gallery, and leave no trace of them in its file."""
    from spkrec.workflows.decisions import forget

    click.echo(f"people left in {gallery}: {forget(names, gallery)}")
