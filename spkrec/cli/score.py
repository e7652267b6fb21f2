import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.errors import SpkrecError, concerning
from spkrec.io.shards import Job, share

log = logging.getLogger(__name__)


@click.command("score", cls=Command, reusable=True, example="spkrec score adapted.h5 enroll.ark test.ark trials scores")
@options.enroll_map
@click.option(
    "--cohort", type=options.VECTORS, metavar="VECTORS", help="S-normalise against these vectors of other speakers."
)
@click.option(
    "--cohort-top", type=click.IntRange(2), help="Adaptive S-norm: use each side's this many highest cohort scores."
)
@options.skip_missing
@options.job
@options.num_threads
@options.config
@click.argument("model", type=options.INPUT)
@click.argument("enroll", type=options.VECTORS)
@click.argument("test", type=options.VECTORS)
@click.argument("trials_path", metavar="TRIALS", type=options.INPUT)
@click.argument("output", metavar="SCORES", type=options.OUTPUT)
def command(
    model: Path,
    enroll: Path,
    test: Path,
    trials_path: Path,
    output: Path,
    enroll_map: Path | None,
    cohort: Path | None,
    cohort_top: int | None,
    skip_missing: bool,
    job: Job | None,
) -> None:
    """Score trials: exact log-likelihood ratios, or cosines.

    SCORES is HDF5 if it ends in .h5, and otherwise 'enroll test score' lines in the order of TRIALS.
    """
    from spkrec.backend.scoring import Scorer, cohort_moments, s_norm
    from spkrec.io.archive import Stamp, common_lineage
    from spkrec.io.matching import match
    from spkrec.io.models import load_backend
    from spkrec.io.scores import write_scores
    from spkrec.io.trials import read_trials
    from spkrec.io.vectors import read_vectors

    stored = load_backend(model)
    enroll_vectors = read_vectors(enroll, like=stored)
    test_vectors = enroll_vectors if test == enroll else read_vectors(test, like=stored)
    others = read_vectors(cohort, like=stored) if cohort else None
    lineage = common_lineage(stored, enroll_vectors, test_vectors, others or stored)
    if cohort_top and cohort_top > (len(others.ids) if others else 0):
        raise SpkrecError(f"--cohort-top {cohort_top} needs a --cohort of at least that many vectors.")
    found = match(read_trials(trials_path), enroll_vectors, test_vectors, enroll_map, skip_missing)
    if others and (shared := set(others.ids) & {*enroll_vectors.ids, *found.trials.test_ids}):
        log.warning("%d of the cohort's ids are also enrolled or tested, which biases their scores", len(shared))
    del enroll_vectors, test_vectors

    mine = share(job, len(found.trials))
    trials, scorer = found.trials.subset(slice(mine.start, mine.stop)), Scorer(stored.model)
    scores = scorer.table(found.enroll, found.test, found.groups).at(trials.enroll, trials.test)
    if others:
        with concerning(cohort):
            enroll_moments = cohort_moments(scorer.table(found.enroll, others.values, found.groups), cohort_top)
            test_moments = cohort_moments(scorer.table(found.test, others.values), cohort_top)
        scores = s_norm(scores, trials.enroll, trials.test, enroll_moments, test_moments)
    settings = {"s_norm": bool(cohort), "cohort_top": cohort_top}
    write_scores(output, trials, scores, Stamp("scores", settings, lineage, run_id() if job else ""), job)
    log.info("scored %d trials", len(trials))
