from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("copy", cls=Command, example="spkrec copy --subset dev/utt2spk part1.ark part2.npz dev.h5")
@click.option("--subset", type=options.INPUT, metavar="LIST", help="Keep only the ids in this list's first column.")
@click.option("--skip-nan", is_flag=True, help="Leave out vectors that hold NaN or infinity.")
@options.nist
@options.columns
@options.force
@options.config
@click.argument("inputs", metavar="IN...", type=options.VECTORS, nargs=-1, required=True)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Merge, subset and convert vectors, features, statistics or scores.

    For vectors, OUT's suffix chooses the format: .h5, .npz, .csv, .ark, .txt (a text ark), or .scp (with an .ark
    beside it). Features and statistics stay HDF5. HDF5 scores become text unless OUT ends in .h5.
    """
    from spkrec.workflows.copying import copy

    copy(**settings)
