"""The one scorer. Every back end's score is a dot product plus a term for each side.

In the basis where Lambda = I and Gamma = diag(psi), let s be the sum of n enrolment vectors, t a test vector, and
c(n) = psi / (1 + n psi). The exact log-likelihood ratio is, summed over dimensions,

    c(n+1) s t + (c(n+1) - c(n)) s^2 / 2 + (c(n+1) - c(1)) t^2 / 2 + log[(1 + n psi)(1 + psi) / (1 + (n+1) psi)] / 2
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from spkrec.arrays import Array, checked_vectors, diagonalise, spans, unit_length
from spkrec.backend.model import Backend, scale_to
from spkrec.errors import SpkrecError
from spkrec.resources import parallel_for, parallel_map

BLOCK_VECTORS = 4096
BLOCK_TRIALS = 1 << 22
BLOCK_ENROLMENTS = 512
DENSE_RATIO = 25  # one gathered dot product costs about this many entries of a matrix product


@dataclass(frozen=True)
class ScoreTable:
    """The scores of every enrolment against every test vector. They are computed only when asked for."""

    left: Array  # (enrolments, d)
    right: Array  # (tests, d)
    enroll_terms: Array  # (enrolments,)
    test_terms: Array  # (distinct utterance counts, tests)
    count_index: Array  # (enrolments,): the row of test_terms for each

    def matrix(self, rows: Array | slice = slice(None), columns: Array | slice = slice(None)) -> Array:
        scores = self.left[rows] @ self.right[columns].T
        scores += self.enroll_terms[rows, None].astype(scores.dtype)
        test_terms = self.test_terms[:, columns].astype(scores.dtype)
        scores += test_terms if len(test_terms) == 1 else test_terms[self.count_index[rows]]
        return scores

    def at(self, enroll: Array, test: Array) -> Array:
        """The scores of trials (enroll[k], test[k]). Dense parts of the list use matrix products."""
        scores = np.empty(len(enroll))

        def fill(trials: Array) -> None:
            rows, columns = enroll[trials], test[trials]
            first, last = rows.min(), rows.max() + 1
            used = np.bincount(columns, minlength=len(self.right)) > 0
            if (last - first) * used.sum() <= DENSE_RATIO * len(trials):
                products = (self.left[first:last] @ self.right[used].T)[rows - first, (used.cumsum() - 1)[columns]]
            else:
                parts = spans(len(trials), 256)
                products = np.concatenate([np.vecdot(self.left[rows[p]], self.right[columns[p]]) for p in parts])
            scores[trials] = products + self.enroll_terms[rows] + self.test_terms[self.count_index[rows], columns]

        for part in spans(len(enroll), BLOCK_TRIALS):
            blocks = enroll[part] // BLOCK_ENROLMENTS
            order = part.start + np.argsort(blocks.astype(np.min_scalar_type(blocks.max())), kind="stable")
            parallel_for(fill, filter(len, np.split(order, np.bincount(blocks).cumsum()[:-1])))
        return scores


def enrolments(model: Backend, vectors: Array, groups: Sequence[Array] | None) -> tuple[Array, Array]:
    """The mean of each group of rows after `Backend.centred`, and the groups' sizes. None makes a group of each."""
    if groups is None:
        return model.centred(vectors), np.ones(len(vectors), int)
    counts = np.array([len(rows) for rows in groups])
    if model.scoring == "kaldi":  # Kaldi's recipes average before the chain
        return model.centred(np.array([model.chain.prepare(vectors[rows]).mean(axis=0) for rows in groups])), counts
    centred = model.centred(vectors)
    return np.array([centred[rows].mean(axis=0) for rows in groups]), counts


