"""The paper's Figures 2 and 3: error against the number of labelled speakers, the method and alpha."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import adaptation, tuning
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.methods import Method
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.scoring import Scorer, ScoreTable, cosine_table, enrolments
from spkrec.backend.speakers import Labelled, speaker_stats
from spkrec.backend.training import Design
from spkrec.evaluation.metrics import Detection
from spkrec.evaluation.sweep_summary import CENTRED_COSINE, IN_DOMAIN_PLDA, PLAIN_COSINE, Result


class Cell(NamedTuple):
    """One unit of work. Its draw fixes the speakers, whatever the method and whichever job runs it."""

    method: str
    kind: str  # grid (every alpha), auto (the tuned choice), in-domain (no old model at all) or cosine (no model)
    num_speakers: int
    draw: int


@dataclass(frozen=True)
class SweepTrials:
    enroll: Array
    groups: Sequence[Array] | None
    test: Array
    enroll_rows: Array
    test_rows: Array
    is_target: Array

    def eer(self, table: ScoreTable) -> float:
        return Detection(table.at(self.enroll_rows, self.test_rows), self.is_target).eer

    def table(self, model: Backend) -> ScoreTable:
        return Scorer(model).table(self.enroll, self.test, self.groups)


class Start(NamedTuple):
    """A method's model before it is adapted, with the evaluation's vectors after its chain."""

    model: Backend
    enrolments: tuple[Array, Array]
    test: Array


def plan(methods: Sequence[str], sizes: Sequence[int], available: int, draws: int, auto: bool) -> list[Cell]:
    """Every cell of a sweep. The automatic choice is tried with the first method."""
    kinds = [(method, "grid") for method in methods] + [(methods[0], "auto")] * auto
    cells = [Cell(IN_DOMAIN_PLDA, "in-domain", available, 0)]
    cells += [Cell(name, "cosine", available, 0) for name in (PLAIN_COSINE, CENTRED_COSINE)]
    for size in sizes:
        cells += [Cell(*kind, size, draw) for kind in kinds for draw in range(draws if size < available else 1)]
    return cells


class Sweep:
    """The data of a sweep, put through each model's chain once.

    As in the paper, all in-domain vectors serve, unlabelled, for centring; only the labels are limited.
    """

    def __init__(
        self,
        models: Mapping[Method, Backend],
        in_domain: Labelled,
        evaluation: SweepTrials,
        out_of_domain: Labelled | None,
        alphas: Sequence[float],
        in_domain_model: Backend | None = None,
        num_iters: int | None = None,
        seed: int = 0,
    ) -> None:
        self.in_domain, self.evaluation, self.in_domain_model = in_domain, evaluation, in_domain_model
        self.alphas, self.num_iters, self.seed = alphas, num_iters, seed
        self.methods = {method.name: method for method in models}
        self.out_of_domain = None
        prepared = {}
        for method, model in models.items():
            adaptation.require_suitable(model, method, out_of_domain is not None)
            if out_of_domain is not None and "out_of_domain" in method.settings:
                self.out_of_domain = adaptation.out_of_domain_stats(model, out_of_domain)
            if id(model) not in prepared:
                centred = recenter(model, in_domain)
                enroll = enrolments(centred, evaluation.enroll, evaluation.groups)
                prepared[id(model)] = Start(centred, enroll, centred.centred(evaluation.test))
        self.starts = {method.name: prepared[id(model)] for method, model in models.items()}

    def run(self, cell: Cell) -> list[Result]:
        return [Result(*cell, alpha, self.evaluation.eer(table)) for alpha, table in self._tables(cell)]

    def _tables(self, cell: Cell) -> Iterator[tuple[float, ScoreTable]]:
        """Each with its alpha."""
        evaluation = self.evaluation
        if cell.kind == "cosine":
            centre = self.in_domain.vectors.mean(axis=0, dtype=np.float64) if cell.method == CENTRED_COSINE else 0
            yield 0.0, cosine_table(evaluation.enroll - centre, evaluation.test - centre, evaluation.groups)
        elif cell.kind == "in-domain":
            yield 1.0, evaluation.table(self.in_domain_model or tuning.train(self.in_domain, Design(), shrink=0)[0])
        else:
            yield from self._adapted_tables(cell)

    def _adapted_tables(self, cell: Cell) -> Iterator[tuple[float, ScoreTable]]:
        method, start = self.methods[cell.method], self.starts[cell.method]
        order = np.random.default_rng([self.seed, cell.draw]).permutation(self.in_domain.speaker_numbers)
        drawn = self.in_domain.only(order[: cell.num_speakers])
        if cell.kind == "auto":
            request = tuning.Request(method, out_of_domain=self.out_of_domain, num_iters=self.num_iters, seed=self.seed)
            adapted, choice = tuning.adapt(start.model, drawn, request)
            yield choice.setting["alpha_across"], self.evaluation.table(adapted)
            return
        task = Task(start.model, speaker_stats(drawn, start.model.centred), self.out_of_domain, self.num_iters, drawn)
        for alpha in self.alphas:
            adapted = adaptation.adapt(task, method, Alpha(alpha, alpha))
            yield alpha, Scorer(adapted).table_of_centred(*start.enrolments, start.test)
