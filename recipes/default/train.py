"""Train the ready-made system on what embed.py wrote. Usage: train.py VECTORS SYSTEM

The space learns to ignore channels, because each speaker is heard through many. The crowding is learnt on speakers and
channels that were left out. The thresholds are learnt on whole corpora that were left out.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.space import Space
from spkrec.backend.speakers import Labelled
from spkrec.data.labels import numbered
from spkrec.data.lineage import SIGNATURE
from spkrec.data.vectors import Vectors
from spkrec.decisions.crowding import Crowding, lowered, shared_crowding
from spkrec.decisions.describing import Describer, RecordingLimits
from spkrec.decisions.domain import Domain
from spkrec.decisions.fusion import Fusion
from spkrec.decisions.judge import Judge
from spkrec.decisions.recordings import Recordings
from spkrec.decisions.terms import Weights
from spkrec.decisions.thresholds import Strangers, Thresholds
from spkrec.errors import reported
from spkrec.system.system import System

SPEAKER_GROUPS, CHANNEL_GROUPS = 2, 4  # each pair of groups is left out in turn
CORPUS_TRIALS = 100_000  # are drawn from each corpus, so that all count equally
USUAL_RATE = 0.01
# It decides on single words too, so it needs as little speech as a system that was built on them.
WORD_SECONDS = 0.6


@dataclass(frozen=True)
class Rows:
    """Each array has an entry for each vector."""

    recordings: Recordings
    corpora: Array
    populations: Array
    people: Array
    voices: Array  # a person at another speed is another voice
    channels: Array

    @classmethod
    def load(cls, arrays: dict[str, Array]) -> "Rows":
        recordings = Recordings(arrays["vectors"], arrays["seconds"], arrays["sounds"])
        voices = numbered(f"{name} {speed}" for name, speed in zip(arrays["speakers"], arrays["speeds"], strict=True))
        people = numbered(arrays["speakers"])
        return cls(recordings, arrays["corpora"], arrays["populations"], people, voices, arrays["channels"])

    def cells(self, chosen: Array) -> Iterator[Array]:
        """The chosen rows of each population and channel that has two people."""
        for population, channel in sorted(set(zip(self.populations[chosen], self.channels[chosen], strict=True))):
            rows = np.flatnonzero(chosen & (self.populations == population) & (self.channels == channel))
            if len(np.unique(self.people[rows])) > 1:
                yield rows


def fit_fusion(data: Rows, chosen: Array) -> Fusion:
    recordings = data.recordings.rows(chosen)
    space = Space.fit(Labelled(unit_length(recordings.vectors), data.voices[chosen]))
    limits = RecordingLimits.of(recordings.vectors, recordings.seconds)
    return Fusion(Describer(space, limits), Weights.of_adapted_cosine())


def stranger_scores(data: Rows, fusion: Fusion, rows: Array) -> tuple[Array, Array]:
    """The scores of all pairs of these rows, and which pairs are of two people."""
    own = data.recordings.rows(rows)
    scores = fusion.table(fusion.enrol(own.vectors, own.seconds), own.vectors, own.seconds).matrix()
    return scores, data.people[rows, None] != data.people[rows]


def fit_crowding(data: Rows, chosen: Array, limits: RecordingLimits) -> Crowding:
    crowding = np.full(len(chosen), np.nan)
    for speaker_group, channel_group in np.ndindex(SPEAKER_GROUPS, CHANNEL_GROUPS):
        has_speaker = data.people % SPEAKER_GROUPS == speaker_group
        has_channel = data.channels % CHANNEL_GROUPS == channel_group
        is_clean = data.channels == 0
        fusion = fit_fusion(data, chosen & ~has_speaker & (is_clean | ~has_channel))
        for rows in data.cells(chosen & has_speaker & has_channel):
            scores, are_strangers = stranger_scores(data, fusion, rows)
            crowding[rows] = np.average(scores, axis=1, weights=are_strangers)
    is_known = ~np.isnan(crowding)
    return Crowding.fit(data.recordings.rows(is_known), limits, crowding[is_known])


def left_out_scores(data: Rows, corpus: str) -> tuple[Array, int]:
    """Strangers' scores in one corpus as it was recorded, by a system that has never met it. And how many pairs of
    people those are."""
    others = data.corpora != corpus
    fusion = fit_fusion(data, others)
    limits = fusion.describer.limits
    crowding = fit_crowding(data, others, limits)
    found, num_pairs = [], 0
    for rows in data.cells(~others & (data.channels == 0)):
        scores, are_strangers = stranger_scores(data, fusion, rows)
        each = crowding.of(data.recordings.rows(rows), limits)
        found.append(lowered(scores, shared_crowding(each[:, None], each))[are_strangers])
        num_people = len(np.unique(data.people[rows]))
        num_pairs += num_people * (num_people - 1) // 2
    return np.random.default_rng(0).choice(np.concatenate(found), CORPUS_TRIALS), num_pairs


def main(source: Path, output: Path) -> None:
    arrays = dict(np.load(source))
    data = Rows.load(arrays)
    everything = np.ones(len(data.people), bool)
    fusion = fit_fusion(data, everything)
    crowding = fit_crowding(data, everything, fusion.describer.limits)

    left_out = {corpus: left_out_scores(data, corpus) for corpus in np.unique(data.corpora).tolist()}
    scores = np.concatenate([scores for scores, _ in left_out.values()])
    fewest_pairs = min(num_pairs for _, num_pairs in left_out.values())
    thresholds = Thresholds.fit([Strangers(1, scores, np.full(len(scores), np.nan))], fewest_pairs)
    threshold = thresholds.at(USUAL_RATE, 1, np.nan)
    for corpus, (scores, _) in left_out.items():
        print(f"With {corpus} left out, {np.mean(scores >= threshold):.1%} of its strangers pass {threshold:.3f}.")

    scale = Vectors(list(map(str, range(len(everything)))), data.recordings.vectors).scale
    domain = Domain(calibrated=False, median_seconds=WORD_SECONDS, vector_scale=scale)
    judge = Judge(fusion, thresholds, domain, familiarity=None, crowding=crowding)
    System(judge, {SIGNATURE: str(arrays["signature"])}).save(output, force=True)
    output.chmod(0o644)  # its speakers are those of public corpora


if __name__ == "__main__":
    with reported():
        main(*map(Path, sys.argv[1:]))
