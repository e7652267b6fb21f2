from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.group(
    "calibrate",
    epilog="\b\nExample:\n  spkrec calibrate train dev.trials dev.scores calibration.h5\n"
    "  spkrec calibrate apply calibration.h5 scores scores.llr",
)
def command() -> None:
    """Turn scores into log-likelihood ratios, or fuse several systems."""


@command.command(
    cls=Command,
    writes="calibration",
    reusable=True,
    example="spkrec calibrate train dev.trials dev.scores calibration.h5",
)
@click.option(
    "--prior", type=options.PROBABILITY, default=0.5, help="The target prior near which the fit should be best."
)
@options.skip_missing
@options.columns
@options.force
@options.config
@click.argument("trials", type=options.INPUT)
@click.argument("scores", type=options.INPUT, nargs=-1, required=True)
@click.argument("output", metavar="CALIBRATION", type=options.OUTPUT)
def train(trials: Path, scores: tuple[Path, ...], output: Path, prior: float, skip_missing: bool) -> None:
    """Fit a weight for each score file, and an offset, by logistic regression.

    Use speakers that neither the back end nor the final test has seen.
    """
    from spkrec.workflows.calibrating import train_calibration

    fitted = train_calibration(trials, scores, output, prior, skip_missing)
    terms = (f"{weight:+.6g} x {path}" for weight, path in zip(fitted.weights, scores, strict=True))
    click.echo(f"log-likelihood ratio = {fitted.offset:.6g} {' '.join(terms)}")


@command.command(cls=Command, reusable=True, example="spkrec calibrate apply calibration.h5 scores scores.llr")
@options.columns
@options.force
@click.argument("calibration", type=options.INPUT)
@click.argument("scores", type=options.INPUT, nargs=-1, required=True)
@click.argument("output", type=options.OUTPUT)
def apply(calibration: Path, scores: tuple[Path, ...], output: Path) -> None:
    """Apply a calibration to the same systems' scores, in the same order, on any trials."""
    from spkrec.workflows.calibrating import apply_calibration

    apply_calibration(calibration, scores, output)
