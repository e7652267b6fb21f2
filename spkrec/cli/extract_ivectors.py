from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "extract-ivectors",
    cls=Command,
    reusable=True,
    example="spkrec extract-ivectors tvm.h5 feats.h5 ivectors.h5",
)
@options.exact
@options.channel
@options.skip_unreadable
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("tvm", type=options.INPUT)
@click.argument("source", metavar="STATS|FEATS|DATA", type=options.AUDIO)
@click.argument("output", metavar="VECTORS", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Extract an i-vector for each utterance, from statistics, features or audio.

    Audio goes through the front end that TVM was trained with. VECTORS is HDF5, unless it ends in .npz, .ark, .scp,
    .csv or .txt.
    """
    from spkrec.workflows.ivectors import extract_ivectors

    extract_ivectors(**settings)
