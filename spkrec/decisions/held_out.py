"""Trials of an enrolment against a test utterance, among speakers that the scorer has not seen."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.validation import Fold
from spkrec.decisions.fusion import Fusion, enrolment_weights
from spkrec.decisions.thresholds import Strangers
from spkrec.decisions.training_set import TrainingSet

ENROLMENTS_PER_SPEAKER = 4  # more draws from the same few utterances would tell little that is new


class ScoredFold(NamedTuple):
    fold: Fold
    scores: Array  # (H, H): each held-out utterance against each
    seconds: Array  # (H,)

    @classmethod
    def of(cls, training: TrainingSet, fold: Fold, fusion: Fusion) -> "ScoredFold":
        """`fusion` must not have seen the fold's speakers."""
        vectors = training.data.vectors[fold.rows]
        seconds = training.seconds[fold.rows]
        table = fusion.table(fusion.enrol(vectors, seconds), vectors, seconds)
        return cls(fold, table.matrix(), seconds)


class EnrolmentTrials(NamedTuple):
    """Trials whose enrolments all have the same number of utterances."""

    utterances: int
    scores: Array  # (T,) the weighted mean over the enrolment's utterances
    is_target: Array  # (T,)
    seconds: Array  # (T,) of the side with less speech

    def strangers(self, scale: float = 1.0, offset: float = 0.0) -> Strangers:
        """The non-target trials, with their scores scaled."""
        are_strangers = ~self.is_target
        return Strangers(self.utterances, scale * self.scores[are_strangers] + offset, self.seconds[are_strangers])


def enrolment_trials(folds: Sequence[ScoredFold], utterances: int, random: np.random.Generator) -> EnrolmentTrials:
    """There are no trials if no speaker has so many utterances."""
    scores, is_target, seconds = [np.empty(0)], [np.empty(0, bool)], [np.empty(0)]
    for scored in folds:
        speakers = scored.fold.speakers
        sessions = scored.fold.sessions
        for enrolled in _draw_enrolments(speakers, sessions, utterances, random):
            # A test from one of the enrolment's own sessions would be too easy.
            tests = np.flatnonzero(~np.isin(sessions, sessions[enrolled]))
            weights = enrolment_weights(scored.seconds[enrolled])
            scores.append(weights @ scored.scores[np.ix_(enrolled, tests)])
            is_target.append(np.isin(speakers[tests], speakers[enrolled]))
            seconds.append(np.minimum(scored.seconds[tests], scored.seconds[enrolled].sum()))
    return EnrolmentTrials(utterances, np.concatenate(scores), np.concatenate(is_target), np.concatenate(seconds))


def _draw_enrolments(speakers: Array, sessions: Array, utterances: int, random: np.random.Generator) -> Iterator[Array]:
    """People enrol in one sitting or in several, so every other enrolment keeps to as few sessions as it can."""
    for speaker in np.unique(speakers):
        own = np.flatnonzero(speakers == speaker)
        num_draws = min(ENROLMENTS_PER_SPEAKER, len(own) - utterances + 1)
        for draw in range(num_draws):
            order = random.permutation(own)
            if draw % 2:
                is_another_session = sessions[order] != sessions[order[0]]
                order = order[np.argsort(is_another_session, kind="stable")]
            yield order[:utterances]


def count_speaker_pairs(folds: Sequence[Fold]) -> int:
    """How many different pairs of speakers meet."""
    pairs: set[tuple[int, int]] = set()
    for fold in folds:
        pairs.update(combinations(np.unique(fold.speakers).tolist(), 2))
    return len(pairs)
