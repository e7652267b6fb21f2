"""Training and adaptation that choose their own shrinkage and alpha on held-out speakers."""

from dataclasses import replace
from functools import cache

import numpy as np

from spkrec.arrays import Array, checked_vectors
from spkrec.backend import adaptation
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.methods import find_method
from spkrec.backend.model import Backend
from spkrec.backend.search import Choice, Search, Setting
from spkrec.backend.speakers import Labelled, SpeakerStats, speaker_stats
from spkrec.backend.training import Design, Trainer, require_speakers
from spkrec.backend.validation import MIN_SPEAKERS, Fold, make_folds
from spkrec.errors import require_between
from spkrec.logs import QuietableLog, quietly
from spkrec.resources import parallel_map

log = QuietableLog(__name__)

ALPHAS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
SHRINKS = (0, 0.05, 0.2, 0.4, 0.6, 0.8, 1)
WHITENING_SHRINKS = (0, 0.5, 1)
CENTRE_SHARES = (0, 0.5, 1)
SHRINK_AXES = {
    ("within_shrink", "across_shrink"): SHRINKS,  # from plain PLDA to the cosine
    ("within_shrink",): SHRINKS,
    ("across_shrink",): SHRINKS,
}
SEARCH_ITERS = 3  # of EM, which starts close enough for these to rank settings
KEPT_CHAIN = {"centre_kept": 1.0, "whitening_kept": 1.0}
USELESS_LABELS = (
    "utterances with the same label are no more alike than others, so %s. "
    "Check that the labels belong to these vectors."
)


def train(
    data: Labelled, design: Design, shrink: float | None = None, whiten_on: Array | None = None, seed: int = 0
) -> tuple[Backend, Choice]:
    """Train a back end. `shrink` runs from the plain model (0) to the centred cosine (1); None chooses it."""
    require_between(0, 1, shrink=shrink)
    require_speakers(data)
    trainer = Trainer(data, None if whiten_on is None else checked_vectors(whiten_on, data.vectors.shape[1]))
    design = trainer.resolve(design)
    if shrink is not None or design.model == "cosine":
        choice = Choice(_equal_shrinks(shrink or 0.0))
    elif folds := make_folds(data, seed):
        choice = _choose_shrinks(folds, replace(design, num_iters=SEARCH_ITERS), trainer.whiten_on)
    else:
        log.warning("fewer than %d speakers can be held out, so the shrinkage is set by a rule", MIN_SPEAKERS)
        choice = Choice(_equal_shrinks(round(len(trainer.basis) / (len(trainer.basis) + trainer.num_utterances), 2)))
    return _shrunk(trainer.train(design, choice.setting["whitening_shrink"]), choice.setting), choice


def _equal_shrinks(amount: float) -> Setting:
    return dict.fromkeys(("whitening_shrink", "across_shrink", "within_shrink"), amount)


def _choose_shrinks(folds: list[Fold], design: Design, whiten_on: Array | None) -> Choice:
    with quietly():
        trainers = list(parallel_map(lambda fold: Trainer(fold.training, whiten_on), folds))

    @cache
    def plain(index: int, whitening_shrink: float) -> tuple[Backend, Array]:
        trainer = trainers[index]
        model = trainer.train(trainer.resolve(design, strict=False), whitening_shrink)
        # The held-out speakers are of the training domain, so they are centred on its mean.
        model = replace(model, chain=replace(model.chain, center=trainer.own_mean))
        return model, model.centred(folds[index].vectors)

    def scores(setting: Setting) -> list[Array]:
        def of_fold(index: int) -> Array:
            model, centred = plain(index, setting["whitening_shrink"])
            return folds[index].scores(_shrunk(model, setting), centred)

        return list(parallel_map(of_fold, range(len(folds))))

    search = Search(scores, folds)
    chosen = search.improve(_equal_shrinks(0.0), SHRINK_AXES | {("whitening_shrink",): WHITENING_SHRINKS})
    if not search.result(chosen).beats_chance:
        log.warning(USELESS_LABELS, "the model is only the centred cosine")
        chosen = _equal_shrinks(1.0)
    return search.conclude(chosen)


