from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("upgrade-gallery", cls=Command, example="spkrec upgrade-gallery old-system.h5 people.h5")
@click.argument("system", type=options.INPUT)
@click.argument("gallery", type=options.INPUT)
def command(system: Path, gallery: Path) -> None:
    """Free a gallery of spkrec 0.2 from the system that enrolled it.

    SYSTEM is that system. Afterwards GALLERY works with any system on the same network.
    """
    from spkrec.workflows.decisions import upgrade_gallery

    count = upgrade_gallery(system, gallery)
    click.echo(f"the {count} people in {gallery} now work with any system on the network of {system}")
