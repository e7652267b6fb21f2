"""Training and adaptation that choose their own shrinkage and alpha on held-out speakers."""

import logging
from dataclasses import replace
from functools import cache

from spkrec.arrays import Array
from spkrec.backend import adaptation
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.model import Backend
from spkrec.backend.speakers import Labelled, SpeakerStats, speaker_stats
from spkrec.backend.training import Design, Trainer, require_speakers
from spkrec.backend.validation import MIN_SPEAKERS, Choice, Setting, make_folds, quietly, search
from spkrec.resources import parallel_map

log = logging.getLogger(__name__)

ALPHAS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
SHRINKS = (0, 0.05, 0.2, 0.4, 0.6, 0.8, 1)
WHITENING_SHRINKS = (0, 0.5, 1)
SHRINK_AXES = {
    ("within_shrink", "across_shrink"): SHRINKS,  # from plain PLDA to the cosine
    ("within_shrink",): SHRINKS,
    ("across_shrink",): SHRINKS,
}
SEARCH_ITERS = 3  # of EM, which starts close enough for these to rank settings


def train(
    data: Labelled, design: Design, shrink: float | None = None, whiten_on: Array | None = None, seed: int = 0
) -> tuple[Backend, Choice]:
    """Train a back end. `shrink` runs from the plain model (0) to the centred cosine (1); None chooses it."""
    require_speakers(data)
    trainer = Trainer(data, whiten_on)
    design = trainer.resolve(design)
    names = ("whitening_shrink", "across_shrink", "within_shrink")
    if shrink is not None or design.model == "cosine":
        choice = Choice(dict.fromkeys(names, shrink or 0.0))
    elif folds := make_folds(data, seed):
        with quietly():
            trainers = list(parallel_map(lambda fold: Trainer(fold.training, whiten_on), folds))
        brief = replace(design, num_iters=min(design.num_iters, SEARCH_ITERS))

        @cache
        def plain(index: int, whitening_shrink: float) -> tuple[Backend, Array]:
            fitter = trainers[index]
            model = fitter.train(fitter.resolve(brief, strict=False), whitening_shrink)
            # The held-out speakers are of the training domain, so they are centred on its mean.
            model = replace(model, chain=replace(model.chain, center=fitter.own_mean))
            return model, model.centred(folds[index].vectors)

        def scores(setting: Setting) -> list[Array]:
            def of_fold(index: int) -> Array:
                model, centred = plain(index, setting["whitening_shrink"])
                return folds[index].scores(_shrunk(model, setting), centred)

            return list(parallel_map(of_fold, range(len(folds))))

        axes = SHRINK_AXES | {("whitening_shrink",): WHITENING_SHRINKS}
        choice = search(scores, folds, [dict.fromkeys(names, 0.0)], axes)
    else:
        dim = len(trainer.basis)
        log.warning("fewer than %d speakers have two cuts, too few to hold any out: shrinking by rule", MIN_SPEAKERS)
        choice = Choice(dict.fromkeys(names, round(dim / (dim + trainer.num_cuts), 2)))
    return _shrunk(trainer.train(design, choice.setting["whitening_shrink"]), choice.setting), choice


def adapt(
    model: Backend,
    data: Labelled,
    method: str = "interpolate",
    alpha: float | None = None,
    alpha_within: float | None = None,
    shrink: float | None = None,
    out_of_domain: SpeakerStats | None = None,
    num_iters: int = 10,
    seed: int = 0,
) -> tuple[Backend, Choice]:
    """Adapt a model, already centred on the new domain, to labelled speakers. None chooses a setting.

    `alpha_within` follows `alpha` unless given. The search starts from not adapting at all.
    """
    require_speakers(data)
    task = Task(model, speaker_stats(data, model.centred), out_of_domain, num_iters)
    start = {
        "alpha_across": alpha or 0.0,
        "alpha_within": (alpha or 0.0) if alpha_within is None else alpha_within,
        "across_shrink": model.across_shrink if shrink is None else shrink,
        "within_shrink": model.within_shrink if shrink is None else shrink,
    }
    axes: dict[tuple[str, ...], tuple[float, ...]] = {}
    if alpha is None:
        axes[("alpha_across", "alpha_within") if alpha_within is None else ("alpha_across",)] = ALPHAS
    if shrink is None:
        axes |= SHRINK_AXES
    choice = Choice(start)
    if axes and (folds := make_folds(data, seed)):
        brief = min(num_iters, SEARCH_ITERS)
        tasks = [Task(model, speaker_stats(fold.training, model.centred), out_of_domain, brief) for fold in folds]
        centred = [model.centred(fold.vectors) for fold in folds]
        plain = cache(lambda index, alphas: adaptation.adapt(tasks[index], method, alphas))

        def scores(setting: Setting) -> list[Array]:
            def of_fold(index: int) -> Array:
                return folds[index].scores(_shrunk(plain(index, _alpha(setting)), setting), centred[index])

            return list(parallel_map(of_fold, range(len(folds))))

        # Shrinkage and new data can stand in for each other, so the paper's plain model is a second start.
        plain_start = start | {name: 0.4 if "alpha" in name else 0.0 for names in axes for name in names}
        choice = search(scores, folds, [start, plain_start], axes)
    elif alpha is None:
        log.warning(
            "fewer than %d speakers have two cuts, too few to show that adapting helps: the covariances are kept. "
            "Label more speakers, or give --alpha.",
            MIN_SPEAKERS,
        )
    return _shrunk(adaptation.adapt(task, method, _alpha(choice.setting)), choice.setting), choice


def _alpha(setting: Setting) -> Alpha:
    return Alpha(setting["alpha_across"], setting["alpha_within"])


def _shrunk(model: Backend, setting: Setting) -> Backend:
    return replace(model, across_shrink=setting["across_shrink"], within_shrink=setting["within_shrink"])
