"""Measuring, calibrating and plotting, and the recipes."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import click

from spkrec.backend.methods import WITH_LABELS
from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import SpkrecError


@click.command(
    "evaluate", cls=Command, example="spkrec evaluate --report report.html trials scores.plain scores.adapted"
)
@click.option(
    "--prior",
    "priors",
    type=options.PROBABILITY,
    multiple=True,
    show_default="0.01, 0.001",
    help="Target prior of a detection cost. Repeat for more.",
)
@click.option("--miss-cost", type=options.POSITIVE, default=1.0, help="Cost of a miss.")
@click.option("--false-alarm-cost", type=options.POSITIVE, default=1.0, help="Cost of a false alarm.")
@click.option(
    "--false-alarm-rate",
    "false_alarm_rates",
    type=options.PROBABILITY,
    multiple=True,
    help="Also give the threshold for this rate, a fraction.",
)
@click.option(
    "--bootstrap",
    type=click.IntRange(0, 10_000),
    default=500,
    help="Resamplings of the speakers, for 95% intervals; 0 for none.",
)
@click.option(
    "--utt2spk", type=options.INPUT, multiple=True, help="Speakers of the ids. Without it, target trials tell."
)
@click.option(
    "--conditions", type=options.INPUT, help="Lines of 'id value', or a spk2gender: also report each value's trials."
)
@click.option(
    "--condition-column",
    metavar="NAME",
    help="Take the conditions from this column of --conditions, or else of TRIALS.",
)
@click.option("--primary-cost", is_flag=True, help="Also give NIST's primary cost of SRE16 to SRE19.")
@click.option(
    "--nist-year",
    type=options.YEAR,
    metavar="YEAR",
    help="Also give NIST's primary cost of this year: 2016, 2018, 2019, 2020 (the CTS challenge) or 2021.",
)
@click.option(
    "--partition",
    "partitions",
    multiple=True,
    metavar="NAME",
    help="A column of TRIALS whose values count equally in the primary cost. Repeat for more.",
)
@click.option("--negate", is_flag=True, help="The scores are distances: a lower one means more alike.")
@options.skip_missing
@click.option("--thresholds/--no-thresholds", default=True, help="Print the table of thresholds.")
@options.as_json
@click.option("--tsv", type=options.File("output", (".tsv",)), help="Write the main table.")
@click.option("--det", type=options.PICTURE, multiple=True, help="Draw the DET curves: .png, .pdf or .svg.")
@click.option(
    "--report",
    type=options.File("output", (".html", ".htm")),
    help="Write one self-contained HTML page, which also validates likelihood ratios.",
)
@options.title
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("files", metavar="[TRIALS] SCORES...", type=options.INPUT, nargs=-1, required=True)
def evaluate_command(
    files: tuple[Path, ...],
    thresholds: bool,
    as_json: bool,
    tsv: Path | None,
    det: tuple[Path, ...],
    report: Path | None,
    title: str,
    force: bool,
    **settings: Any,
) -> None:
    """Measure error rates, with intervals, thresholds and plots.

    Scores are matched to TRIALS by id. A score file that holds its own labels needs no TRIALS. Each later system is
    compared with the first.
    """
    from spkrec.workflows.experiments.evaluating import evaluate

    evaluation = evaluate(*files, **settings)
    evaluation.save(*filter(None, (tsv, *det, report)), title=title, force=force)
    click.echo(json.dumps(evaluation.systems, indent=2) if as_json else evaluation.text(thresholds))


@click.group(
    "calibrate",
    epilog="\b\nExample:\n  spkrec calibrate train dev.trials dev.scores calibration.h5\n"
    "  spkrec calibrate apply calibration.h5 scores scores.llr",
)
def calibrate_command() -> None:
    """Turn scores into log-likelihood ratios, or fuse several systems."""


@calibrate_command.command(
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
def train(trials: Path, scores: tuple[Path, ...], output: Path, prior: float, skip_missing: bool, force: bool) -> None:
    """Fit a weight for each score file, and an offset, by logistic regression.

    Use speakers that neither the back end nor the final test has seen.
    """
    from spkrec.workflows.experiments.calibrating import train_calibration

    fitted = train_calibration(trials, scores, output, prior, skip_missing, force)
    terms = (f"{weight:+.6g} x {path}" for weight, path in zip(fitted.weights, scores, strict=True))
    click.echo(f"log-likelihood ratio = {fitted.offset:.6g} {' '.join(terms)}")


@calibrate_command.command(
    cls=Command, reusable=True, example="spkrec calibrate apply calibration.h5 scores scores.llr"
)
@options.columns
@options.force
@click.argument("calibration", type=options.INPUT)
@click.argument("scores", type=options.INPUT, nargs=-1, required=True)
@click.argument("output", type=options.OUTPUT)
def apply(calibration: Path, scores: tuple[Path, ...], output: Path, force: bool) -> None:
    """Apply a calibration to the same systems' scores, in the same order, on any trials."""
    from spkrec.workflows.experiments.calibrating import apply_calibration

    apply_calibration(calibration, scores, output, force)


SIZES = options.Parsed(
    "N,N,...", "a list of counts from 2", lambda text: [click.IntRange(2)(n) for n in text.split(",")]
)
ALPHAS = options.Parsed(
    "A,A,...", "a list of numbers from 0 to 1", lambda text: [options.SHARE(a) for a in text.split(",")]
)


