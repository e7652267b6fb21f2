"""The EM loop of train-ubm and train-tvm: in one process or as a cluster's steps, resumable either way."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from spkrec.errors import SpkrecError
from spkrec.io.archive import Archive, Stamp
from spkrec.io.checkpoints import WorkFolder, made_by
from spkrec.io.shards import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """One model's part in the loop. `stamp.settings` holds num_iters, and `stamp.run` the inputs' fingerprint."""

    output: Path
    stamp: Stamp
    unit: str  # what the objective is averaged over
    initialise: Callable[[], Any]
    accumulate: Callable[[Any, Job | None], Any]
    update: Callable[[Any, Any], Any]
    accumulator_type: type
    load: Callable[[Path], Any]
    save: Callable[[Path, Any, Stamp], None]

    def run(self, step: str | None, job: Job | None) -> None:
        if job and step != "accumulate":
            raise SpkrecError("--job splits only --step accumulate. Add that, or drop --job.")
        if step == "accumulate":
            self._accumulate_shard(job or Job(1, 1))
        elif step == "update":
            checkpoint = self._checkpoint()
            accumulator = self._work.sum_accumulators(self.accumulator_type, checkpoint)
            self._advance(self.load(checkpoint.path).model, accumulator, checkpoint)
        else:
            self._start()
            while not step and self._work.path.exists():
                checkpoint = self._checkpoint()
                model = self.load(checkpoint.path).model
                self._advance(model, self.accumulate(model, None), checkpoint)

    @property
    def _work(self) -> WorkFolder:
        return WorkFolder(self.output)

    def _start(self) -> None:
        if click.get_current_context().meta.get("reuse") and made_by(self.output, self.stamp.run):
            log.info("%s is up to date", self.output)
            self._work.remove()
        elif checkpoint := made_by(self._work.checkpoint, self.stamp.run):
            log.info("resuming after iteration %d", checkpoint.stamp.settings["iteration"])
        else:
            try:
                self._save(self._work.checkpoint, self.initialise(), 0)
            finally:
                with suppress(OSError):  # it is empty only if that failed
                    self._work.path.rmdir()
            self._work.clear_accumulators()

    def _checkpoint(self) -> Archive:
        if not (checkpoint := made_by(self._work.checkpoint, self.stamp.run)):
            raise SpkrecError(
                f"{self._work.path} holds no unfinished training with these inputs and settings. "
                "Run --step init first, and give every step the same options."
            )
        return checkpoint

    def _accumulate_shard(self, job: Job) -> None:
        checkpoint = self._checkpoint()
        if self._work.has_accumulator(checkpoint, job):
            log.info("accumulator %s is up to date", job)
        else:
            self._work.write_accumulator(self.accumulate(self.load(checkpoint.path).model, job), checkpoint, job)

    def _advance(self, model: Any, accumulator: Any, checkpoint: Archive) -> None:
        iteration, last = checkpoint.stamp.settings["iteration"] + 1, self.stamp.settings["num_iters"]
        objective = accumulator.log_likelihood / accumulator.count
        self._save(self.output if iteration == last else checkpoint.path, self.update(model, accumulator), iteration)
        log.info("iteration %d of %d: objective %.6f per %s", iteration, last, objective, self.unit)
        if iteration == last:
            self._work.remove()
        else:
            self._work.clear_accumulators()

    def _save(self, path: Path, model: Any, iteration: int) -> None:
        self.save(path, model, replace(self.stamp, settings=self.stamp.settings | {"iteration": iteration}))
