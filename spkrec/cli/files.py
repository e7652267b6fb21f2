"""Describing and converting files."""

from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("info", cls=Command, example="spkrec info adapted.h5\nspkrec info data/train")
@click.option("--ids", is_flag=True, help="Print only the utterance ids.")
@click.option("--choice", is_flag=True, help="Print only what the search of a back end chose.")
@click.option("--fingerprint", is_flag=True, help="Print only the fingerprint of an archive's content.")
@options.columns
@click.argument("path", metavar="ARCHIVE|DATA", type=options.File("vectors", words=("default",)))
def info_command(path: Path, ids: bool, choice: bool, fingerprint: bool) -> None:
    """Say what a file holds and what made it, or what is wrong with a data directory."""
    from spkrec.workflows.files import describing

    if fingerprint or choice:
        click.echo(describing.fingerprint_of(path) if fingerprint else describing.describe_choice(path))
        return
    for line in describing.list_ids(path) if ids else describing.describe(path):
        click.echo(line)


@click.command("copy", cls=Command, example="spkrec copy --subset dev/utt2spk part1.ark part2.npz dev.h5")
@click.option("--subset", type=options.INPUT, metavar="LIST", help="Keep only the ids in this list's first column.")
@click.option("--skip-nan", is_flag=True, help="Leave out vectors that hold NaN or infinity.")
@options.nist
@options.nist_year
@options.columns
@options.force
@options.config
@click.argument("inputs", metavar="IN...", type=options.VECTORS, nargs=-1, required=True)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def copy_command(**settings: Any) -> None:
    """Merge, subset and convert vectors, features, statistics or scores.

    For vectors, OUT's suffix chooses the format: .h5, .npz, .csv, .ark, .txt (a text ark), or .scp (with an .ark
    beside it). Features and statistics stay HDF5. HDF5 scores become text unless OUT ends in .h5.
    """
    from spkrec.workflows.files.copying import copy

    copy(**settings)
