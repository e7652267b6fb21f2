"""The data on which a system is trained, and the speakers that are held out of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import Fold, Splitting, hold_out, repeated_speakers
from spkrec.decisions.describing import RecordingLimits
from spkrec.decisions.embeddings import Embeddings

# Clusters are easier to tell apart than people are. So with this many labelled speakers, only those are held out.
ENOUGH_LABELLED_SPEAKERS = 30
FEW_SPEAKERS = 60  # among fewer, most pairs of speakers meet in small folds too


class Excerpts(NamedTuple):
    """Vectors of short parts of the training utterances. They teach what shortness does to a score."""

    rows: Array  # (X,) the utterance that each is a part of
    embeddings: Embeddings


@dataclass(frozen=True)
class TrainingSet:
    data: Labelled  # N vectors, as the extractor gave them
    embeddings: Embeddings  # the same vectors, with their seconds and sounds
    is_guess: Array  # (N,) the label comes from clustering
    is_excerpt: Array  # (N,)

    @classmethod
    def of(cls, data: Labelled, embeddings: Embeddings, is_guess: Array, excerpts: Excerpts | None) -> "TrainingSet":
        """An excerpt has the speaker and the session of its utterance, so the two never meet in a trial."""
        count = len(embeddings)
        if excerpts is None:
            return cls(data, embeddings, is_guess, np.zeros(count, bool))
        rows = np.append(np.arange(count), excerpts.rows)
        both = Embeddings.joined(embeddings, excerpts.embeddings)
        labelled = Labelled(both.vectors, data.speakers[rows], data.session_numbers[rows])
        return cls(labelled, both, is_guess[rows], is_excerpt=np.arange(len(rows)) >= count)

    @property
    def seconds(self) -> Array:
        return self.embeddings.seconds

    @cached_property
    def unit(self) -> Labelled:
        """The same data with vectors of length 1."""
        return replace(self.data, vectors=unit_length(self.data.vectors).astype(np.float32))

    @cached_property
    def limits(self) -> RecordingLimits:
        return RecordingLimits.of(self.data.vectors, self.seconds)

    @cached_property
    def _testable(self) -> Labelled:
        """The data with only those labels that can be trusted in a test."""
        labelled = replace(self.unit, speakers=np.where(self.is_guess, UNLABELLED, self.unit.speakers))
        has_enough = len(repeated_speakers(labelled)) >= ENOUGH_LABELLED_SPEAKERS
        return labelled if has_enough else self.unit

    def folds(self, random: np.random.Generator) -> list[Fold]:
        """Small groups of speakers with two sessions, to learn the weights from."""
        candidates = repeated_speakers(self._testable)
        return hold_out(self.unit, candidates, Splitting.thorough(len(candidates)), random)

    def stranger_folds(self, random: np.random.Generator) -> list[Fold]:
        """Groups of any speakers, to learn how strangers score and what is familiar."""
        candidates = self._testable.speaker_numbers
        # A space that has seen only half of a few speakers is much worse than the final one, and would make it timid.
        is_few = len(candidates) < FEW_SPEAKERS
        splitting = Splitting.thorough(len(candidates)) if is_few else Splitting.halves()
        return hold_out(self.unit, candidates, splitting, random)
