"""Training and adapting a back end."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spkrec.backend import adaptation, tuning
from spkrec.backend.methods import AUTO, METHODS, Method, find_method
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.search import Choice
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.training import Design
from spkrec.data.lineage import common_lineage
from spkrec.errors import SpkrecError, errors_about
from spkrec.logs import quietly
from spkrec.resources import require_memory
from spkrec.store.models import Model
from spkrec.workflows.backends.methods import AnyMethod, as_method
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_labels, as_model, as_vectors

# In its own domain, a model has up to about half of the cosine's EER on a network's vectors. That lead is lost in a new
# domain. On i-vectors the lead is larger, and it stays.
COSINE_HANDICAP = 2.25


def train(
    vectors: AnyVectors,
    utt2spk: AnyLabels,
    utt2session: AnyLabels | None = None,
    *,
    model: str = "splda",
    rank: int | None = None,
    session_rank: int | None = None,
    num_iters: int | None = None,
    whiten_on: AnyVectors | None = None,
    lda: bool = False,
    lda_dim: int | None = None,
    wccn: bool = False,
    length_norm: bool = True,
    shrink: float | None = None,
    seed: int = 0,
) -> Model:
    """Train a back end. The settings are those of train-plda, and None chooses a setting from the data."""
    design = Design(model, rank, session_rank, num_iters, lda, lda_dim, wccn, length_norm)
    training = as_vectors(vectors)
    in_domain = None if whiten_on is None else as_vectors(whiten_on, like=training)
    labels = as_labels(utt2spk, utt2session, training)
    data, _ = labels.join(training)
    needed = training.values.nbytes + 8 * (200 if shrink is None else 40) * training.dim**2
    require_memory(needed, f"training on {training.path}", "Use fewer dimensions.")
    with errors_about(f"{training.path} with {labels.path}"):
        backend, choice = tuning.train(data, design, shrink, in_domain.values if in_domain else None, seed)
    history = asdict(design) | {"whiten_on": bool(in_domain), "vector_scale": (in_domain or training).scale}
    return Model(backend, history | {"seed": seed} | _record(choice), common_lineage(training, in_domain or training))


def adapt(
    model: File | Model,
    vectors: AnyVectors,
    utt2spk: AnyLabels | None = None,
    utt2session: AnyLabels | None = None,
    *,
    method: AnyMethod | None = None,
    alpha: float | None = None,
    alpha_within: float | None = None,
    shrink: float | None = None,
    out_of_domain: tuple[AnyVectors, AnyLabels] | None = None,
    within_covar_scale: float | None = None,
    between_covar_scale: float | None = None,
    num_iters: int | None = None,
    seed: int = 0,
) -> Model:
    """Adapt a back end to the domain of `vectors`, with or without labels. The settings are those of adapt-plda.

    `method` may be a function of your own, which takes an `Adaptation` and alpha, and returns the two covariances.
    """
    own = {"alpha": alpha, "alpha_within": alpha_within}
    own |= {"within_covar_scale": within_covar_scale, "between_covar_scale": between_covar_scale}
    given: dict[str, Any] = {name: value for name, value in own.items() if value is not None}
    old = as_model(model)
    if method is None:
        has_settings = bool(given) or shrink is not None
        method = _default_method(old.backend, utt2spk is not None, has_settings, alpha)
    declared = find_method(as_method(method), given)
    _require_usable(declared, utt2spk is not None, alpha, shrink)
    with errors_about(old.path):
        adaptation.require_suitable(old.backend, declared, out_of_domain is not None)
    new = as_vectors(vectors, like=old)
    old = old.for_dim(new.dim)
    labels = as_labels(utt2spk, utt2session, new)
    data = Labelled(new.values, np.full(len(new), UNLABELLED)) if utt2spk is None else labels.join(new)[0]
    old_stats = None
    if out_of_domain and "out_of_domain" in declared.settings:
        old_vectors = as_vectors(out_of_domain[0], like=old)
        old_data, _ = as_labels(out_of_domain[1], None, old_vectors).join(old_vectors)
        old_stats = adaptation.out_of_domain_stats(old.backend, old_data)

    with errors_about(new.path if utt2spk is None else f"{new.path} with {labels.path}"):
        data = _with_guessed_speakers(data, declared, old.backend, seed)
        request = tuning.Request(
            method=declared,
            alpha=alpha,
            alpha_within=alpha_within,
            shrink=shrink,
            out_of_domain=old_stats,
            num_iters=num_iters,
            seed=seed,
            suits_cosine=_suits_cosine(old),
            other_settings=given,
        )
        backend, choice = tuning.adapt(old.backend, data, request)
    parent = old.lineage.get("backend")
    history = {"method": declared.name, "adapted_from": parent, "seed": seed, "vector_scale": old.scale}
    lineage = {stage: mark for stage, mark in common_lineage(old, new).items() if stage != "backend"}
    return Model(backend, history | given | _record(choice), lineage)


def _default_method(model: Backend, has_labels: bool, has_settings: bool, alpha: float | None) -> str:
    """`auto` chooses every setting itself, and needs covariances to adapt."""
    if not has_settings and model.scoring != "cosine":
        return AUTO
    if has_labels:
        return "interpolate"
    if alpha is not None:
        raise SpkrecError("`alpha` weighs labelled speakers. Add `utt2spk`, or name a `method` that needs none.")
    return "recenter"


def _require_usable(method: Method, has_labels: bool, alpha: float | None, shrink: float | None) -> None:
    if method.needs_labels and not has_labels:
        raise SpkrecError(f"`method` {method.name} needs labels. Add `utt2spk`, or leave out `method`.")
    if method.name not in METHODS and not has_labels and alpha is None:
        raise SpkrecError(f"without labels, nothing can choose the alpha of {method.name}. Give `alpha` or `utt2spk`.")
    if method.name == AUTO and shrink is not None:
        raise SpkrecError("`method` auto chooses the shrinkage itself. Leave out `shrink`, or name another method.")


def _with_guessed_speakers(data: Labelled, method: Method, model: Backend, seed: int) -> Labelled:
    """`cluster` trusts that speakers repeat. `auto` finds out whether they do, and keeps the labels that there are."""
    has_unlabelled = (data.speakers == UNLABELLED).any()
    if not (method.name == "cluster" or (method.name == AUTO and has_unlabelled)):
        return data
    if len(data.vectors) > 1 and not np.ptp(data.vectors, axis=0).any():
        raise SpkrecError("all the vectors are equal. Check the program that made them.")
    from spkrec.speakers import guessing  # it loads much of scipy

    if method.name == AUTO:
        return guessing.with_clusters(data, model, seed).data
    with quietly():
        centred = recenter(model, data)
    return guessing.clustered_by_model(centred, data.vectors, seed)


def _suits_cosine(model: Model) -> bool:
    """Whether the model's own search shrank it, and found the plain cosine not far behind."""
    cosine_eer = model.history.get("cosine_eer")
    if cosine_eer is None or model.backend.within_shrink < tuning.COSINE_LIKE_SHRINK:
        return False
    return bool(cosine_eer <= COSINE_HANDICAP * model.history["chosen"]["held_out_eer"])


def _record(choice: Choice) -> dict[str, Any]:
    """What a search chose, and every setting that it tried, the start first."""
    if not choice.tried:
        return {"chosen": choice.setting}
    return {
        "chosen": choice.setting | {"held_out_eer": choice.held_out_eer},
        "held_out_speakers": choice.held_out_speakers,
        "cosine_eer": choice.cosine_eer,
        "tried": [setting | {"held_out_eer": eer} for setting, eer in choice.tried],
    }
