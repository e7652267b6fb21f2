from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "plot-vectors", cls=Command, example="spkrec plot-vectors --model plda.h5 test.ark test/utt2spk vectors.png"
)
@click.option("--model", type=options.INPUT, help="Also draw the vectors as this back end sees them.")
@click.option(
    "--max-speakers",
    type=click.IntRange(1, 56),
    default=14,
    help="How many speakers are drawn, at random.",
)
@options.title
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("picture", type=options.PICTURE)
def command(**settings: Any) -> None:
    """Draw vectors by t-SNE, coloured by speaker. PICTURE is .png, .pdf or .svg."""
    from spkrec.workflows.pictures import plot_vectors

    plot_vectors(**settings)
