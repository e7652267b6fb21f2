from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("info", cls=Command, example="spkrec info adapted.h5\nspkrec info data/train")
@click.option("--ids", is_flag=True, help="Print only the utterance ids.")
@click.option("--choice", is_flag=True, help="Print only what the search of a back end chose.")
@click.option("--fingerprint", is_flag=True, help="Print only the fingerprint of an archive's content.")
@options.columns
@click.argument("path", metavar="ARCHIVE|DATA", type=options.VECTORS)
def command(path: Path, ids: bool, choice: bool, fingerprint: bool) -> None:
    """Say what a file holds and what made it, or what is wrong with a data directory."""
    from spkrec.workflows import describing

    if fingerprint or choice:
        click.echo(describing.fingerprint_of(path) if fingerprint else describing.describe_choice(path))
        return
    for line in describing.list_ids(path) if ids else describing.describe(path):
        click.echo(line)
