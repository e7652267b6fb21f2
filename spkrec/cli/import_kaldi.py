from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import concerning


@click.command(
    "import-kaldi",
    cls=Command,
    writes="backend",
    example="spkrec import-kaldi --mean mean.vec --transform transform.mat plda plda.h5",
)
@click.option("--mean", type=options.INPUT, help="The mean.vec that is subtracted first.")
@click.option("--transform", type=options.INPUT, help="The transform.mat, linear or affine, that is applied next.")
@click.option("--length-norm/--no-length-norm", default=True, help="Whether ivector-normalize-length comes next.")
@click.option(
    "--normalize-length/--no-normalize-length",
    default=True,
    help="ivector-plda-scoring's option of this name. Off, scores are exact likelihood ratios.",
)
@options.config
@click.argument("plda", type=options.INPUT)
@click.argument("output", metavar="MODEL", type=options.OUTPUT)
def command(
    plda: Path, output: Path, mean: Path | None, transform: Path | None, length_norm: bool, normalize_length: bool
) -> None:
    """Turn Kaldi's back end into a model that gives the same scores, and can be adapted."""
    from spkrec.backend.kaldi_form import KaldiPlda, from_kaldi
    from spkrec.io.kaldi import read_array, read_plda
    from spkrec.io.models import save_backend

    parameters = KaldiPlda(*read_plda(plda))
    center, lda = (read_array(path) if path else None for path in (mean, transform))
    with concerning(", ".join(str(path) for path in (plda, mean, transform) if path)):
        model = from_kaldi(parameters, center, lda, length_norm, "kaldi" if normalize_length else "llr")
    save_backend(output, model, {"model": "kaldi"}, {})
