from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import SpkrecError, concerning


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
@options.config
@click.argument("trials_path", metavar="TRIALS", type=options.INPUT)
@click.argument("scores", type=options.INPUT, nargs=-1, required=True)
@click.argument("output", metavar="CALIBRATION", type=options.OUTPUT)
def train(trials_path: Path, scores: tuple[Path, ...], output: Path, prior: float, skip_missing: bool) -> None:
    """Fit a weight for each score file, and an offset, by logistic regression.

    Use speakers that neither the back end nor the final test has seen.
    """
    import numpy as np

    from spkrec.evaluation import calibration
    from spkrec.io.models import save_calibration
    from spkrec.io.scores import common_scores
    from spkrec.io.trials import read_key

    trials, systems = common_scores(read_key(trials_path), scores, skip_missing)
    with concerning(trials_path):
        fitted = calibration.train(np.column_stack(systems), trials.values, prior)
    save_calibration(output, fitted, {"prior": prior, "systems": list(map(_maker, scores)), "names": _names(scores)})
    terms = (f"{weight:+.6g} x {path}" for weight, path in zip(fitted.weights, scores, strict=True))
    click.echo(f"log-likelihood ratio = {fitted.offset:.6g} {' '.join(terms)}")


@command.command(cls=Command, reusable=True, example="spkrec calibrate apply calibration.h5 scores scores.llr")
@click.argument("calibration", type=options.INPUT)
@click.argument("scores", type=options.INPUT, nargs=-1, required=True)
@click.argument("output", type=options.OUTPUT)
def apply(calibration: Path, scores: tuple[Path, ...], output: Path) -> None:
    """Apply a calibration to the same systems' scores, in the same order, on any trials."""
    import numpy as np

    from spkrec.io.archive import Stamp
    from spkrec.io.models import load_calibration
    from spkrec.io.scores import read_scores, scores_for, write_scores

    stored = load_calibration(calibration)
    makers = stored.archive.stamp.settings["systems"]
    if len(scores) != len(makers):
        raise SpkrecError(f"{calibration} takes {len(makers)} score files, not {len(scores)}. The output comes last.")
    for path, expected in zip(scores, makers, strict=True):
        if expected and _maker(path) not in (None, expected):
            raise SpkrecError(f"{path} is from another system than {calibration} was trained on. Check the order.")
    trained_on = stored.archive.stamp.settings["names"]
    if _names(scores) != trained_on and sorted(_names(scores)) == sorted(trained_on):
        raise SpkrecError(f"{calibration} was trained on {', '.join(trained_on)}. Give them in that order.")
    first = read_scores(scores[0])
    first.repeats("score")
    columns = np.column_stack([first.values, *(scores_for(first, path) for path in scores[1:])])
    write_scores(
        output, first, stored.model.apply(columns), Stamp("scores", {"calibration": stored.archive.fingerprint})
    )


def _names(paths: tuple[Path, ...]) -> list[str]:
    return [path.name for path in paths]


def _maker(path: Path) -> dict[str, Any] | None:
    """What made a score file, if it says: text does not."""
    from spkrec.io.archive import open_archive
    from spkrec.io.files import is_archive

    if not is_archive(path):
        return None
    stamp = open_archive(path, "scores").stamp
    return stamp.settings | stamp.lineage
