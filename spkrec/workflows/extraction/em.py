"""The EM loop of train-ubm and train-tvm: in one process or as a cluster's steps, and resumable either way."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spkrec import __version__
from spkrec.data.ids import fingerprint
from spkrec.errors import SpkrecError
from spkrec.store.archive import Archive, Stamp, require_replaceable
from spkrec.store.checkpoints import WorkFolder, made_by
from spkrec.store.shards import Job

log = logging.getLogger(__name__)

MAX_ITERATIONS = 20


@dataclass(frozen=True)
class Schedule:
    num_iters: int | None = None  # None: until the model has converged
    step: str | None = None  # init, accumulate or update; None for all of them in turn
    job: Job | None = None
    reuse: bool = False  # keep an output that the same inputs and settings made
    force: bool = False  # replace an output of another kind


@dataclass(frozen=True)
class Training:
    """One model's part in the loop."""

    output: Path
    inputs: Stamp  # its `run` is the fingerprint of the data
    schedule: Schedule
    unit: str  # what the objective is averaged over
    initialise: Callable[[], Any]
    accumulate: Callable[[Any, Job | None], Any]
    update: Callable[[Any, Any], Any]
    has_converged: Callable[[list[float]], bool]  # given the objective at each iteration so far
    accumulator_type: type
    load: Callable[[Path], Any]
    save: Callable[[Path, Any, Stamp, bool], None]
    finish: Callable[[Any], Any] = lambda model: model  # after the last update

    def run(self) -> None:
        step, job = self.schedule.step, self.schedule.job
        if job and step != "accumulate":
            raise SpkrecError("`job` splits only `step` accumulate. Add that, or leave out `job`.")
        require_replaceable(self.output, self.inputs.kind, self.schedule.force)  # now, and not after hours of work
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

    @cached_property
    def _stamp(self) -> Stamp:
        settings = self.inputs.settings | {"num_iters": self.schedule.num_iters}
        run = fingerprint(__version__, settings, self.inputs.lineage, self.inputs.run)
        return replace(self.inputs, settings=settings, run=run)

    @property
    def _work(self) -> WorkFolder:
        return WorkFolder(self.output)

    def _start(self) -> None:
        if self.schedule.reuse and made_by(self.output, self._stamp.run):
            log.info("%s is up to date", self.output)
            self._work.remove()
        elif checkpoint := made_by(self._work.checkpoint, self._stamp.run):
            log.info("resuming after iteration %d", checkpoint.stamp.settings["iteration"])
        else:
            try:
                self._save(self._work.checkpoint, self.initialise(), [])
            finally:
                with suppress(OSError):  # it is empty only if that failed
                    self._work.path.rmdir()
            self._work.clear_accumulators()

    def _checkpoint(self) -> Archive:
        if not (checkpoint := made_by(self._work.checkpoint, self._stamp.run)):
            raise SpkrecError(
                f"{self._work.path} holds no unfinished training with these inputs and settings. "
                "Run `step` init first, and give every step the same options."
            )
        return checkpoint

    def _accumulate_shard(self, job: Job) -> None:
        checkpoint = self._checkpoint()
        if self._work.has_accumulator(checkpoint, job):
            log.info("accumulator %s is up to date", job)
        else:
            self._work.write_accumulator(self.accumulate(self.load(checkpoint.path).model, job), checkpoint, job)

    def _advance(self, model: Any, accumulator: Any, checkpoint: Archive) -> None:
        objectives = [*checkpoint.stamp.settings["objectives"], float(accumulator.log_likelihood / accumulator.count)]
        asked = self.schedule.num_iters
        is_last = len(objectives) == (asked or MAX_ITERATIONS) or (not asked and self.has_converged(objectives))
        model = self.update(model, accumulator)
        self._save(*((self.output, self.finish(model)) if is_last else (checkpoint.path, model)), objectives)
        place = f"{len(objectives)} of {asked}" if asked else len(objectives)
        log.info("iteration %s: objective %.6f per %s", place, objectives[-1], self.unit)
        if is_last:
            self._work.remove()
        else:
            self._work.clear_accumulators()

    def _save(self, path: Path, model: Any, objectives: list[float]) -> None:
        progress = {"iteration": len(objectives), "objectives": objectives}
        self.save(path, model, replace(self._stamp, settings=self._stamp.settings | progress), self.schedule.force)
