"""A system's score: a weighted sum of several similarities and of measures of each side's quality.

Every term is a dot product, or depends on one side only. So the whole sum is one dot product plus a term for each
side, and is scored as fast as a plain model is. An enrolment of several utterances scores the weighted mean of their
scores, which a calibration for its number of utterances then scales.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.backend.scoring import ScoreTable
from spkrec.decisions.describing import Describer, Sides
from spkrec.decisions.terms import NUM_QUALITIES, Weights

BLOCK_VECTORS = 8192  # described at a time, which bounds the memory that float64 needs
LEAST_SIMILARITY = 1e-6  # some weights are negative, so a freak vector might be unlike itself


class CountCalibration(NamedTuple):
    """How to scale the mean score of an enrolment, for some numbers of utterances."""

    counts: Array  # (C,) rising from 1
    scales: Array  # (C,)
    offsets: Array  # (C,)

    @classmethod
    def identity(cls) -> "CountCalibration":
        """The score of one utterance is calibrated already."""
        return cls(counts=np.ones(1), scales=np.ones(1), offsets=np.zeros(1))

    def with_count(self, count: int, scale: float, offset: float) -> "CountCalibration":
        return CountCalibration(
            np.append(self.counts, count), np.append(self.scales, scale), np.append(self.offsets, offset)
        )

    def scale(self, counts: Array | int) -> Array:
        return interpolate_counts(counts, self.counts, self.scales)

    def offset(self, counts: Array | int) -> Array:
        return interpolate_counts(counts, self.counts, self.offsets)


def interpolate_counts(counts: Array | int, known_counts: Array, values: Array) -> Array:
    """The noise in a mean of n utterances falls as 1 / n, so values are joined by straight lines on that scale."""
    return np.interp(-1 / np.asarray(counts), -1 / known_counts, values)


class Halves(NamedTuple):
    """One side's part of many scores. A score is the dot product of two sides' `factors`, plus their `terms`."""

    factors: Array  # (N, K)
    terms: Array  # (N,)


class Enrolments(NamedTuple):
    factors: Array  # (E, K)
    terms: Array  # (E,)
    counts: Array  # (E,) of utterances
    seconds: Array  # (E,) of speech in all of them; NaN if not known

    def rows(self, chosen: Sequence[int] | Array) -> "Enrolments":
        return Enrolments(*(part[chosen] for part in self))

    def joined(self, other: "Enrolments") -> "Enrolments":
        return Enrolments(*(np.concatenate(parts) for parts in zip(self, other, strict=True)))


def enrolment_weights(seconds: Array) -> Array:
    """How much each utterance of one enrolment counts. One whose length is not known counts as one second."""
    weights = np.sqrt(np.nan_to_num(seconds, nan=1.0))
    return weights / weights.sum()


@dataclass(frozen=True)
class Fusion:
    """In every method, `vectors` is (N, D), and `seconds` (N,) is the speech in each: NaN where it is not known."""

    describer: Describer
    weights: Weights
    count_calibration: CountCalibration = field(default_factory=CountCalibration.identity)

    def enrol(
        self, vectors: Array, seconds: Array, groups: Sequence[Array] | None = None, dtype: type = np.float64
    ) -> Enrolments:
        """Each of `groups` lists the rows that make one enrolment. None makes a group of each row."""
        halves = self._halves(vectors, seconds, is_test=False, dtype=dtype)
        if groups is None:
            return Enrolments(halves.factors, halves.terms, np.ones(len(vectors), int), seconds)

        factors: Array = np.empty((len(groups), halves.factors.shape[1]), dtype)
        terms = np.empty(len(groups))
        for number, rows in enumerate(groups):
            weights = enrolment_weights(seconds[rows])
            factors[number] = weights @ halves.factors[rows]
            terms[number] = weights @ halves.terms[rows]

        counts = np.array([len(rows) for rows in groups])
        scales = self.count_calibration.scale(counts)
        factors *= scales[:, None]
        terms = scales * terms + self.count_calibration.offset(counts)
        total_seconds = np.array([seconds[rows].sum() for rows in groups])
        return Enrolments(factors, terms, counts, total_seconds)

    def table(self, enrolments: Enrolments, vectors: Array, seconds: Array) -> ScoreTable:
        """The scores of every enrolment against every test vector."""
        tests = self._halves(vectors, seconds, is_test=True, dtype=enrolments.factors.dtype.type)
        # A test's own term is scaled as its enrolment is, so there is a row of them for each number of utterances.
        is_present = np.bincount(enrolments.counts) > 0
        scales = self.count_calibration.scale(np.flatnonzero(is_present))
        test_terms = scales[:, None] * tests.terms
        term_rows = (is_present.cumsum() - 1)[enrolments.counts]
        return ScoreTable(enrolments.factors, tests.factors, enrolments.terms, test_terms, term_rows)

    def score_and_range(self, vectors: Array, seconds: Array, weights: Array, count: int) -> tuple[float, float]:
        """The last row is a test, and the others are an enrolment of `count` utterances, with these `weights`.

        The range is what the score gains between two vectors that have nothing in common, and two that are equal.
        """
        sides = self.describer.sides(vectors, seconds)
        as_enrolments = np.hstack(self._enrolment_factors(sides))
        as_tests = np.hstack(self._test_factors(sides))
        terms = self._own_terms(sides)
        test = len(weights)
        score = weights @ (as_enrolments @ as_tests[test] + terms + terms[test])[:test]
        lengths = _lengths(as_enrolments[:, :-NUM_QUALITIES], as_tests[:, :-NUM_QUALITIES])
        scale = self.count_calibration.scale(count)
        score_range = scale * weights @ lengths[:test] * lengths[test]
        return float(scale * score + self.count_calibration.offset(count)), float(score_range)

    def directions(self, vectors: Array) -> tuple[Array, Array]:
        """Two arrays (N, K). The product of a row of each is two vectors' similarity, which is 1 for equal ones."""
        sides = self.describer.sides(vectors, np.full(len(vectors), np.nan))
        *as_enrolments, _ = self._enrolment_factors(sides)
        *as_tests, _ = self._test_factors(sides)
        left, right = np.hstack(as_enrolments), np.hstack(as_tests)
        lengths = _lengths(left, right)[:, None]
        return left / lengths, right / lengths

    def _halves(self, vectors: Array, seconds: Array, is_test: bool, dtype: type) -> Halves:
        factors: list[Array] = []
        terms: list[Array] = []
        for block in spans(len(vectors), BLOCK_VECTORS):
            sides = self.describer.sides(vectors[block], seconds[block])
            parts = self._test_factors(sides) if is_test else self._enrolment_factors(sides)
            factors.append(np.hstack(parts, dtype=dtype))
            terms.append(self._own_terms(sides))
        return Halves(np.concatenate(factors), np.concatenate(terms))

    def _enrolment_factors(self, sides: Sides) -> list[Array]:
        return [sides.adapted, sides.plain, sides.old, np.column_stack(sides.qualities)]

    def _test_factors(self, sides: Sides) -> list[Array]:
        """In the order of `_enrolment_factors`. All the weights go into this side."""
        weights = self.weights.terms.similarities
        space = self.describer.space
        adapted = weights.adapted * sides.adapted
        adapted += weights.noisy * sides.adapted @ space.within_cov
        adapted += weights.speaker * sides.adapted @ space.across_cov
        # (a - b)^2 is a^2 + b^2 - 2 a b. This is the last part, and the squares are in each side's own term.
        gap_weights = np.array(self.weights.terms.quality_gaps)
        qualities = -2 * gap_weights * np.column_stack(sides.qualities)
        return [adapted, weights.plain * sides.plain, weights.old * sides.old, qualities]

    def _own_terms(self, sides: Sides) -> Array:
        weights = self.weights.terms
        qualities = np.column_stack(sides.qualities)
        terms = weights.similarities.old * sides.old_terms
        terms += qualities @ np.array(weights.quality_sums)
        terms += qualities**2 @ np.array(weights.quality_gaps)
        return terms + self.weights.offset / 2


def _lengths(as_enrolments: Array, as_tests: Array) -> Array:
    """(N,): the root of each vector's similarity to itself."""
    return np.sqrt(np.vecdot(as_enrolments, as_tests).clip(LEAST_SIMILARITY))
