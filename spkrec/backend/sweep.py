"""The paper's Figures 2 and 3: error against the number of labelled speakers, the method and alpha."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import adaptation, plda, tuning
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.scoring import Scorer, enrolments
from spkrec.backend.speakers import Labelled, speaker_stats
from spkrec.evaluation.metrics import Detection
from spkrec.evaluation.sweep_summary import Result


class Cell(NamedTuple):
    """One unit of work. Its draw fixes the speakers, whatever the method and whichever job runs it."""

    method: str
    kind: str  # grid (every alpha), auto (the tuned choice) or in-domain (no old model at all)
    num_speakers: int
    draw: int


@dataclass(frozen=True)
class Evaluation:
    enroll: Array
    groups: Sequence[Array] | None
    test: Array
    enroll_rows: Array
    test_rows: Array
    is_target: Array


def plan(methods: Sequence[str], sizes: Sequence[int], available: int, draws: int, auto: bool) -> list[Cell]:
    """Every cell of a sweep. The automatic choice is tried with the first method."""
    kinds = [(method, "grid") for method in methods] + [(methods[0], "auto")] * auto
    cells = [Cell(method, "in-domain", available, 0) for method in methods]
    for size in sizes:
        cells += [Cell(*kind, size, draw) for kind in kinds for draw in range(draws if size < available else 1)]
    return cells


class Sweep:
    """The data of a sweep, put through each model's chain once.

    As in the paper, all in-domain vectors serve, unlabelled, for centring; only the labels are limited.
    """

    def __init__(
        self,
        models: Mapping[str, Backend],
        in_domain: Labelled,
        evaluation: Evaluation,
        out_of_domain: Labelled | None,
        alphas: Sequence[float],
        num_iters: int | None = None,
        seed: int = 0,
    ) -> None:
        self.in_domain, self.evaluation = in_domain, evaluation
        self.alphas, self.num_iters, self.seed = alphas, num_iters, seed
        self.out_of_domain = None
        if out_of_domain is not None and "weighted-likelihood" in models:
            self.out_of_domain = adaptation.out_of_domain_stats(models["weighted-likelihood"], out_of_domain)
        prepared = {}
        for method, model in models.items():
            adaptation.require_suitable(model, method, self.out_of_domain is not None)
            if id(model) not in prepared:
                centred = recenter(model, in_domain)
                enroll = enrolments(centred, evaluation.enroll, evaluation.groups)
                prepared[id(model)] = centred, enroll, centred.centred(evaluation.test)
        self.systems = {method: prepared[id(model)] for method, model in models.items()}

    def run(self, cell: Cell) -> list[Result]:
        start, enroll, test = self.systems[cell.method]
        results = []
        for alpha, model in self._models(cell):
            if model.chain is start.chain:
                table = Scorer(model).table_of_centred(*enroll, test)
            else:  # the automatic choice may give up the centre or the whitening
                table = Scorer(model).table(self.evaluation.enroll, self.evaluation.test, self.evaluation.groups)
            scores = table.at(self.evaluation.enroll_rows, self.evaluation.test_rows)
            results.append(Result(*cell, alpha, Detection(scores, self.evaluation.is_target).eer))
        return results

    def _models(self, cell: Cell) -> Iterator[tuple[float, Backend]]:
        model = self.systems[cell.method][0]
        order = np.random.default_rng([self.seed, cell.draw]).permutation(self.in_domain.speaker_numbers)
        drawn = self.in_domain.only(order[: cell.num_speakers])
        if cell.kind == "auto":
            adapted, choice = tuning.adapt(
                model, drawn, cell.method, out_of_domain=self.out_of_domain, num_iters=self.num_iters, seed=self.seed
            )
            yield choice.setting["alpha_across"], adapted
            return
        task = Task(model, speaker_stats(drawn, model.centred), self.out_of_domain, self.num_iters)
        if cell.kind == "in-domain":
            rank = None if model.rank == model.chain.dim else min(model.rank, cell.num_speakers)
            fitted = plda.train(task.in_domain, rank, self.num_iters, model.within_cov, task.pseudo_utterances)
            yield 1.0, replace(model, across_cov=fitted.across_cov, within_cov=fitted.within_cov)
        else:
            for alpha in self.alphas:
                yield alpha, adaptation.adapt(task, cell.method, Alpha(alpha, alpha))
