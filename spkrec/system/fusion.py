"""A system's score: a weighted sum of several similarities and of measures of each side's quality.

Every term is a dot product, or depends on one side only. So the whole sum is one dot product plus a term for each
side, and is scored as fast as a plain model is. An enrolment of several utterances scores the weighted mean of their
scores, which a calibration for its number of utterances then scales.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, spans, unit_length
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer, ScoreTable
from spkrec.system.space import Space

SIMILARITIES = ("adapted cosine", "plain cosine", "in noisy directions", "in speaker directions", "old domain's PLDA")
QUALITIES = ("shortness", "length", "closeness to the mean", "noisiness", "typicality")
NUM_RECORDING_QUALITIES = 2  # the first ones belong to a recording, and should say nothing about who speaks
BLOCK_VECTORS = 8192


class Sides(NamedTuple):
    """What the score needs to know about each utterance."""

    adapted: Array
    plain: Array
    old: Array  # the dot product of two rows, plus their `old_terms`, is the old domain's PLDA score
    old_terms: Array
    qualities: Array


@dataclass(frozen=True)
class Describer:
    space: Space
    limits: Array  # (3, 2): the least, the usual and the greatest shortness and length that training saw
    old_model: Backend | None = None

    @cached_property
    def _old_scorer(self) -> Scorer | None:
        return Scorer(self.old_model) if self.old_model else None

    def __call__(self, vectors: Array, seconds: Array | None) -> Sides:
        vectors, space = vectors.astype(np.float64), self.space
        plain = unit_length(vectors)
        adapted, typicality = space.place(plain)
        own = recording_qualities(vectors, seconds)
        # A weight is valid only over the range on which it was learnt.
        own = np.where(np.isnan(own), self.limits[1], own).clip(self.limits[0], self.limits[2])
        noisiness = np.log(np.vecdot(plain @ space.within_cov, plain).clip(1e-12))
        qualities = np.column_stack([own, plain @ unit_length(space.mean), noisiness, typicality])
        old, old_terms = vectors[:, :0], np.zeros(len(vectors))
        if scorer := self._old_scorer:
            old = scorer.view(vectors)
            old_terms = -(old**2) @ (scorer.psi / (1 + scorer.psi)) / 2
        return Sides(adapted, plain, old, old_terms, qualities)

    def features(self, sides: Sides, first: Array, second: Array) -> Array:
        """For each pair: the similarities, the sums of the qualities, and their squared differences."""
        adapted, space = sides.adapted, self.space
        lefts = adapted, sides.plain, adapted @ space.within_cov, adapted @ space.across_cov, sides.old
        rights = adapted, sides.plain, adapted, adapted, sides.old
        similarities = np.column_stack(
            [(left @ right.T)[first, second] for left, right in zip(lefts, rights, strict=True)]
        )
        similarities[:, -1] += sides.old_terms[first] + sides.old_terms[second]
        one, other = sides.qualities[first], sides.qualities[second]
        return np.hstack([similarities, one + other, (one - other) ** 2])


def recording_qualities(vectors: Array, seconds: Array | None) -> Array:
    """Shortness, which is NaN where the seconds are not known, and the log of the vector's length."""
    shortness = np.full(len(vectors), np.nan) if seconds is None else seconds.astype(np.float64) ** -0.5
    return np.column_stack([shortness, np.log(np.linalg.norm(vectors, axis=1).clip(1e-30))])


class Enrolments(NamedTuple):
    left: Array
    terms: Array
    counts: Array  # of utterances
    seconds: Array  # of speech in all of them; NaN if not known


def enrolment_weights(seconds: Array | None, rows: Array) -> Array:
    weights = np.ones(len(rows)) if seconds is None else np.sqrt(np.nan_to_num(seconds[rows], nan=1.0))
    return weights / weights.sum()


@dataclass(frozen=True)
class Fusion:
    describe: Describer
    weights: Array  # for `Describer.features`, and then the offset
    count_calibration: Array  # rows of (number of enrolment utterances, scale, offset), from (1, 1, 0) upwards

    def for_counts(self, counts: Array) -> tuple[Array, Array]:
        """The scale and the offset for each number of utterances."""
        known, scales, offsets = self.count_calibration.T
        return np.interp(-1 / counts, -1 / known, scales), np.interp(-1 / counts, -1 / known, offsets)

    def enrol(
        self, vectors: Array, seconds: Array | None, groups: Sequence[Array] | None = None, dtype: type = np.float64
    ) -> Enrolments:
        """Each of `groups` lists the rows that make one enrolment. None makes a group of each row."""
        left, terms = self._halves(vectors, seconds, False, dtype)
        total = np.full(len(vectors), np.nan) if seconds is None else seconds
        if groups is None:
            return Enrolments(left, terms, np.ones(len(left), int), total)
        counts = np.array([len(rows) for rows in groups])
        means, mean_terms = np.empty((len(groups), left.shape[1]), left.dtype), np.empty(len(groups))
        for index, rows in enumerate(groups):
            weights = enrolment_weights(seconds, rows)
            means[index], mean_terms[index] = weights @ left[rows], weights @ terms[rows]
        scales, offsets = self.for_counts(counts)
        means *= scales[:, None]
        return Enrolments(
            means, scales * mean_terms + offsets, counts, np.array([total[rows].sum() for rows in groups])
        )

    def table(self, enrolments: Enrolments, vectors: Array, seconds: Array | None) -> ScoreTable:
        right, terms = self._halves(vectors, seconds, True, enrolments.left.dtype.type)
        present = np.bincount(enrolments.counts) > 0
        scales, _ = self.for_counts(np.flatnonzero(present))
        index = (present.cumsum() - 1)[enrolments.counts]
        return ScoreTable(enrolments.left, right, enrolments.terms, scales[:, None] * terms, index)

    def _halves(self, vectors: Array, seconds: Array | None, weighted: bool, dtype: type) -> tuple[Array, Array]:
        """One side's part of the dot product, and its own term. The weights go into the test side."""
        (adapted, plain, noisy, speaker, old), sums, squares, (offset,) = np.split(
            self.weights, np.cumsum([len(SIMILARITIES), len(QUALITIES), len(QUALITIES)])
        )
        rows, terms = list[Array](), []
        for block in spans(len(vectors), BLOCK_VECTORS):
            sides = self.describe(vectors[block], None if seconds is None else seconds[block])
            parts = [sides.adapted, sides.plain, sides.old, sides.qualities]
            if weighted:
                space = self.describe.space
                mixed = adapted * parts[0] + noisy * parts[0] @ space.within_cov + speaker * parts[0] @ space.across_cov
                parts = [mixed, plain * parts[1], old * parts[2], -2 * squares * parts[3]]
            rows.append(np.hstack(parts, dtype=dtype))
            terms.append(old * sides.old_terms + sides.qualities @ sums + sides.qualities**2 @ squares + offset / 2)
        return np.concatenate(rows), np.concatenate(terms)
