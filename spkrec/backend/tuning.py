"""Training and adaptation that choose their own shrinkage and alpha on held-out speakers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from spkrec.arrays import Array, checked_vectors
from spkrec.backend import adaptation
from spkrec.backend.adapter import NEAR_COSINE, Adapter, KeptChain, shrunk
from spkrec.backend.methods import AUTO, Method, find_method
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.search import Choice, Search, Setting
from spkrec.backend.space import plda_near_cosine
from spkrec.backend.speakers import UNLABELLED, Labelled, SpeakerStats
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
LONE_FOLD_ITERS = 1  # among very many speakers, EM starts almost where it ends
HOPELESS = 4  # times the best loss. A start that is worse than this is not followed.
KEPT_CHAIN = {"centre_kept": 1.0, "whitening_kept": 1.0}
LUCK_MARGINS = 1.5  # against NEAR_COSINE. With few speakers, the best of many settings often wins by luck.
# Below this held-out EER, the errors are a handful, and cannot show that shrinking helps. It may do much harm in
# another domain, because it hides the directions in which a voice hardly varies.
NEARLY_PERFECT = 0.005
COSINE_LIKE_SHRINK = 0.2  # beyond this, a search is on its way to the cosine
LEAST_STRANGERS = 20  # fewer vectors say too little about a domain to give up a model for it
NEAR_COSINE_UNTESTED = (
    "too few speakers recur to test any model. The cosine did well when this one was trained, and is the safer guess "
    "in a new domain, so a PLDA near the cosine replaces it. `method` recenter keeps it."
)
USELESS_LABELS = (
    "utterances with the same label are no more alike than others, so %s. "
    "Check that the labels belong to these vectors."
)
TOO_FEW_SPEAKERS = (
    f"fewer than {MIN_SPEAKERS} speakers can be held out, which cannot show that adapting helps. The covariances are "
    "kept. Label more speakers, or give `alpha`."
)
Axes = dict[tuple[str, ...], tuple[float, ...]]


@dataclass(frozen=True)
class Request:
    """What the user asks of adaptation. A search chooses whatever is None."""

    method: str | Method = "interpolate"
    alpha: float | None = None
    alpha_within: float | None = None  # it follows `alpha` unless it is given
    shrink: float | None = None
    out_of_domain: SpeakerStats | None = None
    num_iters: int | None = None
    seed: int = 0
    suits_cosine: bool = False  # the cosine did well in training. Without a search, auto may then give up the model.
    other_settings: Mapping[str, float | None] = field(default_factory=dict)  # of the method

    @property
    def given(self) -> dict[str, float]:
        """The method's settings that have a value."""
        settings = {**self.other_settings, "alpha": self.alpha, "alpha_within": self.alpha_within}
        return {name: value for name, value in settings.items() if value is not None}

    @property
    def axes(self) -> Axes:
        """What is left to search."""
        axes: Axes = {}
        if self.alpha is None:
            axes[("alpha_across", "alpha_within") if self.alpha_within is None else ("alpha_across",)] = ALPHAS
        return axes | SHRINK_AXES if self.shrink is None else axes

    def checked_method(self, model: Backend) -> Method:
        method = find_method(self.method, self.given)
        require_between(0, 1, shrink=self.shrink, **self.given)
        adaptation.require_suitable(model, method, self.out_of_domain is not None)
        return method

    def shrinks(self, model: Backend) -> Setting:
        if self.shrink is None:
            return {"across_shrink": model.across_shrink, "within_shrink": model.within_shrink}
        return {"across_shrink": self.shrink, "within_shrink": self.shrink}

    def start(self, model: Backend) -> Setting:
        """The setting that changes only what the user has given."""
        across = self.alpha or 0.0
        within = across if self.alpha_within is None else self.alpha_within
        return {"alpha_across": across, "alpha_within": within} | self.shrinks(model) | KEPT_CHAIN


USUAL_REQUEST = Request()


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
        choice = _choose_shrinks(folds, design, trainer)
    else:
        log.warning("fewer than %d speakers can be held out, so the shrinkage is set by a rule", MIN_SPEAKERS)
        choice = Choice(_equal_shrinks(round(len(trainer.basis) / (len(trainer.basis) + trainer.num_utterances), 2)))
    return shrunk(trainer.train(design, choice.setting["whitening_shrink"]), choice.setting), choice


def _equal_shrinks(amount: float) -> Setting:
    return dict.fromkeys(("whitening_shrink", "across_shrink", "within_shrink"), amount)


