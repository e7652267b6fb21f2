"""A system's training data, and the trials of enrolment and test that its held-out speakers give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import FOLD_UTTERANCES
from spkrec.system import fusion
from spkrec.system.fusion import Fusion

HALVINGS = 3
ENROLMENTS_PER_SPEAKER = 4
REACH = 0.5  # of the range of lengths that was seen


@dataclass(frozen=True)
class TrainingSet:
    data: Labelled  # the vectors as the extractor gave them
    seconds: Array | None
    is_excerpt: Array  # a short part of another utterance, which teaches what shortness does
    is_guess: Array  # its label comes from clustering

    @cached_property
    def unit(self) -> Labelled:
        return replace(self.data, vectors=unit_length(self.data.vectors).astype(np.float32))

    @cached_property
    def limits(self) -> Array:
        qualities = fusion.recording_qualities(self.data.vectors, self.seconds)
        low, usual, high = np.nan_to_num(np.quantile(qualities, [0.005, 0.5, 0.995], axis=0))
        # An unusual channel gives a vector of unusual length, so there the trend is followed some way beyond the data.
        reach = REACH * (high - low) * [0, 1]
        return np.array([low - reach, usual, high + reach])

    def seconds_of(self, rows: Array) -> Array | None:
        return None if self.seconds is None else self.seconds[rows]


def halves(data: Labelled, candidates: Array, random: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Labels with half of the speakers hidden, and some rows of those. More pairs of speakers meet than in folds."""
    for _ in range(HALVINGS):
        for half in np.array_split(random.permutation(candidates), 2):
            half = half[: FOLD_UTTERANCES // 4]
            rows = [random.permutation(np.flatnonzero(data.speakers == speaker)) for speaker in half]
            yield (
                np.where(np.isin(data.speakers, half), UNLABELLED, data.speakers),
                np.concatenate([own[: FOLD_UTTERANCES // len(half)] for own in rows]),
            )


def count_pairs(data: Labelled, tests: Sequence[tuple[Fusion, Array]]) -> int:
    """How many different pairs of speakers meet."""
    groups = [np.unique(data.speakers[rows]).tolist() for _, rows in tests]
    return len({(a, b) for group in groups for a in group for b in group if a < b})


def enrolment_trials(
    training: TrainingSet, tests: Sequence[tuple[Fusion, Array]], counts: Sequence[int], random: np.random.Generator
) -> Iterator[tuple[int, Array, Array, Array]]:
    """For each number of enrolment utterances: held-out trials' mean scores, their labels, and their seconds."""
    found: dict[int, list[tuple[Array, Array, Array]]] = {count: [] for count in counts}
    for scorer, rows in tests:
        vectors, seconds = training.data.vectors[rows], training.seconds_of(rows)
        speakers, sessions = training.data.speakers[rows], training.data.session_numbers[rows]
        singles = scorer.table(scorer.enrol(vectors, seconds), vectors, seconds).matrix()
        known = np.full(len(rows), np.nan) if seconds is None else seconds
        for count in counts:
            for group in _draw_enrolments(speakers, sessions, count, random):
                apart = (sessions[:, None] != sessions[group]).all(axis=1)
                scores = fusion.enrolment_weights(seconds, group) @ singles[group]
                trial = scores, speakers == speakers[group[0]], np.minimum(known, known[group].sum())
                found[count].append((trial[0][apart], trial[1][apart], trial[2][apart]))
    for count, trials in found.items():
        if trials:
            scores, is_target, shortest = map(np.concatenate, zip(*trials, strict=True))
            yield count, scores, is_target, shortest


def _draw_enrolments(speakers: Array, sessions: Array, count: int, random: np.random.Generator) -> Iterator[Array]:
    """People enrol in one sitting or in several, so every other enrolment keeps to as few sessions as it can."""
    for speaker in np.unique(speakers):
        own = np.flatnonzero(speakers == speaker)
        for draw in range(min(ENROLMENTS_PER_SPEAKER, len(own) - count + 1)):
            order = random.permutation(own)
            yield (order[np.argsort(sessions[order] != sessions[order[0]], kind="stable")] if draw % 2 else order)[
                :count
            ]
