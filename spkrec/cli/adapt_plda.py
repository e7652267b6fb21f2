from pathlib import Path
from typing import Any

import click

from spkrec.backend.methods import METHODS, WITH_LABELS, WITHOUT_LABELS
from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "adapt-plda",
    cls=Command,
    writes="backend",
    reusable=True,
    example="spkrec adapt-plda --utt2spk new/utt2spk plda.h5 new.ark adapted.h5",
)
@click.option(
    "--utt2spk", type=options.INPUT, help="Speaker labels. Vectors that it does not list count as unlabelled."
)
@options.utt2session
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    metavar="METHOD",
    show_default="interpolate with labels, recenter without",
    help=f"With labels: {', '.join(WITH_LABELS)}. Without: {', '.join(WITHOUT_LABELS)}.",
)
@click.option(
    "--alpha",
    type=options.AUTO,
    default="auto",
    help="The in-domain weight. auto chooses on held-out speakers; for coral-plus it is 0.8.",
)
@click.option(
    "--alpha-within",
    type=options.SHARE,
    show_default="--alpha",
    help="A separate weight for the within-class covariance.",
)
@click.option(
    "--shrink",
    type=options.AUTO,
    default="auto",
    help="Shrink both covariances this far; 0 is the plain model. auto chooses or, without labels, keeps the model's.",
)
@options.out_of_domain
@click.option(
    "--within-covar-scale",
    type=options.SHARE,
    show_default="0.75",
    help="For --method kaldi, as in Kaldi's SRE16 recipe.",
)
@click.option("--between-covar-scale", type=options.SHARE, show_default="0.25", help="For --method kaldi.")
@options.num_iters
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("model", type=options.INPUT)
@click.argument("vectors", type=options.VECTORS)
@click.argument("adapted", type=options.OUTPUT)
def command(adapted: Path, **settings: Any) -> None:
    """Adapt a back end to the domain of VECTORS, with or without labels.

    The model is centred on the new domain, as far as that domain's mean can be trusted. Its whitening is kept, unless
    the automatic choice does better without.
    """
    from spkrec.reporting.tables import choice_text
    from spkrec.workflows.backends import adapt

    model = adapt(**settings)
    model.save(adapted)
    if text := choice_text(model.history):
        click.echo(text)