def _choose_shrinks(folds: list[Fold], design: Design, whole: Trainer) -> Choice:
    # Only very many speakers get a lone fold. They give the same whitening with it or without it.
    has_many = len(folds) == 1
    design = replace(design, num_iters=LONE_FOLD_ITERS if has_many else SEARCH_ITERS)
    with quietly():
        trainers = [whole] if has_many else list(parallel_map(lambda f: Trainer(f.training, whole.whiten_on), folds))

    @cache
    def plain(index: int, whitening_shrink: float) -> tuple[Backend, Array]:
        trainer, held_out = trainers[index], np.unique(folds[index].speakers)
        model = trainer.train(trainer.resolve(design, strict=False), whitening_shrink, held_out if has_many else None)
        # The held-out speakers are of the training domain, so they are centred on its mean.
        model = replace(model, chain=replace(model.chain, center=trainer.own_mean))
        return model, model.centred(folds[index].vectors)

    def scores(setting: Setting) -> list[Array]:
        def of_fold(index: int) -> Array:
            model, centred = plain(index, setting["whitening_shrink"])
            return folds[index].scores(shrunk(model, setting), centred)

        return list(parallel_map(of_fold, range(len(folds))))

    search = Search(scores, folds)
    chosen = _equal_shrinks(0.0)
    if search.result(chosen).eer >= NEARLY_PERFECT:
        if has_many:
            chosen = search.improve(chosen, SHRINK_AXES)
        # Another whitening costs a pass over all the vectors. With very many, it pays only on the way to the cosine.
        if not has_many or chosen["within_shrink"] > COSINE_LIKE_SHRINK:
            chosen = search.improve(chosen, SHRINK_AXES | {("whitening_shrink",): WHITENING_SHRINKS})
    if not search.result(chosen).beats_chance:
        log.warning(USELESS_LABELS, "the model is only the centred cosine")
        chosen = _equal_shrinks(1.0)
    cosines = [fold.cosines() for fold in folds]
    return replace(search.conclude(chosen), cosine_eer=search.evaluator(cosines).eer)


def adapt(model: Backend, data: Labelled, request: Request = USUAL_REQUEST) -> tuple[Backend, Choice]:
    """Centre a model on the new domain, and adapt it by any method. The search starts from not adapting at all."""
    method = request.checked_method(model)
    checked_vectors(data.vectors, len(model.chain.center))
    if not method.has_alpha:
        adapted = method.function(recenter(model, data), data.vectors, **request.given)
        return shrunk(adapted, request.shrinks(model)), Choice(request.shrinks(model))

    if method.needs_labels or len(data.speaker_numbers):
        require_speakers(data)
    if request.axes and (folds := make_folds(data, request.seed)):
        choice = _searched(model, data, method, request, folds)
    elif method.name == AUTO and request.suits_cosine and len(data.vectors) >= LEAST_STRANGERS:
        log.info(NEAR_COSINE_UNTESTED)
        return plda_near_cosine(data.with_strangers(data.speakers == UNLABELLED)), Choice(NEAR_COSINE)
    else:
        choice = Choice(request.start(model))
        if request.alpha is None and len(data.speaker_numbers):
            log.warning(TOO_FEW_SPEAKERS)
    adapter = Adapter(recenter(model, data), data, method, request.out_of_domain, request.num_iters)
    return adapter.adapted(choice.setting), choice


def _searched(model: Backend, data: Labelled, method: Method, request: Request, folds: list[Fold]) -> Choice:
    """The setting that held-out speakers choose."""
    num_iters = request.num_iters or (LONE_FOLD_ITERS if len(folds) == 1 else None)

    def adapter_of(fold: Fold) -> Adapter:
        return Adapter(_centred_without(model, data, fold), fold.training, method, request.out_of_domain, num_iters)

    search, start = _search(folds, list(parallel_map(adapter_of, folds))), request.start(model)
    chosen = _choose_adaptation(search, start, request.axes, try_cosine=not request.given and request.shrink is None)
    if method.name == AUTO:
        chosen = search.better(NEAR_COSINE, chosen, LUCK_MARGINS * search.few_speakers_share)
    if not search.result(chosen).beats_chance:
        log.warning(USELESS_LABELS, "the covariances are not adapted")
        chosen = start
    return search.conclude(chosen)


def _centred_without(model: Backend, data: Labelled, fold: Fold) -> Backend:
    """A centre that is made of a few held-out speakers sets them apart from each other, and would flatter the model."""
    with quietly():
        return recenter(model, data, np.flatnonzero(fold.training.speakers == data.speakers))


def _search(folds: list[Fold], adapters: list[Adapter]) -> Search:
    centred: dict[tuple[int, KeptChain | None], Array] = {}

    def scores(setting: Setting) -> list[Array]:
        def of_fold(index: int) -> Array:
            model = adapters[index].adapted(setting)
            key = index, None if setting == NEAR_COSINE else KeptChain.of(setting)
            if key not in centred:
                centred[key] = model.centred(folds[index].vectors)
            return folds[index].scores(model, centred[key])

        return list(parallel_map(of_fold, range(len(folds))))

    return Search(scores, folds)


def _choose_adaptation(search: Search, start: Setting, axes: Axes, try_cosine: bool) -> Setting:
    chosen = search.improve(start, axes)
    # Shrinkage and new data can stand in for each other, so the paper's plain model is a second start.
    plain_start = start | {name: 0.4 if "alpha" in name else 0.0 for names in axes for name in names}
    chosen = search.better(chosen, search.improve(plain_start, axes), 0.5)
    # A pretrained network may suit the new domain better than the old domain's centre and whitening do.
    cosine = plain_start | dict.fromkeys(KEPT_CHAIN, 0.0) | {"across_shrink": 1.0, "within_shrink": 1.0}
    if try_cosine and search.result(cosine).loss < HOPELESS * search.result(chosen).loss:
        rival = search.improve(cosine, axes | {("centre_kept",): CENTRE_SHARES})
        # Neither start is the safer one, so only the part of the margin that is due to few speakers applies.
        chosen = search.better(chosen, rival, search.few_speakers_share)
    return chosen
