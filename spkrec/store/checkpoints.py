"""The folder in which an unfinished training keeps its last iteration and its jobs' accumulators."""

import shutil
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from spkrec.errors import SpkrecError
from spkrec.store.archive import Archive, Stamp, create, open_archive, open_shard
from spkrec.store.shards import Job, shard_path


def made_by(path: Path, run: str) -> Archive | None:
    """The archive at `path`, if it is whole and this run wrote it."""
    with suppress(SpkrecError):
        if (archive := open_shard(path)).stamp.run == run:
            return archive
    return None


class WorkFolder:
    """MODEL.work exists exactly while MODEL is in training."""

    def __init__(self, model: Path) -> None:
        self.path = model.with_name(f"{model.name}.work")
        self.checkpoint, self.accumulators = self.path / "model.h5", self.path / "accumulators"

    def has_accumulator(self, checkpoint: Archive, job: Job) -> bool:
        shard = made_by(shard_path(self.accumulators, job), checkpoint.fingerprint)
        return shard is not None and shard.job == job

    def write_accumulator(self, accumulator: Any, checkpoint: Archive, job: Job) -> None:
        with create(self.accumulators, Stamp("accumulator", run=checkpoint.fingerprint), job) as writer:
            for name, value in vars(accumulator).items():
                writer.put(name, value)

    def sum_accumulators(self, accumulator_type: Any, checkpoint: Archive) -> Any:
        """Add up the jobs' accumulators, reading one at a time."""
        if not self.accumulators.is_dir():
            raise SpkrecError(f"{self.path} has no accumulators for this iteration. Run --step accumulate first.")
        archive = open_archive(self.accumulators, "accumulator", run=checkpoint.fingerprint)
        names = [field.name for field in fields(accumulator_type)]
        total = accumulator_type(**{name: archive.read(name) for name in names})
        for shard in range(1, len(archive.files)):
            total += accumulator_type(**{name: archive.read(name, shard) for name in names})
        return total

    def clear_accumulators(self) -> None:
        shutil.rmtree(self.accumulators, ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
