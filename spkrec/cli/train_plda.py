from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "train-plda",
    cls=Command,
    writes="backend",
    reusable=True,
    example="spkrec train-plda train.ark train/utt2spk plda.h5",
)
@click.option(
    "--model",
    type=click.Choice(["splda", "two-cov", "full", "cosine"]),
    default="splda",
    help="Simplified PLDA, the two-covariance model, PLDA with a session subspace, or the cosine.",
)
@click.option("--rank", type=options.COUNT, show_default="400, or what the data supports", help="Speaker subspace.")
@click.option(
    "--session-rank",
    type=options.COUNT,
    show_default="150, or what the data supports",
    help="Session subspace of --model full.",
)
@options.num_iters
@click.option(
    "--whiten-on",
    type=options.VECTORS,
    metavar="VECTORS",
    help="Whiten like these in-domain vectors, and score about their mean.",
)
@click.option("--lda/--no-lda", default=False, help="Apply LDA, by default to half the dimensions.")
@click.option("--lda-dim", type=options.COUNT, help="Apply LDA to this many dimensions.")
@click.option("--wccn/--no-wccn", default=False, help="Normalise the within-class covariance.")
@click.option("--length-norm/--no-length-norm", default=True, help="Scale every vector to one length.")
@click.option(
    "--shrink",
    type=options.AUTO,
    default="auto",
    help="From the plain model (0) to the centred cosine (1). auto chooses on held-out speakers.",
)
@options.utt2session
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("output", metavar="MODEL", type=options.OUTPUT)
def command(output: Path, **settings: Any) -> None:
    """Train a back end: centring, whitening, length normalisation and PLDA.

    VECTORS is HDF5, one of Kaldi's or NumPy's files, or CSV. UTT2SPK may also be a data directory or a manifest.
    """
    from spkrec.reporting.tables import choice_text
    from spkrec.workflows.backends import train

    model = train(**settings)
    model.save(output)
    if text := choice_text(model.history):
        click.echo(text)
