from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.io.files import write_bytes, write_lines


@click.command("plot-sweep", cls=Command, example="spkrec plot-sweep sweep.h5 figures")
@options.title
@click.argument("sweep", type=options.INPUT)
@click.argument("folder", metavar="DIR", type=options.OUTPUT)
def command(sweep: Path, folder: Path, title: str) -> None:
    """Draw and tabulate a sweep, as the paper's Figures 2 and 3.

    DIR gets figure2 (EER by labelled speakers) and, for each method, figure3-METHOD (EER by speakers and alpha),
    as PNG and PDF, with figure2.tsv and figure3.tsv.
    """
    from statistics import fmean

    import numpy as np

    from spkrec.evaluation import plots, sweep_summary, text
    from spkrec.io.sweeps import read_sweep

    results = read_sweep(sweep)
    points, grid = sweep_summary.curves(results), sweep_summary.grid(results)
    methods, sizes, alphas = (sorted(set(axis)) for axis in zip(*grid, strict=True))
    figures = {"figure2": plots.learning_curves(points, title)}
    for method in methods:
        eers = np.array([[fmean(grid[method, size, alpha]) for alpha in alphas] for size in sizes])
        figures[f"figure3-{method}"] = plots.alpha_surface(
            eers, sizes, alphas, f"{title}: {method}" if title else method
        )
    for name, figure in figures.items():
        for suffix in (".png", ".pdf"):
            write_bytes(folder / f"{name}{suffix}", plots.render(figure, suffix))
    write_lines(folder / "figure2.tsv", text.as_tsv(text.curve_table(points)))
    write_lines(folder / "figure3.tsv", text.as_tsv(text.grid_table(grid)))
    click.echo(text.sweep_report(points))
