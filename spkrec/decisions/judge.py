"""From two recordings to the share of strangers who would score as high.

Three things say how high strangers score, and each moves the answer gradually:

1. The system's own thresholds, which hold on audio like its own.
2. The model in `strangers`, which holds on any audio. It takes over as the audio gets less familiar.
3. The other people in a gallery, who are strangers in the very audio that matters.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from spkrec.arrays import Array
from spkrec.decisions.domain import Domain
from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.familiarity import UNFAMILIAR, Familiarity
from spkrec.decisions.fusion import Fusion, enrolment_weights
from spkrec.decisions.strangers import DEVIATES, RATES, Expected, Knowledge, Signs, StrangerModel
from spkrec.decisions.thresholds import SAME_GENDER_SHARE, Thresholds
from spkrec.decisions.views import SECONDS, OwnView, ReadyMadeView, View

# However good or poor a calibrated system is, about 2% of the right people at most get a lower log-likelihood ratio.
LOW_LLR = -2.0
UNFAMILIAR_LOG_ODDS = 1  # audio is also called unfamiliar if the system's own thresholds clearly seem to fail
MOST_STRANGENESS = 6  # standard deviations. Audio cannot be less familiar than that.


class Opinions(NamedTuple):
    """What a score should be. The ready-made system has no audio of its own, and so no signs."""

    score: float
    on_any_audio: Expected
    on_own_audio: Expected | None = None
    signs: Signs | None = None
    knowledge: Knowledge = Knowledge.VECTORS


class Evidence(NamedTuple):
    """What one comparison found."""

    score: float
    expected: Expected
    is_familiar: bool  # the audio is like the system's own

    @property
    def deviate(self) -> float:
        """How far above strangers the score lies, in the standard deviations of a Gaussian."""
        return float(np.interp(self.score, self.expected.strangers, DEVIATES))

    def stranger_rate(self, comparisons: int = 1) -> float:
        """The share of strangers who would score as high, in at least one of so many comparisons."""
        return float(-np.expm1(comparisons * np.log1p(-ndtr(-self.deviate))))

    def threshold(self, rate: float, comparisons: int = 1) -> float:
        """The score whose stranger rate is `rate`."""
        each = -np.expm1(np.log1p(-rate) / comparisons)
        return float(np.interp(-ndtri(each), DEVIATES, self.expected.strangers))

    @property
    def is_too_low(self) -> bool:
        """Whether the right person would hardly ever score so low."""
        return self.score < self.expected.right_person


@dataclass(frozen=True)
class Judge:
    """All of a system that its decisions depend on, apart from the extractor."""

    fusion: Fusion
    domain: Domain
    model: StrangerModel  # for `second_opinion` if there is one, and otherwise for the system's own view
    second_opinion: ReadyMadeView | None
    # Both are None in the ready-made system, which has no domain of its own.
    thresholds: Thresholds | None
    familiarity: Familiarity | None

    def weigh(self, enrolled: Embeddings, test: Embeddings, others: Embeddings | None = None) -> Evidence:
        """`enrolled` are one person's recordings, and `test` is one. `others` has one of each other person."""
        evidence = self._evidence(self.opinions(enrolled, test, enrolment_weights(enrolled.seconds), len(enrolled)))
        if others is None or not len(others):
            return evidence
        # The score and the terms are means, so one comparison with all the others stands for one with each.
        as_one = self._evidence(self.opinions(others, test, np.full(len(others), 1 / len(others)), count=1))
        shift = self.model.gallery_shift(as_one.deviate, len(others))
        raised = evidence.expected.strangers + shift * evidence.expected.spread
        return evidence._replace(expected=evidence.expected._replace(strangers=raised))

    @property
    def view(self) -> View:
        if self.second_opinion:
            return self.second_opinion
        assert self.familiarity
        return OwnView(self.fusion, self.familiarity)

    def opinions(self, enrolled: Embeddings, test: Embeddings, weights: Array, count: int) -> Opinions:
        """`enrolled` stand for an enrolment of `count` recordings, and each has its weight."""
        both = Embeddings.joined(enrolled, test)
        rows, test_rows = np.arange(len(enrolled)), np.full(len(enrolled), len(enrolled))
        score, score_range = self.fusion.score_and_range(both.vectors, both.seconds, weights, count)

        described = self.view.describe(both)
        terms = _known_mean(described.terms(rows, test_rows), weights)
        likeness = weights @ described.likeness(rows, test_rows)
        likeness_range = weights @ np.sqrt(described.likeness(rows, rows) * described.likeness(test_rows, test_rows))
        # The rest of the score is not likeness of voices. It comes from each recording's quality, or from what a second
        # opinion puts down to their channel. Strangers would get it too.
        scale = score_range / likeness_range
        rest = score - scale * likeness
        on_any_audio = self.model.expected(terms, float(weights @ weights) if count > 1 else 1).scaled(scale, rest)
        if self.thresholds is None or self.familiarity is None:
            return Opinions(score, on_any_audio)

        seconds = float(np.fmin(count * weights @ enrolled.seconds, test.seconds.item()))
        on_own_audio = Expected(
            strangers=self.thresholds.curve(SAME_GENDER_SHARE * RATES, count, seconds),
            right_person=LOW_LLR if self.domain.calibrated else on_any_audio.right_person,
        )
        strangeness = self.familiarity.strangeness(both).clip(max=MOST_STRANGENESS)
        by_vector, by_sound = _known_mean(strangeness, np.append(weights, 1))
        times_as_long = np.clip(seconds, *SECONDS) / self.fusion.describer.limits.longest_seconds
        disagreement = (on_any_audio.usual_threshold - on_own_audio.usual_threshold) / on_any_audio.spread
        signs = Signs(by_vector, by_sound, np.log(np.fmax(times_as_long, 1)), disagreement)
        knowledge = Knowledge.DISGUISES if both.has_disguises.any() else Knowledge.SOUNDS
        return Opinions(
            score, on_any_audio, on_own_audio, signs, Knowledge.VECTORS if np.isnan(by_sound) else knowledge
        )

    def _evidence(self, opinions: Opinions) -> Evidence:
        if opinions.on_own_audio is None or opinions.signs is None:
            return Evidence(opinions.score, opinions.on_any_audio, is_familiar=False)
        doubt = self.model.doubt(opinions.signs, opinions.knowledge)
        is_strange = np.fmax(opinions.signs.by_vector, opinions.signs.by_sound) >= UNFAMILIAR
        is_familiar = not is_strange and self.model.log_odds(opinions.signs, opinions.knowledge) < UNFAMILIAR_LOG_ODDS
        return Evidence(opinions.score, opinions.on_own_audio.mixed(opinions.on_any_audio, doubt), is_familiar)


def _known_mean(terms: Array, weights: Array) -> Array:
    """(N, T) to (T,): the weighted mean of the rows that know each term, or NaN if none does."""
    total_weights = weights @ ~np.isnan(terms)
    return weights @ np.nan_to_num(terms) / np.where(total_weights > 0, total_weights, np.nan)
