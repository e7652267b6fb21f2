from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "import-kaldi",
    cls=Command,
    writes="backend",
    example="spkrec import-kaldi --mean mean.vec --transform transform.mat plda plda.h5",
)
@click.option(
    "--length-norm-first/--no-length-norm-first",
    default=False,
    help="Whether ivector-normalize-length also comes before the mean, as in Kaldi's sre10 recipe.",
)
@click.option("--mean", type=options.INPUT, help="The mean.vec that is subtracted first.")
@click.option("--transform", type=options.INPUT, help="The transform.mat, linear or affine, that is applied next.")
@click.option("--length-norm/--no-length-norm", default=True, help="Whether ivector-normalize-length comes next.")
@click.option(
    "--normalize-length/--no-normalize-length",
    default=True,
    help="ivector-plda-scoring's option of this name. Off, scores are exact likelihood ratios.",
)
@options.force
@options.config
@click.argument("plda", type=options.INPUT)
@click.argument("output", metavar="MODEL", type=options.OUTPUT)
def command(output: Path, **settings: Any) -> None:
    """Turn Kaldi's back end into a model with the same scores, which can be adapted."""
    from spkrec.workflows.kaldi_models import import_kaldi

    import_kaldi(**settings).save(output)
