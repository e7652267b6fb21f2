"""One scorer with its thresholds, and what it finds in one comparison."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkrec.decisions.crowding import Crowding, raised, shared_crowding
from spkrec.decisions.domain import Domain
from spkrec.decisions.familiarity import Familiarity
from spkrec.decisions.fusion import Fusion, enrolment_weights
from spkrec.decisions.recordings import Recordings
from spkrec.decisions.thresholds import Thresholds

# Two recordings are trusted fully up to the first of these standard deviations of strangeness, and not at all from
# the second. Strangers look alike well before their audio is plainly unfamiliar, so doubt begins early.
DOUBT_RANGE = (0.25, 1.75)
# Doubt also grows with speech that is this many times as long as the longest that the system was built on. Single
# words say little about how alike sentences are. Beyond LONG_SECONDS, more speech changes little.
LONGER_RANGE, LONG_SECONDS = (1, 2), 4


@dataclass(frozen=True)
class Judge:
    """All of a system that its decisions depend on, apart from the extractor."""

    fusion: Fusion
    thresholds: Thresholds
    domain: Domain
    familiarity: Familiarity | None  # None if it has no domain of its own, and is made for any audio
    crowding: Crowding | None = None

    def compare(self, enrolled: Recordings, test: Recordings) -> "Comparison":
        """`enrolled` are one person's recordings, and `test` is one recording."""
        both = Recordings.joined(enrolled, test)
        weights = enrolment_weights(enrolled.seconds)
        score, ceiling = self.fusion.score_and_ceiling(both.vectors, both.seconds, weights)
        seconds = float(np.fmin(enrolled.seconds.sum(), test.seconds.item()))

        crowding = 0.0
        if self.crowding:
            *of_enrolled, of_test = self.crowding.of(both, self.fusion.describer.limits)
            crowding = float(shared_crowding(weights @ of_enrolled, of_test))

        strangeness, is_heard = np.inf, False
        if self.familiarity:
            each = self.familiarity.strangeness(both)
            # Each side counts half. One unusual voice is common in any domain, but two point to another domain.
            by_vector, by_sound = np.append(weights, 1) @ each / 2
            strangeness = float(np.fmax(by_vector, by_sound))
            is_heard = not np.isnan(by_sound)
        return Comparison(self, score, ceiling, len(enrolled), seconds, crowding, strangeness, is_heard)


class Comparison(NamedTuple):
    judge: Judge
    score: float
    ceiling: float  # what each side would score against itself
    utterances: int  # in the enrolment
    seconds: float  # of the side with less speech
    crowding: float
    strangeness: float  # in standard deviations
    is_heard: bool  # whether sounds could be compared too

    @property
    def doubt(self) -> float:
        """From 0 for audio like the system's own, to 1 for audio that is unlike it."""
        by_strangeness = np.interp(self.strangeness, DOUBT_RANGE, (0, 1))
        times_as_long = np.minimum(self.seconds, LONG_SECONDS) / self.judge.fusion.describer.limits.longest_seconds
        return float(np.fmax(by_strangeness, np.interp(times_as_long, LONGER_RANGE, (0, 1))))

    def threshold(self, rate: float) -> float:
        """The score that the judge's own strangers pass at this rate."""
        return raised(self.judge.thresholds.at(rate, self.utterances, self.seconds), self.crowding)
