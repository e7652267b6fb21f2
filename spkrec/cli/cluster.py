from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("cluster", cls=Command, example="spkrec cluster vectors.h5 guessed.utt2spk")
@options.system
@options.seed
@options.force
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("output", metavar="UTT2SPK", type=options.OUTPUT)
def command(**settings: Any) -> None:
    """Guess speaker labels for unlabelled vectors."""
    from spkrec.workflows.labelling import write_clusters

    write_clusters(**settings)
