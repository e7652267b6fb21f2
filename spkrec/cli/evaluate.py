import json
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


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
@click.option(
    "--primary-cost", is_flag=True, help="Also give NIST's primary cost. The default priors become 0.01 and 0.005."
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
@click.option("--report", type=options.File("output", (".html", ".htm")), help="Write one self-contained HTML page.")
@options.title
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("files", metavar="[TRIALS] SCORES...", type=options.INPUT, nargs=-1, required=True)
def command(
    files: tuple[Path, ...],
    thresholds: bool,
    as_json: bool,
    tsv: Path | None,
    det: tuple[Path, ...],
    report: Path | None,
    title: str,
    **settings: Any,
) -> None:
    """Measure error rates, with intervals, thresholds and plots.

    Scores are matched to TRIALS by id. A score file that holds its own labels needs no TRIALS. Each later system is
    compared with the first.
    """
    from spkrec.workflows.evaluating import evaluate

    evaluation = evaluate(*files, **settings)
    evaluation.save(*filter(None, (tsv, *det, report)), title=title)
    click.echo(json.dumps(evaluation.systems, indent=2) if as_json else evaluation.text(thresholds))
