import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.io.shards import Job, share

log = logging.getLogger(__name__)


@click.command(
    "accumulate-stats",
    cls=Command,
    writes="statistics",
    reusable=True,
    example="spkrec accumulate-stats ubm.h5 feats.h5 stats.h5",
)
@options.exact
@options.job
@options.num_threads
@options.config
@click.argument("ubm", type=options.INPUT)
@click.argument("feats", type=options.INPUT)
@click.argument("stats", type=options.OUTPUT)
def command(ubm: Path, feats: Path, stats: Path, exact: bool, job: Job | None) -> None:
    """Compute each utterance's zero-order and centred first-order statistics."""
    from spkrec.io.archive import Stamp, common_lineage
    from spkrec.io.models import load_ubm
    from spkrec.io.utterances import Utterances, write_utterances
    from spkrec.ivector.posteriors import Aligner

    background, features = load_ubm(ubm), Utterances(feats, "features")
    stamp = Stamp("statistics", {"exact": exact}, common_lineage(background, features), run_id() if job else "")
    aligner, mine = Aligner(background.model, exact), share(job, len(features.ids))
    num_gauss, dim = background.model.means.shape
    with write_utterances(stats, stamp, (num_gauss, 1 + dim), job, features.left_out) as writer:
        results = options.progress(aligner.stream(features.each(job)), len(mine), "utterances")
        for statistics, index in zip(results, mine, strict=True):
            writer.add([features.ids[index]], statistics[None])
    log.info("wrote statistics for %d utterances", len(mine))
