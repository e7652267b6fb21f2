"""Labelled vectors, and the statistics to which every trainer reduces them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.errors import SpkrecError
from spkrec.resources import parallel_map

BLOCK_VECTORS = 4096
UNLABELLED = -1


@dataclass(frozen=True)
class Labelled:
    """Vectors (N, D) and a speaker number for each. Subsets hide labels, so the vectors are never copied."""

    vectors: Array
    speakers: Array  # (N,) integers; UNLABELLED where unknown
    sessions: Array | None = None  # (N,) integers; None if every utterance is a session of its own

    def __post_init__(self) -> None:
        for name in ("vectors", "speakers"):
            object.__setattr__(self, name, np.asarray(getattr(self, name)))
        fits = self.speakers.shape == self.vectors.shape[:1] and self.speakers.dtype.kind in "iu"
        if not fits or self.speakers.min(initial=0) < UNLABELLED:
            raise SpkrecError(
                f"vectors of shape {self.vectors.shape} need one speaker number each, from 0, or -1 for no label. "
                f"The labels are {self.speakers.dtype} of shape {self.speakers.shape}."
            )

    @property
    def session_numbers(self) -> Array:
        return np.arange(len(self.speakers)) if self.sessions is None else self.sessions

    def sessions_per_speaker(self) -> Array:
        """How many sessions each speaker number has."""
        known = self.speakers != UNLABELLED
        return np.bincount(np.unique([self.speakers[known], self.session_numbers[known]], axis=1)[0])

    @property
    def speaker_numbers(self) -> Array:
        return np.unique(self.speakers[self.speakers != UNLABELLED])

    def only(self, speakers: Array) -> "Labelled":
        return replace(self, speakers=np.where(np.isin(self.speakers, speakers), self.speakers, UNLABELLED))

    def with_strangers(self, is_alone: Array) -> "Labelled":
        """Each of these vectors becomes a speaker of its own."""
        new_numbers = self.speakers.max() + is_alone.cumsum()
        return replace(self, speakers=np.where(is_alone, new_numbers, self.speakers))


@dataclass(frozen=True)
class SpeakerStats:
    counts: Array  # n_i, (M,)
    speaker_sums: Array  # f_i, (M, D)
    scatter: Array  # S, the sum of x x' over all utterances, (D, D)

    @property
    def num_speakers(self) -> int:
        return len(self.counts)

    @property
    def num_utterances(self) -> int:
        return int(self.counts.sum())

    @property
    def within_dof(self) -> int:
        """N - M, the most dimensions in which the speakers can be seen to vary."""
        return self.num_utterances - self.num_speakers

    @cached_property
    def between_scatter(self) -> Array:
        scaled = self.speaker_sums / np.sqrt(self.counts)[:, None]
        return scaled.T @ scaled

    def within_scatter(self) -> Array:
        return self.scatter - self.between_scatter

    def mean_scatter(self) -> Array:
        """The mean over speakers of xbar_i xbar_i'."""
        means = self.speaker_sums / self.counts[:, None]
        return means.T @ means / len(means)

    def without(self, part: "SpeakerStats", is_in_part: Array) -> "SpeakerStats":
        """`is_in_part` (M,) marks the speakers whose statistics `part` holds."""
        return SpeakerStats(self.counts[~is_in_part], self.speaker_sums[~is_in_part], self.scatter - part.scatter)

    def projected(self, matrix: Array) -> "SpeakerStats":
        return SpeakerStats(self.counts, self.speaker_sums @ matrix.T, matrix @ self.scatter @ matrix.T)


def speaker_stats(data: Labelled, transform: Callable[[Array], Array]) -> SpeakerStats:
    """The statistics of the labelled vectors after `transform`, in one pass and in bounded memory."""
    rows = np.flatnonzero(data.speakers != UNLABELLED)
    rows = rows[np.argsort(data.speakers[rows], kind="stable")]
    _, speakers, counts = np.unique(data.speakers[rows], return_inverse=True, return_counts=True)

    def reduce(block: slice) -> tuple[Array, Array, Array]:
        vectors = transform(data.vectors[rows[block]])
        present, starts = np.unique(speakers[block], return_index=True)
        sums = np.array([utterances.sum(axis=0, dtype=np.float64) for utterances in np.split(vectors, starts[1:])])
        return present, sums, vectors.T @ vectors

    dim = transform(data.vectors[:1]).shape[1]
    speaker_sums, scatter = np.zeros((len(counts), dim)), np.zeros((dim, dim))
    for present, sums, products in parallel_map(reduce, spans(len(rows), BLOCK_VECTORS)):
        speaker_sums[present] += sums
        scatter += products
    return SpeakerStats(counts, speaker_sums, scatter)


def mean_and_cov(
    vectors: Array, rows: Array | None = None, transform: Callable[[Array], Array] = np.asarray
) -> tuple[Array, Array]:
    """The mean and the maximum-likelihood covariance of `vectors`, or of some rows of them, after `transform`."""
    chosen = np.arange(len(vectors)) if rows is None else rows
    # Products are taken about a rough mean, so an offset costs no digits and a constant gives exactly zero.
    origin = np.median(transform(vectors[chosen[:: max(1, len(chosen) // 100)]]), axis=0)

    def reduce(block: slice) -> tuple[Array, Array]:
        shifted = transform(vectors[chosen[block]]) - origin
        return shifted.sum(axis=0, dtype=np.float64), shifted.T @ shifted

    offset, second = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    for sums, products in parallel_map(reduce, spans(len(chosen), BLOCK_VECTORS)):
        offset += sums / len(chosen)
        second += products
    return origin + offset, second / len(chosen) - np.outer(offset, offset)
