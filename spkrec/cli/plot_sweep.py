from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("plot-sweep", cls=Command, example="spkrec plot-sweep sweep.h5 figures")
@options.title
@options.force
@click.argument("sweep", type=options.INPUT)
@click.argument("folder", metavar="DIR", type=options.OUTPUT)
def command(sweep: Path, folder: Path, title: str) -> None:
    """Draw and tabulate a sweep, as the paper's Figures 2 and 3.

    DIR gets figure2 (EER by labelled speakers) and, for each method, figure3-METHOD (EER by speakers and alpha),
    as PNG and PDF, with figure2.tsv and figure3.tsv.
    """
    from spkrec.reporting.tables import sweep_report
    from spkrec.workflows.sweeping import plot_sweep

    click.echo(sweep_report(plot_sweep(sweep, folder, title)))
