from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.store.shards import Job


@click.command("score", cls=Command, reusable=True, example="spkrec score adapted.h5 enroll.ark test.ark trials scores")
@options.enroll_map
@click.option(
    "--num-utts",
    type=options.VECTORS,
    metavar="LIST",
    help="If ENROLL holds speakers' means: lines of 'speaker count'.",
)
@click.option(
    "--cohort", type=options.VECTORS, metavar="VECTORS", help="S-normalise against these vectors of other speakers."
)
@click.option(
    "--cohort-top", type=click.IntRange(2), help="Adaptive S-norm: use each side's this many highest cohort scores."
)
@options.skip_missing
@options.allow_overlap
@options.nist
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("model", metavar="SYSTEM|MODEL|cosine", type=options.File("input", words=("cosine",)))
@click.argument("enroll", type=options.VECTORS)
@click.argument("test", type=options.VECTORS)
@click.argument("trials", type=options.INPUT)
@click.argument("output", metavar="SCORES", type=options.OUTPUT)
def command(output: Path, nist: bool, job: Job | None, **settings: Any) -> None:
    """Score trials with a system, a back end or the plain cosine.

    SCORES is HDF5 if it ends in .h5. Otherwise it has lines of 'enroll test score', in the order of TRIALS, and - is
    the standard output.
    """
    from spkrec.workflows.scoring import save_scores, score

    scored = score(job=job, **settings)
    save_scores(output, scored, nist, job=job)
    click.echo(f"scored {len(scored)} trials", err=True)