@click.command(
    "sweep-adaptation",
    cls=Command,
    writes="sweep",
    reusable=True,
    example="spkrec sweep-adaptation plda.h5 new.ark new/utt2spk enroll.ark test.ark trials sweep.h5",
)
@click.option(
    "--method",
    "methods",
    type=options.MethodName(WITH_LABELS),
    multiple=True,
    default=["interpolate"],
    help=f"{', '.join(WITH_LABELS)}, or FILE.py:FUNCTION for a method of your own. Repeat for more.",
)
@click.option(
    "--num-speakers",
    type=SIZES,
    default="10,20,50,100,200,500,1000",
    help="Numbers to label. Those beyond the data are dropped; all is added.",
)
@click.option(
    "--alphas", type=ALPHAS, default="0.05,0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1", help="In-domain weights. 0 is added."
)
@click.option("--draws", type=click.IntRange(1, 1000), default=5, help="Random draws of the speakers.")
@click.option("--auto/--no-auto", default=True, help="Also let the first method choose its own settings.")
@click.option("--two-cov-model", type=options.INPUT, metavar="MODEL", help="Use this model for map and variational.")
@click.option(
    "--in-domain-model",
    type=options.INPUT,
    metavar="MODEL",
    show_default="that of train-plda --shrink 0 on VECTORS",
    help="The model of the line 'in-domain PLDA'.",
)
@options.out_of_domain
@options.utt2session
@options.enroll_map
@options.skip_missing
@options.allow_overlap
@options.num_iters
@options.seed
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("model", type=options.INPUT)
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("enroll", type=options.VECTORS)
@click.argument("test", type=options.VECTORS)
@click.argument("trials", type=options.INPUT)
@click.argument("output", metavar="SWEEP", type=options.OUTPUT)
def sweep_adaptation_command(**settings: Any) -> None:
    """Find how many speakers to label: EER by method, speakers and alpha.

    MODEL is adapted to random subsets of the in-domain speakers in VECTORS, and tested on TRIALS, whose speakers
    must be others. 'spkrec plot-sweep' draws the result.
    """
    from spkrec.evaluation.sweep_summary import curves
    from spkrec.reporting.tables import sweep_report
    from spkrec.workflows.experiments.sweeping import sweep_adaptation

    results = sweep_adaptation(**settings)
    if not settings["job"]:
        click.echo(sweep_report(curves(results)))


@click.command("plot-sweep", cls=Command, example="spkrec plot-sweep sweep.h5 figures")
@options.title
@options.force
@click.argument("sweep", type=options.INPUT)
@click.argument("folder", metavar="DIR", type=options.OUTPUT)
def plot_sweep_command(sweep: Path, folder: Path, title: str, force: bool) -> None:
    """Draw and tabulate a sweep, as the paper's Figures 2 and 3.

    DIR gets figure2 (EER by labelled speakers) and, for each method, figure3-METHOD (EER by speakers and alpha),
    as PNG and PDF, with figure2.tsv and figure3.tsv.
    """
    from spkrec.reporting.tables import sweep_report
    from spkrec.workflows.experiments.sweeping import plot_sweep

    click.echo(sweep_report(plot_sweep(sweep, folder, title, force)))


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
def plot_vectors_command(**settings: Any) -> None:
    """Draw vectors by t-SNE, coloured by speaker. PICTURE is .png, .pdf or .svg."""
    from spkrec.workflows.experiments.pictures import plot_vectors

    plot_vectors(**settings)


PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries recipes/ and conf/ inside the package; a checkout has them beside it.
ROOT = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent


@click.command(
    "recipe",
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    example="spkrec recipe demo\nspkrec recipe challenge --help\nspkrec recipe --copy my-recipes",
)
@click.option(
    "--copy",
    "destination",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Copy recipes/ and conf/ into DIR, to edit.",
)
@click.option("--python", is_flag=True, hidden=True)  # tells path.sh which interpreter has spkrec
@click.argument("name", required=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def recipe_command(name: str | None, arguments: tuple[str, ...], destination: Path | None, python: bool) -> None:
    """List the recipes, run one with its ARGUMENTS, or copy them out."""
    recipes = {script.parent.name: script for script in sorted(ROOT.glob("recipes/*/run.sh"))}
    if name and name not in recipes:
        raise SpkrecError(f"there is no recipe {name}. Choose from {', '.join(recipes)}.")
    if python:
        click.echo(sys.executable)
    elif destination:
        _copy(destination)
    elif name:
        # The recipe must find this very spkrec, whether or not its environment is active.
        folders = [Path(program).absolute().parent for program in (sys.argv[0], sys.executable)]
        ours = [str(folder) for folder in folders if (folder / "spkrec").is_file()]
        path = os.pathsep.join([*ours, os.environ.get("PATH", os.defpath)])
        os.execvpe("bash", ["bash", str(recipes[name]), *arguments], os.environ | {"PATH": path})
    else:
        for recipe, script in recipes.items():
            click.echo(f"{recipe:12} {script.read_text(encoding='utf-8').splitlines()[1].removeprefix('# ')}")


def _copy(destination: Path) -> None:
    for part in ("recipes", "conf"):
        if (destination / part).exists():
            raise SpkrecError(f"{destination / part} exists, and may hold your edits. Name another folder.")
    for part in ("recipes", "conf"):
        shutil.copytree(ROOT / part, destination / part, ignore=shutil.ignore_patterns("__pycache__", "exp"))
        # An install may be read-only, and a copy to edit must not be.
        for entry in (destination / part, *(destination / part).rglob("*")):
            entry.chmod(entry.stat().st_mode | 0o200)
    click.echo(f"Copied. Try: {destination / 'recipes/demo/run.sh'}")
