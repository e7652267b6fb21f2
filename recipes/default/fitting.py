"""Fitting a model of strangers to pairs that its view has never met."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rows import Pairs, Rows

from spkrec.arrays import Array
from spkrec.decisions.regression import Regression
from spkrec.decisions.strangers import DENIED_SHARE, RATES, Knowledge, Signs, StrangerModel
from spkrec.decisions.thresholds import passed_at
from spkrec.decisions.views import View

CHANNEL_GROUPS = 4  # each is left out in turn, to see how far strangers stray from what the weights predict
LOWEST_MEASURED_RATE = 1e-3
DRAWS = 1_000_000  # of pairs by their weights, to read the tail from
MOST_PAIRS = 200  # of a cell's strangers serve the regression. More say little that is new.


class CellPairs(NamedTuple):
    """One cell's pairs, in one view."""

    likeness: Array  # (pairs,)
    terms: Array  # (pairs, T)
    num_hints: int  # of the terms
    pairs: Pairs
    people: Array  # of the pairs' rows
    group: int  # of its channel

    @classmethod
    def of(cls, data: Rows, view: View, pairs: Pairs) -> "CellPairs":
        described = view.describe(data.embeddings.rows(pairs.rows))
        likeness, terms = described.likeness(pairs.first, pairs.second), described.terms(pairs.first, pairs.second)
        # A vector of freak length counts as having the cell's usual one.
        terms = np.where(np.isnan(terms), np.nanmean(terms, axis=0), terms)
        row = pairs.rows[0]
        group = (data.channels[row] or data.cells[row]) % CHANNEL_GROUPS
        return cls(likeness, terms, described.hints.shape[1], pairs, data.people[pairs.rows], group)

    def of_class(self, is_target: bool) -> Array:
        return np.flatnonzero(self.pairs.is_target == is_target)


def fit_model(cells: Sequence[CellPairs]) -> StrangerModel:
    """The weights of the doubt are still zero."""
    strangers, stranger_deviates = _fit_class(cells, is_target=False)
    right_people, right_deviates = _fit_class(cells, is_target=True)
    tail = passed_at(RATES, _drawn(cells, stranger_deviates), LOWEST_MEASURED_RATE)
    low_tail = -np.quantile(_drawn(cells, right_deviates), DENIED_SHARE)

    within = [(cell, own) for cell, own in zip(cells, stranger_deviates, strict=True) if cell.pairs.weight == 1]
    rates = [np.mean(own > np.interp(-0.01, -RATES, tail)) for _, own in within]
    print(
        f"At 1%, {np.mean(rates):.1%} of strangers pass, and in the worst cell of fifty {np.quantile(rates, 0.98):.1%}."
    )
    same_voices, same_test = np.nanmean([_covariances(cell, own) for cell, own in within], axis=0)
    no_weights, no_cautions = np.zeros((len(Knowledge), 1 + len(Signs._fields))), np.zeros(len(Knowledge))
    gallery_prior = (1 - same_test) / same_test
    return StrangerModel(strangers, tail, right_people, low_tail, same_voices, gallery_prior, no_weights, no_cautions)


def _fit_class(cells: Sequence[CellPairs], is_target: bool) -> tuple[Regression, list[Array]]:
    """The regression on all cells, and each cell's standard scores by weights that never saw its channel."""

    def fit(chosen: Sequence[CellPairs]) -> Regression:
        places = [(cell, own[:: 1 + len(own) // MOST_PAIRS]) for cell in chosen if len(own := cell.of_class(is_target))]
        terms = np.concatenate([cell.terms[own] for cell, own in places])
        likeness = np.concatenate([cell.likeness[own] for cell, own in places])
        weights = np.concatenate([np.full(len(own), cell.pairs.weight / len(own)) for cell, own in places])
        return Regression.fit(terms, likeness, weights, cells[0].num_hints)

    without = {group: fit([cell for cell in cells if cell.group != group]) for group in {cell.group for cell in cells}}
    deviates = []
    for cell in cells:
        own = cell.of_class(is_target)
        means, spreads = without[cell.group].predict(cell.terms[own])
        deviates.append((cell.likeness[own] - means) / spreads)
    return fit(cells), deviates


def _drawn(cells: Sequence[CellPairs], deviates: Sequence[Array]) -> Array:
    """A sample in which each cell counts by its weight, however many pairs it has."""
    each = zip(cells, deviates, strict=True)
    weights = np.concatenate([np.full(len(own), cell.pairs.weight / max(len(own), 1)) for cell, own in each])
    return np.random.default_rng(0).choice(np.concatenate(deviates), DRAWS, p=weights / weights.sum())


def _covariances(cell: CellPairs, deviates: Array) -> tuple[float, float]:
    """Between a test's deviates against two recordings: of one other person, and of two other people."""
    own = cell.of_class(is_target=False)
    people = cell.people
    matrix = np.zeros((len(people), len(people)))
    matrix[cell.pairs.first[own], cell.pairs.second[own]] = deviates
    matrix += matrix.T
    are_strangers = (people[:, None] != people).astype(float)
    products, counts = matrix.T @ matrix, are_strangers.T @ are_strangers
    is_one_person = (people[:, None] == people) & ~np.eye(len(people), dtype=bool)
    same_voices = products[is_one_person].sum() / counts[is_one_person].sum() if is_one_person.any() else np.nan
    return same_voices, products[people[:, None] != people].sum() / counts[people[:, None] != people].sum()
