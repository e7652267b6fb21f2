"""A finished system, and its decisions."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.scoring import ScoreTable
from spkrec.data.directory import chosen_channel
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import SIGNATURE, Lineage, exact_marks, is_same_network, signature
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError, errors_about
from spkrec.frontend.streams import Embedding, Extractor
from spkrec.neural.embeddings import NeuralExtractor
from spkrec.store.contents import Contents, checking, loading
from spkrec.system import storage
from spkrec.system.fusion import Enrolments, Fusion
from spkrec.system.queries import Audio, Query, audio_query, holds_vectors, vector_queries
from spkrec.system.thresholds import Thresholds

log = logging.getLogger(__name__)

FALSE_ALARM_RATE = 0.01
ENOUGH_SECONDS = 0.6  # of speech, for a decision. A domain of single words needs less.


@dataclass(frozen=True)
class Decision:
    """The answer to one query. In an `if`, it is true only if it accepts.

    `accept` is True if `llr` reaches `threshold`, and `name` is then the person in the gallery. `llr` is the
    log-likelihood ratio or, if `calibrated` is False, only a score. If the audio has too little speech, `llr` is None
    and `reason` says why.
    """

    audio: str
    accept: bool = False
    name: str | None = None
    llr: float | None = None
    threshold: float | None = None
    calibrated: bool = True
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.accept


class System:
    """Everything from audio to a decision, as `build_system` returns it. Several threads may use it at once.

    Audio is a path or `(samples, rate)`. A vector, or `Vectors` with one, also serves. `findings` says what the system
    was built on, and which error rates to expect.
    """

    def __init__(
        self,
        fusion: Fusion,
        thresholds: Thresholds,
        findings: dict[str, Any],
        lineage: Lineage,
        extractor: Extractor | Contents | None = None,
        path: Path | str = "the system",
    ) -> None:
        self.fusion, self.thresholds, self.findings, self.path = fusion, thresholds, findings, path
        # It covers only what scores depend on, so it is the same before and after saving.
        stages = {stage: mark for stage, mark in exact_marks(lineage).items() if stage != "system"}
        mark = fingerprint(fusion.weights, vars(fusion.describe.space), stages)
        self.lineage = lineage | {"system": mark}
        self._extractor, self._loading = extractor, threading.Lock()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "System":
        """Read a file that `save` or build-system wrote. It needs no other file, and no network."""
        system = cls.for_vectors(Path(path))
        _ = system.extractor  # now, so that a service learns of any fault at its start
        return system

    @classmethod
    def for_vectors(cls, path: Path) -> "System":
        with loading(path, "system") as (archive, contents):
            system = cls(*storage.read_scoring(contents), archive.stamp.settings, archive.stamp.lineage, contents, path)
        if SIGNATURE not in system.lineage and "network" in contents.arrays:
            _ = system.extractor  # format 2 holds no signature, and loading the network gives it
        return system

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write a file that only its owner can read. A file that is not a system is replaced only with `force`."""
        storage.save_system(
            Path(path), self.fusion, self.thresholds, self.extractor, self.findings, self.lineage, force
        )

    def compare(
        self, first: Audio, second: Audio, false_alarm_rate: float = FALSE_ALARM_RATE, channel: int | None = None
    ) -> Decision:
        """Is it the same speaker in both? Two different people are accepted at about `false_alarm_rate`."""
        require_rate(false_alarm_rate)
        one, other = (self.query(audio, channel) for audio in (first, second))
        if not one.embedding:
            return Decision(other.name, calibrated=self.calibrated, reason=f"{one.name}: {one.reason}")
        enrolment = self.fusion.enrol(one.embedding.vector[None], np.array([one.embedding.seconds]))
        return self.decide(enrolment, [None], other, false_alarm_rate)

    @property
    def calibrated(self) -> bool:
        return self.findings["calibrated"]

    @property
    def dim(self) -> int:
        return len(self.fusion.describe.space.mean)

    @property
    def scale(self) -> list[float] | None:
        return self.findings["vector_scale"]

    @property
    def extractor(self) -> Extractor | None:
        """It is loaded when it is first needed, because scoring vectors does without it."""
        with self._loading:
            if isinstance(self._extractor, Contents):
                with checking(self.path), errors_about(self.path):
                    extractor = storage.read_extractor(self._extractor)
                if isinstance(extractor, NeuralExtractor):
                    self._require_same_vectors(signature(extractor.family, extractor.probe_vector))
                self._extractor = extractor
            return self._extractor

    def _require_same_vectors(self, found: str) -> None:
        if not is_same_network(self.lineage.setdefault(SIGNATURE, found), found):
            raise SpkrecError(
                f"the network in {self.path} gives other vectors here than where the system was built. "
                "Install another version of the package onnxruntime."
            )

    def table(
        self, enroll: Vectors, test: Vectors, groups: Sequence[Array] | None = None, counts: Array | None = None
    ) -> ScoreTable:
        if counts is not None:
            raise SpkrecError(f"{self.path} needs each utterance's vector, and not their mean. Use `enroll_map`.")
        if not self.calibrated:
            log.warning("%s is not calibrated: its scores rank trials, but are not log-likelihood ratios", self.path)
        for vectors in (enroll, test):
            if vectors.durations is None and self.findings["median_seconds"]:
                log.warning("%s has no durations, so its speech is taken to be as long as usual", vectors.path)
                break
        return self.fusion.table(
            self.fusion.enrol(enroll.values, enroll.durations, groups), test.values, test.durations
        )

    def queries(self, audio: Audio, channel: int | None = None) -> list[Query]:
        """One for a recording, or one for each vector of a set."""
        channel = chosen_channel(channel)
        if holds_vectors(audio):
            found = vector_queries(audio, self)
        elif extractor := self.extractor:
            found = [audio_query(audio, extractor, channel, self.findings.get("lowest_sample_rate"))]
        else:
            raise SpkrecError(
                f"{self.path} was built on vectors, so it takes vectors and not audio. "
                "Give a file of vectors, or build it again with --extractor."
            )
        least = self.findings["min_seconds"] or ENOUGH_SECONDS  # format 2 stored 0 if no duration was known
        return [
            Query(name, None, f"too little speech ({embedding.seconds:.2f} s, and {least:.2f} s are needed)")
            if embedding and embedding.seconds < least
            else Query(name, embedding, reason)
            for name, embedding, reason in found
        ]

    def query(self, audio: Audio | Query, channel: int | None = None) -> Query:
        found = [audio] if isinstance(audio, Query) else self.queries(audio, channel)
        if len(found) != 1:
            raise SpkrecError(f"{getattr(audio, 'path', audio)} holds {len(found)} vectors. Give one at a time.")
        return found[0]

    def scores(self, enrolments: Enrolments, embedding: Embedding) -> Array:
        return self.fusion.table(enrolments, embedding.vector[None], np.array([embedding.seconds])).matrix()[:, 0]

    def decide(self, enrolments: Enrolments, names: Sequence[str | None], query: Query, rate: float) -> Decision:
        """`rate` is for the whole query, so each of its comparisons gets an equal part of it."""
        if not query.embedding:
            return Decision(query.name, calibrated=self.calibrated, reason=query.reason)
        scores = self.scores(enrolments, query.embedding)
        best = [int(scores.argmax())]
        seconds = np.fmin(enrolments.seconds[best], query.embedding.seconds)
        llr, threshold = (
            float(scores[best[0]]),
            float(self.thresholds.at(rate / len(names), enrolments.counts[best], seconds)[0]),
        )
        accept = llr >= threshold
        return Decision(query.name, accept, names[best[0]] if accept else None, llr, threshold, self.calibrated)


def require_rate(false_alarm_rate: float) -> None:
    if isinstance(false_alarm_rate, str) or not 0 < false_alarm_rate < 1:
        raise SpkrecError(f"`false_alarm_rate` is {false_alarm_rate!r}. Give a fraction between 0 and 1, such as 0.01.")
