"""Extracting vectors from audio, with an extractor of either kind."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spkrec.data.directory import DataDirectory
from spkrec.data.ids import fingerprint
from spkrec.data.vectors import Vectors
from spkrec.decisions.embeddings import Embedding
from spkrec.errors import SpkrecError
from spkrec.extraction.datasets import embed_data
from spkrec.extraction.loading import load_extractor
from spkrec.extraction.recordings import AudioRun
from spkrec.io.data_dir import read_data
from spkrec.io.specifiers import Specifier
from spkrec.io.vectors import write_vectors
from spkrec.store.archive import Stamp
from spkrec.store.shards import Job
from spkrec.store.utterances import UtteranceWriter, load_vectors, write_utterances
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


def data_run(data: DataDirectory, job: Job | None, *settings: object) -> str:
    """What all the shards of one pass over `data` have in common."""
    return fingerprint([list(vars(utterance).values()) for utterance in data.utterances], settings) if job else ""


@contextmanager
def vector_writer(
    output: Path, stamp: Stamp, dim: int, job: Job | None, left_out: Mapping[str, str] = {}, force: bool = False
) -> Iterator[UtteranceWriter]:
    """The output is HDF5, unless its name asks for another program's format."""
    if not Specifier.parse(output).is_foreign:
        with write_utterances(output, stamp, [dim], job, left_out, force=force) as writer:
            yield writer
        return
    if job:
        raise SpkrecError(
            f"{output}: `job` writes a folder of shards. Name a folder, and convert it with 'spkrec copy'."
        )
    with TemporaryDirectory() as folder:
        with write_utterances(
            archive := Path(folder, "vectors.h5"), stamp, [dim], None, left_out, force=force
        ) as writer:
            yield writer
        write_vectors(output, load_vectors(archive), force=force)
