from typing import Any

import click

from spkrec.backend.methods import WITH_LABELS
from spkrec.cli import options
from spkrec.cli.command import Command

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
    type=click.Choice(WITH_LABELS),
    multiple=True,
    default=["interpolate"],
    help="Repeat for more.",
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
@click.option("--auto/--no-auto", default=True, help="Also try adapt-plda's own choice, with the first method.")
@click.option("--two-cov-model", type=options.INPUT, metavar="MODEL", help="Use this model for map and variational.")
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
def command(**settings: Any) -> None:
    """Find how many speakers to label: EER by method, speakers and alpha.

    MODEL is adapted to random subsets of the in-domain speakers in VECTORS, and tested on TRIALS, whose speakers
    must be others. 'spkrec plot-sweep' draws the result.
    """
    from spkrec.evaluation.sweep_summary import curves
    from spkrec.reporting.tables import sweep_report
    from spkrec.workflows.sweeping import sweep_adaptation

    results = sweep_adaptation(**settings)
    if not settings["job"]:
        click.echo(sweep_report(curves(results)))
