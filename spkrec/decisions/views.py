"""How alike two recordings are, and the terms that say how alike two strangers would be on such audio.

There are two views. A ready-made space has learnt to ignore channels, so it serves every system on its network, as a
second opinion. A system on any other network has only its own score.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.space import Space
from spkrec.decisions.describing import Limits
from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.familiarity import Familiarity
from spkrec.decisions.fusion import Fusion
from spkrec.frontend.streams import SOUND_BANDS

SECONDS = (0.5, 10)  # of speech. Less gets no decision, and more changes a vector little.
USUAL_GAP = 8  # a mean square of log levels. The spectra of two people on one channel seldom differ by more.


class Factors(NamedTuple):
    """N vectors in some space. The likeness of two is the dot product of the one's `left` and the other's `right`."""

    left: Array  # (N, K)
    right: Array  # (N, K)


class Described(NamedTuple):
    """N recordings in one view. Whatever is not known is NaN."""

    points: Factors
    measures: Array  # (N, M)
    hints: Array  # (N, H) have no weight of their own. They serve to estimate the measures that are not known.
    spectra: Array  # (N, SOUND_BANDS)

    def likeness(self, first: Array, second: Array) -> Array:
        """Of each pair of rows."""
        return np.vecdot(self.points.left[first], self.points.right[second])

    def terms(self, first: Array, second: Array) -> Array:
        """(pairs, 1 + M + H): the gap between the two channels, and the mean of the two sides' measures and hints."""
        # Strangers are less alike across two channels, and so is the right person.
        gaps = np.mean((self.spectra[first] - self.spectra[second]) ** 2, axis=1)
        each = np.hstack([self.measures, self.hints])
        # If only one side knows a measure, it stands for both.
        means = (np.fmin(each[first], each[second]) + np.fmax(each[first], each[second])) / 2
        return np.column_stack([np.log(np.maximum(gaps / USUAL_GAP, 1)), means])


class View(Protocol):
    def describe(self, embeddings: Embeddings) -> Described: ...


@dataclass(frozen=True)
class ReadyMadeView:
    space: Space
    log_length: Limits  # of its network's vectors

    def describe(self, embeddings: Embeddings) -> Described:
        # The shape is (3, N, D): the recordings, their slow disguises, and their fast ones.
        unit_vectors = unit_length(np.array([embeddings.vectors, *embeddings.disguises.swapaxes(0, 1)], np.float64))
        placed = np.array([points for points, _ in map(self.space.place, unit_vectors)])
        plain, points = unit_vectors[0], placed[0]
        # A harsh channel makes the vector long. But another program may have scaled it, and then that says nothing.
        log_lengths = np.log(np.linalg.norm(embeddings.vectors, axis=1))
        is_usual = (self.log_length.low <= log_lengths) & (log_lengths <= self.log_length.high)
        measures = [
            _shortness(embeddings),
            np.where(is_usual, log_lengths, np.nan),
            _kept_in_disguise(*(Factors(own, own) for own in placed)),
            _kept_in_disguise(*(Factors(own, own) for own in unit_vectors)),
        ]
        # The more of a vector lies in the directions of channels, the less of it the space keeps.
        kept_by_space = np.linalg.norm((plain - self.space.mean) @ self.space.projection, axis=1)
        hints = np.column_stack([np.log(kept_by_space), embeddings.sounds])
        return Described(Factors(points, points), np.column_stack(measures), hints, _spectra(embeddings))


@dataclass(frozen=True)
class OwnView:
    """It uses only measures that mean much the same for any network."""

    fusion: Fusion
    familiarity: Familiarity

    def describe(self, embeddings: Embeddings) -> Described:
        points = Factors(*self.fusion.directions(embeddings.vectors))
        kept = np.full((len(embeddings), 3), np.nan)
        if (known := embeddings.has_disguises).any():
            slow, fast = (Factors(*self.fusion.directions(own)) for own in embeddings.disguises[known].swapaxes(0, 1))
            kept[known] = _kept_in_disguise(Factors(points.left[known], points.right[known]), slow, fast)
        measures = np.column_stack([_shortness(embeddings), self.familiarity.strangeness(embeddings), kept])
        return Described(points, measures, np.empty((len(embeddings), 0)), _spectra(embeddings))


def _kept_in_disguise(plain: Factors, slow: Factors, fast: Factors) -> Array:
    """(N, 3): the likeness of each recording to its slow and its fast disguise, and of those two to each other."""
    pairs = (plain, slow), (plain, fast), (slow, fast)
    return np.column_stack([np.vecdot(one.left, other.right) for one, other in pairs])


def _shortness(embeddings: Embeddings) -> Array:
    """The noise in a vector of short speech hides what strangers share."""
    return 1 / np.sqrt(embeddings.seconds.clip(*SECONDS))


def _spectra(embeddings: Embeddings) -> Array:
    return embeddings.sounds[:, :SOUND_BANDS]
