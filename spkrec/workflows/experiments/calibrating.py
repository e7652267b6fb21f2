"""Training a calibration or fusion of score files, and applying it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spkrec.data.ids import fingerprint
from spkrec.errors import SpkrecError, errors_about
from spkrec.evaluation import calibration
from spkrec.io.trials import as_key, read_scores, read_trials, write_scores
from spkrec.store.models import load_calibration, name_hashes, save_calibration
from spkrec.workflows.experiments.evaluating import common_scores


def train_calibration(
    trials: Path,
    scores: Sequence[Path],
    output: Path,
    prior: float = 0.5,
    skip_missing: bool = False,
    force: bool = False,
) -> calibration.Calibration:
    listed = read_trials(trials)
    systems = [read_scores(path).with_ids_of(listed) for path in scores]
    key, columns = common_scores(as_key(listed), systems, skip_missing)
    with errors_about(trials):
        fitted = calibration.train(np.column_stack(columns), key.is_target, prior)
    settings = {"prior": prior, "systems": [system.maker for system in systems], "name_hashes": _hashes(scores)}
    save_calibration(output, fitted, settings, force=force)
    return fitted


def apply_calibration(path: Path, scores: Sequence[Path], output: Path, force: bool = False) -> None:
    stored = load_calibration(path)
    makers, trained_on = stored.archive.stamp.settings["systems"], name_hashes(stored)
    if len(scores) != len(makers):
        raise SpkrecError(f"{path} takes {len(makers)} score files, not {len(scores)}. The output comes last.")
    systems = list(map(read_scores, scores))
    for system, maker in zip(systems, makers, strict=True):
        if differences := [name for name, value in (maker or {}).items() if system.maker.get(name, value) != value]:
            what = "another cohort" if {"s_norm", "cohort", "cohort_top"} >= set(differences) else "another system"
            raise SpkrecError(
                f"{system.path} was made with {what} than the scores that {path} was trained on. "
                "Check the order of the files, or score both sets in the same way."
            )
    if (given := _hashes(scores)) != trained_on and sorted(given) == sorted(trained_on):
        order = ", ".join(scores[given.index(name)].name for name in trained_on)
        raise SpkrecError(f"{path} was trained on {order}. Give them in that order.")
    first = systems[0]
    calibrated = stored.model.apply(np.column_stack([first.scores_from(system) for system in systems]))
    write_scores(output, first.with_scores(calibrated, {"calibration": stored.archive.fingerprint}), force=force)


def _hashes(paths: Sequence[Path]) -> list[str]:
    """A calibration is shared, so it holds no file's name. A hash is enough to notice a changed order."""
    return [fingerprint(path.name) for path in paths]
