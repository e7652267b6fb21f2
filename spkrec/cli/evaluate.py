import json
import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import concerning
from spkrec.io.files import write_bytes, write_lines

log = logging.getLogger(__name__)


@click.command(
    "evaluate", cls=Command, example="spkrec evaluate --report report.html trials scores.plain scores.adapted"
)
@click.option(
    "--prior",
    "priors",
    type=options.PROBABILITY,
    multiple=True,
    default=(0.01, 0.001),
    help="Target prior of a detection cost. Repeat for more.",
)
@click.option("--miss-cost", type=options.POSITIVE, default=1.0, help="Cost of a miss.")
@click.option("--false-alarm-cost", type=options.POSITIVE, default=1.0, help="Cost of a false alarm.")
@click.option(
    "--false-alarm-rate",
    "rates",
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
@options.skip_missing
@click.option("--thresholds/--no-thresholds", default=True, help="Print the table of thresholds.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option("--tsv", type=options.File("output", (".tsv",)), help="Write the main table.")
@click.option("--det", type=options.PICTURE, multiple=True, help="Draw the DET curves: .png, .pdf or .svg.")
@click.option("--report", type=options.File("output", (".html", ".htm")), help="Write one self-contained HTML page.")
@options.title
@options.seed
@options.num_threads
@options.config
@click.argument("trials_path", metavar="TRIALS", type=options.INPUT)
@click.argument("scores", type=options.INPUT, nargs=-1, required=True)
def command(
    trials_path: Path,
    scores: tuple[Path, ...],
    priors: tuple[float, ...],
    miss_cost: float,
    false_alarm_cost: float,
    rates: tuple[float, ...],
    bootstrap: int,
    utt2spk: tuple[Path, ...],
    conditions: Path | None,
    skip_missing: bool,
    thresholds: bool,
    as_json: bool,
    tsv: Path | None,
    det: tuple[Path, ...],
    report: Path | None,
    title: str,
    seed: int,
) -> None:
    """Measure error rates, with intervals, thresholds and plots.

    Scores are matched to TRIALS by id. Each later system is compared with the first.
    """
    from spkrec.evaluation import text
    from spkrec.evaluation.metrics import OperatingPoint
    from spkrec.evaluation.summary import Evaluator
    from spkrec.io.conditions import trial_conditions, trial_design
    from spkrec.io.lists import read_utt2spk
    from spkrec.io.scores import common_scores
    from spkrec.io.trials import read_key

    trials, systems = common_scores(read_key(trials_path), scores, skip_missing)
    speakers = {name: speaker for path in utt2spk for name, speaker in read_utt2spk(path).items()}
    points = [OperatingPoint(prior, miss_cost, false_alarm_cost) for prior in priors]
    design, names = trial_design(trials, speakers), _names(scores)
    with concerning(trials_path):
        summaries, detections = Evaluator(design, points, rates, bootstrap, seed).compare(names, systems)
    for condition, chosen in trial_conditions(trials, conditions, speakers) if conditions else ():
        if len(set(trials.values[chosen].tolist())) < 2:
            log.info("condition '%s' has only one kind of trial, so no error rate", condition)
            continue
        evaluator = Evaluator(design.subset(chosen), points, rates, bootstrap, seed)
        for summary, part in zip(summaries, evaluator.compare(names, [s[chosen] for s in systems])[0], strict=True):
            summary.setdefault("conditions", {})[condition] = part

    tables = text.evaluation_tables(summaries)
    if tsv:
        write_lines(tsv, text.as_tsv(next(iter(tables.values()))))
    if det or report:
        from spkrec.evaluation import plots
        from spkrec.evaluation.report import html_report

        for path in det:
            write_bytes(path, plots.render(plots.det(detections, title), path.suffix))
        if report:
            write_bytes(report, html_report(tables, detections, title).encode(errors="replace"))
    shown = (
        f"{name}\n{text.as_text(table)}" for name, table in tables.items() if thresholds or name != text.THRESHOLDS
    )
    click.echo(json.dumps(summaries, indent=2) if as_json else "\n\n".join(shown))


def _names(paths: tuple[Path, ...]) -> list[str]:
    """File names if they tell the systems apart, and otherwise paths."""
    short = [path.name.removesuffix(".h5") for path in paths]
    return short if len(set(short)) == len(short) else [str(path) for path in paths]