class Scorer:
    """A back end in its diagonal basis."""

    def __init__(self, model: Backend, dtype: DTypeLike = np.float64) -> None:
        """float32 is faster, and precise enough to rank models."""
        self.model = model
        self.psi, self.basis = diagonalise(*model.shrunk_covs(), dtype)
        if model.scoring == "llr":  # where speakers do not differ, nothing is added to a score
            kept = self.psi > 1e-12 * self.psi[0]
            self.psi, self.basis = self.psi[kept], self.basis[kept]

    def table(
        self, enroll: Array, test: Array, groups: Sequence[Array] | None = None, counts: Array | None = None
    ) -> ScoreTable:
        """Prepare to score input vectors. Each of `groups` lists the rows of `enroll` that make one enrolment.

        If the rows of `enroll` are means already, `counts` says how many utterances each one stands for.
        """
        enroll, test = (checked_vectors(side, len(self.model.chain.center)) for side in (enroll, test))
        if groups is None:
            counts = np.ones(len(enroll), int) if counts is None else counts
            return self._table(self._project(enroll), counts, self._project(test))
        means, counts = enrolments(self.model, enroll.astype(np.float64), groups)
        return self._table(means @ self.basis.T, counts, self._project(test))

    def table_of_centred(self, enroll: Array, counts: Array, test: Array) -> ScoreTable:
        """Like `table`, for vectors that `enrolments` and `Backend.centred` have already put through the chain."""
        basis = self.basis.T.astype(enroll.dtype)
        means = enroll @ basis
        return self._table(means, counts, means.copy() if test is enroll else test @ basis)

    def view(self, vectors: Array) -> Array:
        """The vectors as the model compares them: distance here is what lowers a score."""
        return self._project(vectors) * np.sqrt(self.psi / (1 + 2 * self.psi))

    def _project(self, vectors: Array) -> Array:
        result = np.empty((len(vectors), len(self.basis)))
        for block in spans(len(vectors), BLOCK_VECTORS):
            np.matmul(self.model.centred(vectors[block].astype(np.float64)), self.basis.T, out=result[block])
        return result

    def _table(self, means: Array, counts: Array, tests: Array) -> ScoreTable:
        """`means` and `tests` are overwritten."""
        distinct, index = np.unique(counts, return_inverse=True)
        if self.model.scoring == "cosine":
            return ScoreTable(scale_to(means, 1), scale_to(tests, 1), 0.0 * index, np.zeros((1, len(tests))), 0 * index)
        psi, n = self.psi, distinct[:, None]
        if self.model.scoring == "kaldi":
            scale_to(means, len(psi) ** 0.5, (1 / (psi + 1 / n))[index])
            scale_to(tests, len(psi) ** 0.5, 1 / (psi + 1))
        alone, joint = psi / (1 + n * psi), psi / (1 + (n + 1) * psi)
        enroll_terms = (np.log1p(n * psi) + np.log1p(psi) - np.log1p((n + 1) * psi)).sum(axis=1)[index] / 2
        for block in spans(len(means), BLOCK_VECTORS):
            enroll_terms[block] += np.vecdot(means[block] ** 2, (n**2 * (joint - alone) / 2)[index[block]])
            means[block] *= (n * joint)[index[block]]
        test_weights = (joint - psi / (1 + psi)) / 2
        test_terms = np.hstack([test_weights @ (tests[block] ** 2).T for block in spans(len(tests), BLOCK_VECTORS)])
        return ScoreTable(means, tests, enroll_terms, test_terms, index)


def cosine_table(enroll: Array, test: Array, groups: Sequence[Array] | None = None) -> ScoreTable:
    """The plain cosine. An enrolment of several utterances is the mean of their unit vectors."""
    left, right = (unit_length(side.astype(np.float64)) for side in (enroll, test))
    left = left if groups is None else unit_length(np.array([left[rows].mean(axis=0) for rows in groups]))
    return ScoreTable(left, right, np.zeros(len(left)), np.zeros((1, len(right))), np.zeros(len(left), int))


def cohort_moments(against_cohort: ScoreTable, top: int | None = None) -> Array:
    """Mean and standard deviation, (2, enrolments), of each row's cohort scores, or of its `top` highest."""

    def moments(rows: slice) -> Array:
        scores = against_cohort.matrix(rows)
        if top:
            scores = np.partition(scores, -top, axis=1)[:, -top:]
        return np.array([scores.mean(axis=1), scores.std(axis=1)])

    blocks = spans(len(against_cohort.left), max(1, BLOCK_TRIALS // len(against_cohort.right)))
    result = np.hstack(list(parallel_map(moments, blocks)))
    if not (result[1] > 1e-9 * np.abs(result[0])).all():
        raise SpkrecError("its scores do not vary, so they cannot normalise. Give a larger, more varied cohort.")
    return result


def s_norm(scores: Array, enroll: Array, test: Array, enroll_moments: Array, test_moments: Array) -> Array:
    """Symmetric normalisation, in place: the mean of each trial's z-score for its enrolment and for its test."""
    for part in spans(len(scores), BLOCK_TRIALS):
        sides = enroll_moments[:, enroll[part]], test_moments[:, test[part]]
        scores[part] = sum((scores[part] - mean) / deviation for mean, deviation in sides) / 2
    return scores
