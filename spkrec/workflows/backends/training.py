"""Training and adapting a back end."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spkrec.backend import adaptation, tuning
from spkrec.backend.methods import find_method
from spkrec.backend.recentering import recenter
from spkrec.backend.search import Choice
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.training import Design
from spkrec.data.lineage import common_lineage
from spkrec.errors import SpkrecError, errors_about
from spkrec.resources import require_memory
from spkrec.store.models import Model
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_labels, as_model, as_vectors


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
    method: str | None = None,
    alpha: float | None = None,
    alpha_within: float | None = None,
    shrink: float | None = None,
    out_of_domain: tuple[AnyVectors, AnyLabels] | None = None,
    within_covar_scale: float | None = None,
    between_covar_scale: float | None = None,
    num_iters: int | None = None,
    seed: int = 0,
) -> Model:
    """Adapt a back end to the domain of `vectors`, with or without labels. The settings are those of adapt-plda."""
    method = method or ("recenter" if utt2spk is None else "interpolate")
    own = {"alpha": alpha, "alpha_within": alpha_within}
    own |= {"within_covar_scale": within_covar_scale, "between_covar_scale": between_covar_scale}
    given: dict[str, Any] = {name: value for name, value in own.items() if value is not None}
    declared = find_method(method, given)
    if declared.needs_labels and utt2spk is None:
        raise SpkrecError(f"`method` {method} needs labels. Add `utt2spk`, or use `method` recenter or cluster.")
    old = as_model(model)
    with errors_about(old.path):
        adaptation.require_suitable(old.backend, method, out_of_domain is not None)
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
        centred = recenter(old.backend, data)
        if declared.guesses_labels:
            from spkrec.speakers.guessing import clustered_by_model

            data = clustered_by_model(centred, data.vectors, seed)
        backend, choice = tuning.adapt(
            centred, data, method, shrink=shrink, out_of_domain=old_stats, num_iters=num_iters, seed=seed, **given
        )
    history = {"method": method, "adapted_from": old.lineage.get("backend"), "seed": seed, "vector_scale": old.scale}
    lineage = {stage: mark for stage, mark in common_lineage(old, new).items() if stage != "backend"}
    return Model(backend, history | given | _record(choice), lineage)


def _record(choice: Choice) -> dict[str, Any]:
    """What a search chose, and every setting that it tried, the start first."""
    if not choice.tried:
        return {"chosen": choice.setting}
    return {
        "chosen": choice.setting | {"held_out_eer": choice.held_out_eer},
        "held_out_speakers": choice.held_out_speakers,
        "tried": [setting | {"held_out_eer": eer} for setting, eer in choice.tried],
    }
