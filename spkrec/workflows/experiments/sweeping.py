"""The paper's Figures 2 and 3: running the sweep, and drawing it."""

import logging
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from spkrec.backend import sweep
from spkrec.backend.training import require_speakers
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import common_lineage
from spkrec.errors import SpkrecError, errors_about
from spkrec.evaluation import sweep_summary
from spkrec.io.trials import as_key
from spkrec.logs import progress, quietly
from spkrec.reporting import tables
from spkrec.reporting.files import write_figure, write_table
from spkrec.resources import parallel_map
from spkrec.store.archive import Stamp
from spkrec.store.files import together
from spkrec.store.shards import Job
from spkrec.store.sweeps import read_sweep, write_sweep
from spkrec.workflows.backends.matching import match
from spkrec.workflows.backends.methods import as_method, code_of
from spkrec.workflows.experiments.leaks import require_unseen
from spkrec.workflows.inputs import as_labels, as_model, as_trials, as_vectors

log = logging.getLogger(__name__)


def sweep_adaptation(
    model: Path,
    vectors: Path,
    utt2spk: Path,
    enroll: Path,
    test: Path,
    trials: Path,
    output: Path,
    methods: Sequence[str],
    num_speakers: Sequence[int],
    alphas: Sequence[float],
    draws: int = 5,
    auto: bool = True,
    two_cov_model: Path | None = None,
    in_domain_model: Path | None = None,
    out_of_domain: tuple[Path, Path] | None = None,
    utt2session: Path | None = None,
    enroll_map: Path | None = None,
    skip_missing: bool = False,
    allow_overlap: bool = False,
    num_iters: int | None = None,
    seed: int = 0,
    job: Job | None = None,
    force: bool = False,
) -> list[sweep_summary.Result]:
    declared = [as_method(method) for method in dict.fromkeys(methods)]
    names = [method.name for method in declared]
    if len(set(names)) < len(names):
        raise SpkrecError("two of the methods have the same name, and a table must tell them apart. Rename one.")
    first = as_model(model)
    second = as_model(two_cov_model) if two_cov_model else first
    new, enroll_vectors, test_vectors = (as_vectors(path, like=first) for path in (vectors, enroll, test))
    new.require_like(second)
    reference = as_model(in_domain_model) if in_domain_model else None
    new.require_like(reference or first)
    found = match(as_key(as_trials(trials)), enroll_vectors, test_vectors, enroll_map, skip_missing)
    sets = [(new, as_labels(utt2spk, utt2session, new))]
    if out_of_domain:
        old_vectors = as_vectors(out_of_domain[0], like=first)
        sets.append((old_vectors, as_labels(out_of_domain[1], None, old_vectors)))
    (data, speakers), *old = (labels.join(own) for own, labels in sets)
    if not allow_overlap:
        found.require_no_overlap()
        enrolled = [found.enroll.ids[row] for rows in found.groups or () for row in rows]
        for own, labels in sets:
            require_unseen(own.path, own.rows, labels.speakers, [*found.test.ids, *found.trials.enroll_ids, *enrolled])
    with errors_about(utt2spk):
        require_speakers(data)

    models = {m: (second if m.needs_full_rank else first).for_dim(new.dim).backend for m in declared}
    key = found.trials
    evaluation = sweep.SweepTrials(
        found.enroll.values, found.groups, found.test.values, key.enroll, key.test, key.is_target
    )
    alphas = sorted({0.0, *alphas})
    sizes = sorted({min(size, len(speakers)) for size in num_speakers} | {len(speakers)})
    cells = sweep.plan(names, sizes, len(speakers), draws, auto)
    cells = cells[job.number - 1 :: job.total] if job else cells  # dealt in turn, since their costs differ
    with errors_about(model), quietly():
        old_data = next((own for own, _ in old), None)
        in_domain = reference.for_dim(new.dim).backend if reference else None
        runner = sweep.Sweep(models, data, evaluation, old_data, alphas, in_domain, num_iters, seed)
        results = [result for part in progress(parallel_map(runner.run, cells), len(cells), "cells") for result in part]
    settings = {"methods": names, "num_speakers": sizes, "alphas": alphas, "draws": draws, "seed": seed}
    inputs = vars(evaluation), vars(data), [vars(own) for own, _ in old], second.lineage, auto, num_iters
    code = [code_of(method) for method in methods]  # shards of two versions of a method must not be mixed
    lineage = common_lineage(first, new, enroll_vectors, test_vectors)
    run = fingerprint(inputs, code, (reference or first).lineage) if job else ""
    write_sweep(output, results, Stamp("sweep", settings, lineage, run), job, force=force)
    log.info("evaluated %d models", len(results))
    return results


def plot_sweep(path: Path, folder: Path, title: str = "", force: bool = False) -> list[sweep_summary.Point]:
    from spkrec.reporting import plots

    results = read_sweep(path)
    points, grid = sweep_summary.curves(results), sweep_summary.grid(results)
    methods, sizes, alphas = (sorted(set(axis)) for axis in zip(*grid, strict=True))
    figures = {"figure2": plots.learning_curves(points, title)}
    for method in methods:
        eers = np.array([[fmean(grid[method, size, alpha]) for alpha in alphas] for size in sizes])
        figures[f"figure3-{method}"] = plots.alpha_surface(
            eers, sizes, alphas, f"{title}: {method}" if title else method
        )
    with together():
        for name, figure in figures.items():
            for suffix in (".png", ".pdf"):
                write_figure(folder / f"{name}{suffix}", figure, force=force)
        write_table(folder / "figure2.tsv", tables.curve_table(points), force=force)
        write_table(folder / "figure3.tsv", tables.grid_table(grid), force=force)
    return points
