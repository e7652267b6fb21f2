import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.adapt_plda import SUPERVISED
from spkrec.cli.command import Command, run_id
from spkrec.errors import SpkrecError, concerning
from spkrec.io.shards import Job
from spkrec.resources import parallel_map

log = logging.getLogger(__name__)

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
    type=click.Choice(SUPERVISED),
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
@options.enroll_map
@options.skip_missing
@options.num_iters(10)
@options.seed
@options.job
@options.num_threads
@options.config
@click.argument("model", type=options.INPUT)
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("enroll", type=options.VECTORS)
@click.argument("test", type=options.VECTORS)
@click.argument("trials", type=options.INPUT)
@click.argument("output", metavar="SWEEP", type=options.OUTPUT)
def command(
    model: Path,
    vectors: Path,
    utt2spk: Path,
    enroll: Path,
    test: Path,
    trials: Path,
    output: Path,
    methods: tuple[str, ...],
    num_speakers: list[int],
    alphas: list[float],
    draws: int,
    auto: bool,
    two_cov_model: Path | None,
    out_of_domain: tuple[Path, Path] | None,
    enroll_map: Path | None,
    skip_missing: bool,
    num_iters: int,
    seed: int,
    job: Job | None,
) -> None:
    """Find how many speakers to label: EER by method, speakers and alpha.

    MODEL is adapted to random subsets of the in-domain speakers in VECTORS, and tested on TRIALS, whose speakers
    must be others. 'spkrec plot-sweep' draws the result.
    """
    from spkrec.backend import sweep
    from spkrec.backend.training import require_speakers
    from spkrec.backend.validation import quietly
    from spkrec.evaluation import sweep_summary, text
    from spkrec.io.archive import Stamp, common_lineage
    from spkrec.io.matching import match
    from spkrec.io.models import load_backend
    from spkrec.io.sweeps import write_sweep
    from spkrec.io.trials import read_key
    from spkrec.io.vectors import labelled, read_vectors

    stored = load_backend(model)
    two_cov = load_backend(two_cov_model) if two_cov_model else stored
    sets = [read_vectors(path, like=stored) for path in (vectors, enroll, test)]
    if two_cov_model:
        read_vectors(enroll, like=two_cov)  # refuses a second model that is for other vectors
    data, speakers = labelled(sets[0], utt2spk)
    found = match(read_key(trials), sets[1], sets[2], enroll_map, skip_missing)
    if shared := set(sets[0].ids) & set(found.trials.test_ids):
        raise SpkrecError(f"{vectors} holds {len(shared)} cuts that {trials} tests. Adapt on other speakers.")
    old = labelled(read_vectors(out_of_domain[0], like=stored), out_of_domain[1])[0] if out_of_domain else None
    with concerning(utt2spk):
        require_speakers(data)

    models = {method: (two_cov if method in ("map", "variational") else stored).model for method in methods}
    evaluation = sweep.Evaluation(
        found.enroll, found.groups, found.test, found.trials.enroll, found.trials.test, found.trials.values
    )
    alphas = sorted({0.0, *alphas})
    sizes = sorted({min(size, len(speakers)) for size in num_speakers} | {len(speakers)})
    cells = sweep.plan(list(models), sizes, len(speakers), draws, auto)
    cells = cells[job.number - 1 :: job.total] if job else cells  # dealt in turn, since their costs differ
    with concerning(model), quietly():
        runner = sweep.Sweep(models, data, evaluation, old, alphas, num_iters, seed)
        results = [r for found in options.progress(parallel_map(runner.run, cells), len(cells), "cells") for r in found]
    settings = {"methods": methods, "num_speakers": sizes, "alphas": alphas, "draws": draws, "seed": seed}
    write_sweep(output, results, Stamp("sweep", settings, common_lineage(stored, *sets), run_id() if job else ""), job)
    log.info("evaluated %d models", len(results))
    if not job:
        click.echo(text.sweep_report(sweep_summary.curves(results)))
