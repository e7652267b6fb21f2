"""The results of sweep-adaptation, as an archive and as tables."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spkrec.evaluation.sweep_summary import Result
from spkrec.store.archive import Stamp, create, open_archive
from spkrec.store.shards import Job

TEXT_FIELDS = ("method", "kind")


def write_sweep(
    path: Path, results: Sequence[Result], stamp: Stamp, job: Job | None = None, force: bool = False
) -> None:
    with create(path, stamp, job, force=force) as writer:
        for name in Result._fields:
            column = [getattr(result, name) for result in results]
            if name in TEXT_FIELDS:
                writer.put_text(name, column)
            else:
                writer.put(name, np.array(column))


def read_sweep(path: Path) -> list[Result]:
    archive = open_archive(path, "sweep")
    return [
        Result(*row)
        for shard in range(len(archive.files))
        for row in zip(*(archive.read(name, shard).tolist() for name in Result._fields), strict=True)
    ]