def adapt(
    model: Backend,
    data: Labelled,
    method: str = "interpolate",
    alpha: float | None = None,
    alpha_within: float | None = None,
    shrink: float | None = None,
    out_of_domain: SpeakerStats | None = None,
    num_iters: int | None = None,
    seed: int = 0,
    **other_settings: float | None,
) -> tuple[Backend, Choice]:
    """Adapt a model, which is already centred on the new domain, by any method. None chooses a setting.

    `alpha_within` follows `alpha` unless it is given. The search starts from not adapting at all.
    """
    given = {name: value for name, value in other_settings.items() if value is not None}
    given |= {name: value for name, value in (("alpha", alpha), ("alpha_within", alpha_within)) if value is not None}
    declared = find_method(method, given)
    require_between(0, 1, shrink=shrink, **given)
    adaptation.require_suitable(model, method, out_of_domain is not None)
    checked_vectors(data.vectors, len(model.chain.center))
    start = {
        "across_shrink": model.across_shrink if shrink is None else shrink,
        "within_shrink": model.within_shrink if shrink is None else shrink,
    }
    if not (declared.needs_labels or declared.guesses_labels):
        return _shrunk(declared.function(model, data.vectors, **given), start), Choice(start)

    require_speakers(data)
    alphas = {"alpha_across": alpha or 0.0, "alpha_within": (alpha or 0.0) if alpha_within is None else alpha_within}
    choice = Choice(alphas | start | KEPT_CHAIN)
    axes: dict[tuple[str, ...], tuple[float, ...]] = {}
    if alpha is None:
        axes[("alpha_across", "alpha_within") if alpha_within is None else ("alpha_across",)] = ALPHAS
    if shrink is None:
        axes |= SHRINK_AXES

    def task_for(labelled: Labelled, *chain: float) -> Task:
        return _task(model, labelled, out_of_domain, num_iters, *chain)

    if axes and (folds := make_folds(data, seed)):
        fold_task = cache(lambda index, *chain: task_for(folds[index].training, *chain))
        centred = cache(lambda index, *chain: fold_task(index, *chain).model.centred(folds[index].vectors))
        adapted = cache(lambda index, alphas, *chain: adaptation.adapt(fold_task(index, *chain), method, alphas))

        def scores(setting: Setting) -> list[Array]:
            def of_fold(index: int) -> Array:
                fitted = _shrunk(adapted(index, _alpha(setting), *_chain(setting)), setting)
                return folds[index].scores(fitted, centred(index, *_chain(setting)))

            return list(parallel_map(of_fold, range(len(folds))))

        choice = _choose_adaptation(Search(scores, folds), choice.setting, axes, not given and shrink is None)
    elif alpha is None:
        log.warning(
            "fewer than %d speakers can be held out, which cannot show that adapting helps. The covariances are "
            "kept. Label more speakers, or give `alpha`.",
            MIN_SPEAKERS,
        )
    task = task_for(data, *_chain(choice.setting))
    return _shrunk(adaptation.adapt(task, method, _alpha(choice.setting)), choice.setting), choice


def adapt_with(model: Backend, data: Labelled, setting: Setting) -> Backend:
    """Interpolate with a setting that `adapt` chose."""
    return _shrunk(
        adaptation.adapt(_task(model, data, None, None, *_chain(setting)), "interpolate", _alpha(setting)), setting
    )


def _task(
    model: Backend,
    data: Labelled,
    old: SpeakerStats | None,
    num_iters: int | None,
    centre_kept: float,
    whitening_kept: float,
) -> Task:
    if not whitening_kept:
        model, mapping = _without_whitening(model, centre_kept, data.vectors)
        old = old.projected(mapping) if old else None
    return Task(model, speaker_stats(data, model.centred), old, num_iters)


def _choose_adaptation(
    search: Search, start: Setting, axes: dict[tuple[str, ...], tuple[float, ...]], try_cosine: bool
) -> Choice:
    chosen = search.improve(start, axes)
    # Shrinkage and new data can stand in for each other, so the paper's plain model is a second start.
    plain_start = start | {name: 0.4 if "alpha" in name else 0.0 for names in axes for name in names}
    chosen = search.better(chosen, search.improve(plain_start, axes), 0.5)
    if try_cosine:
        # A pretrained network may suit the new domain better than the old domain's centre and whitening do.
        cosine = plain_start | dict.fromkeys(KEPT_CHAIN, 0.0) | {"across_shrink": 1.0, "within_shrink": 1.0}
        rival = search.improve(cosine, axes | {("centre_kept",): CENTRE_SHARES})
        # Neither start is the safer one, so only the part of the margin that is due to few speakers applies.
        chosen = search.better(chosen, rival, 1 - 1 / search.margin)
    if not search.result(chosen).beats_chance:
        log.warning(USELESS_LABELS, "the covariances are not adapted")
        chosen = start
    return search.conclude(chosen)


def _without_whitening(model: Backend, centre_kept: float, vectors: Array) -> tuple[Backend, Array]:
    """The model on orthonormal axes of the input space, and the matrix that carries its covariances there.

    With no centre kept and full shrinkage, it ranks trials exactly as the plain cosine does.
    """
    axes, triangle = np.linalg.qr(model.chain.projection.T)
    chain = replace(model.chain, center=centre_kept * model.chain.center, projection=axes.T, length_norm=True)
    mapping = np.linalg.inv(triangle.T)
    # Length normalisation is not linear, so the scale is taken from the data.
    variance = chain.apply(vectors[:: max(1, len(vectors) // 2000)]).var(axis=0, dtype=np.float64).sum()
    mapping *= np.sqrt(variance / np.vdot(mapping @ (model.across_cov + model.within_cov), mapping))
    across_cov, within_cov = (mapping @ cov @ mapping.T for cov in (model.across_cov, model.within_cov))
    return replace(model, chain=chain, mean=0 * model.mean, across_cov=across_cov, within_cov=within_cov), mapping


def _chain(setting: Setting) -> tuple[float, float]:
    return setting["centre_kept"], setting["whitening_kept"]


def _alpha(setting: Setting) -> Alpha:
    return Alpha(setting["alpha_across"], setting["alpha_within"])


def _shrunk(model: Backend, setting: Setting) -> Backend:
    return replace(model, across_shrink=setting["across_shrink"], within_shrink=setting["within_shrink"])
