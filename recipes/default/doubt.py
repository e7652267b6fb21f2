"""Fitting how far a system goes from its own thresholds to those for any audio."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from users import UserSystem

from spkrec.arrays import Array
from spkrec.decisions.domain import Domain
from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.judge import Judge
from spkrec.decisions.strangers import Knowledge, Signs, StrangerModel
from spkrec.decisions.views import ReadyMadeView
from spkrec.errors import SpkrecError
from spkrec.evaluation.calibration import logistic_regression

OWN_PAIRS, OTHER_PAIRS = 20, 8  # of each cell
PENALTY = 1e-4  # on the squared weights
# The caution is the highest of these log odds that keeps so many of the right people on a system's own audio. Without
# disguises, the thresholds for any audio are rough, and on a harsh channel they lose most of the right people.
CAUTIONS = np.arange(-10, 24) * np.log(100) / 23
KEPT_SHARES = {Knowledge.VECTORS: 0.97, Knowledge.SOUNDS: 0.994, Knowledge.DISGUISES: 0.85}


class Found(NamedTuple):
    """Of many pairs."""

    signs: Array  # (pairs, 4)
    margins: Array  # (pairs,) the standard deviations by which the score lies above the threshold for any audio

    def are_accepted(self, doubt: Array | float) -> Array:
        return self.margins + (1 - doubt) * Signs(*self.signs.T).disagreement > 0


def with_doubt(
    model: StrangerModel, systems: Sequence[UserSystem], views: Mapping[str, ReadyMadeView] | None = None
) -> StrangerModel:
    """`views` has, for each corpus, a second opinion that has not met it."""

    def found(is_own: bool, knowledge: Knowledge) -> Found:
        rows = np.array(list(_pairs(model, systems, views, is_own, knowledge)))
        if not len(rows):
            raise SpkrecError("the corpora have too few speakers to build small systems on. Give the whole corpora.")
        return Found(np.nan_to_num(rows[:, 1:]), rows[:, 0])

    fits = (_fit(found(True, own), found(False, own), KEPT_SHARES[own]) for own in Knowledge)
    weights, cautions = zip(*fits, strict=True)
    # Without a second opinion, the signs are the only protection, so they are never discounted.
    return replace(
        model, sign_weights=np.array(weights), cautions=np.array(cautions).clip(None if views else 0, np.inf)
    )


def _fit(right_people: Found, strangers: Found, kept_share: float) -> tuple[Array, float]:
    """Logistic regression tells a system's own audio from that of strangers whom only its own thresholds let pass."""
    harmful = strangers.signs[strangers.are_accepted(doubt=0) & ~strangers.are_accepted(doubt=1)]
    is_harmful = np.repeat([False, True], [len(right_people.signs), len(harmful)])
    penalty = PENALTY * np.eye(len(Signs._fields))
    fitted = logistic_regression(np.vstack([right_people.signs, harmful]), is_harmful, penalty)

    log_odds = right_people.signs @ fitted.weights + fitted.offset
    hits = np.array([right_people.are_accepted(expit(log_odds + caution)).mean() for caution in CAUTIONS])
    caution = CAUTIONS[hits >= kept_share * right_people.are_accepted(doubt=0).mean()].max(initial=CAUTIONS.min())
    return np.append(fitted.offset, fitted.weights), caution


def _pairs(
    model: StrangerModel,
    systems: Sequence[UserSystem],
    views: Mapping[str, ReadyMadeView] | None,
    is_own: bool,
    knowledge: Knowledge,
) -> Iterator[tuple[float, ...]]:
    """The margin and the signs: of right people on each system's own audio, or of strangers on other audio."""
    random = np.random.default_rng(0)
    domain = Domain(calibrated=False, median_seconds=None, vector_scale=None)
    for data, trained, own_cells, other_cells in systems:
        for cell in own_cells if is_own else other_cells:
            view = views[data.corpora[cell[0]]] if views else None
            judge = Judge(trained.fusion, domain, model, view, trained.thresholds, trained.familiarity)
            embeddings, pairs = _with_only(data.embeddings.rows(cell), knowledge), data.within(cell)
            chosen = random.permutation(np.flatnonzero(pairs.is_target == is_own))
            for pair in chosen[: OWN_PAIRS if is_own else OTHER_PAIRS, None]:
                first, second = embeddings.rows(pairs.first[pair]), embeddings.rows(pairs.second[pair])
                score, expected, _, signs, _ = judge.opinions(first, second, np.ones(1), count=1)
                assert signs
                yield (score - expected.usual_threshold) / expected.spread, *signs


def _with_only(embeddings: Embeddings, knowledge: Knowledge) -> Embeddings:
    sounds = embeddings.sounds if knowledge >= Knowledge.SOUNDS else None
    disguises = embeddings.disguises if knowledge >= Knowledge.DISGUISES else None
    return Embeddings.of(embeddings.vectors, embeddings.seconds, sounds, disguises)
