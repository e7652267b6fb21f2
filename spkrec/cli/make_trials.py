from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("make-trials", cls=Command, example="spkrec make-trials data/test trials")
@click.option("--num-trials", type=click.IntRange(2), default=100_000, help="At most this many, half of them targets.")
@options.utt2session
@options.seed
@options.columns
@options.force
@options.config
@click.argument("utt2spk", metavar="DATA|UTT2SPK", type=options.INPUT)
@click.argument("output", metavar="TRIALS", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Draw a balanced trial list among one set of utterances.

    Trials are spread evenly over the speakers, and compare only utterances from two sessions. Give the set's vectors
    to 'score' as both ENROLL and TEST.
    """
    from spkrec.workflows.datasets import make_trials

    make_trials(**settings)
