"""Writing what a pass over utterances gives, whole or as one shard."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spkrec.data.directory import DataDirectory
from spkrec.data.ids import fingerprint
from spkrec.errors import SpkrecError
from spkrec.io.specifiers import Specifier
from spkrec.io.vectors import write_vectors
from spkrec.store.archive import Stamp
from spkrec.store.shards import Job
from spkrec.store.utterances import UtteranceWriter, load_vectors, write_utterances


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
