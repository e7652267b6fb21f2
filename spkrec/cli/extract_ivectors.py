import logging
from itertools import islice
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.io.shards import Job, share
from spkrec.resources import read_ahead, require_memory

log = logging.getLogger(__name__)


@click.command(
    "extract-ivectors",
    cls=Command,
    writes="vectors",
    reusable=True,
    example="spkrec extract-ivectors tvm.h5 feats.h5 ivectors.h5",
)
@options.exact
@options.job
@options.num_threads
@options.config
@click.argument("tvm", type=options.INPUT)
@click.argument("source", metavar="STATS|FEATS", type=options.INPUT)
@click.argument("vectors", type=options.OUTPUT)
def command(tvm: Path, source: Path, vectors: Path, exact: bool, job: Job | None) -> None:
    """Extract an i-vector for each utterance, from statistics or from features.

    From features, the statistics are never stored. VECTORS is HDF5; 'spkrec copy' converts it.
    """
    import numpy as np

    from spkrec.arrays import spans
    from spkrec.io.archive import Stamp, common_lineage
    from spkrec.io.models import load_tvm
    from spkrec.io.utterances import Utterances, write_utterances
    from spkrec.ivector.tvm import BATCH_CUTS, Extractor, memory_needed

    stored, utterances = load_tvm(tvm), Utterances(source, "statistics", "features")
    stamp = Stamp("vectors", {"exact": exact}, common_lineage(stored, utterances), run_id() if job else "")
    num_gauss, dim, rank = stored.model.loadings.shape
    require_memory(memory_needed(num_gauss, dim, rank, training=False), str(tvm), "Ask for more memory.")
    mine = share(job, len(utterances.ids))
    groups = [utterances.ids[mine.start + part.start : mine.start + part.stop] for part in spans(len(mine), BATCH_CUTS)]
    if utterances.kind == "statistics":
        batches = read_ahead(batch.data for batch in utterances.batches(job, BATCH_CUTS))
    else:
        from spkrec.ivector.posteriors import Aligner

        aligner, frames = Aligner(stored.model.ubm, exact), utterances.each(job)
        batches = (np.stack(list(aligner.stream(islice(frames, len(ids))))) for ids in groups)

    extractor = Extractor(stored.model)
    with write_utterances(vectors, stamp, [rank], job, utterances.left_out) as writer:
        for ids, statistics in zip(options.progress(groups, len(mine), "utterances", len), batches, strict=True):
            writer.add(ids, extractor.ivectors(statistics))
    log.info("wrote %d i-vectors of %d dimensions", len(mine), rank)
