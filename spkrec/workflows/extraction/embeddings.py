"""Extracting vectors from audio, with an extractor of either kind."""

import logging
from pathlib import Path

from spkrec.data.vectors import Vectors
from spkrec.decisions.embeddings import Embedding
from spkrec.extraction.datasets import embed_data
from spkrec.extraction.loading import load_extractor
from spkrec.extraction.recordings import AudioRun
from spkrec.io.data_dir import read_data
from spkrec.store.archive import Stamp
from spkrec.store.shards import Job
from spkrec.workflows.extraction.outputs import data_run, vector_writer
from spkrec.workflows.inputs import File

log = logging.getLogger(__name__)


def extract_embeddings(
    extractor: File,
    data: File,
    vad: bool = True,
    family: str | None = None,
    channel: int = -1,
    skip_unreadable: bool = False,
    exact: bool = False,
) -> Vectors:
    """A vector for each utterance of `data`: a data directory, a manifest, a folder of audio, or one audio file.

    `extractor` is the name or the path of a pretrained network, or the path of an i-vector extractor. `vad` cuts out
    what is not speech. `channel` counts from 0, and -1 demands mono. `exact` runs a network in float, and does
    not repeat speech under 1.5 s. For i-vectors, it keeps every posterior.
    """
    utterances = read_data(Path(data), channel, with_labels=False)
    return embed_data(load_extractor(extractor, vad, family, exact), utterances, skip_unreadable)


def extract_to_file(
    extractor: Path,
    data: Path,
    output: Path,
    vad: bool = True,
    family: str | None = None,
    exact: bool = False,
    channel: int = -1,
    skip_unreadable: bool = False,
    check: bool = False,
    job: Job | None = None,
    force: bool = False,
) -> None:
    """With `check`, only read the audio's headers."""
    utterances = read_data(data, channel, with_labels=False)
    loaded = load_extractor(extractor, vad, family, exact, bool(job))
    run = AudioRun[Embedding](utterances, loaded.rate, skip_unreadable, job)
    run.check_headers()
    if check:
        return
    stamp = Stamp("vectors", loaded.options, loaded.lineage, data_run(utterances, job, skip_unreadable))
    with vector_writer(output, stamp, loaded.dim, job, force=force) as writer:
        for name, embedding in run.results(loaded.embed):
            writer.add([name], embedding.vector[None], [embedding.seconds], embedding.sound[None])
        writer.left_out |= run.left_out
    log.info("wrote %d vectors of %d dimensions; left out %d", len(writer.ids), loaded.dim, len(run.left_out))
