"""A finished system, and its decisions."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from spkrec.arrays import Array
from spkrec.backend.scoring import ScoreTable
from spkrec.data.directory import chosen_channel
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import SIGNATURE, Lineage, common_lineage, differing_stage, exact_marks, of_vectors
from spkrec.data.vectors import Vectors
from spkrec.decisions.judge import Judge
from spkrec.diarization.pipeline import Diarizer
from spkrec.diarization.turns import Turn, Voice, turns_of
from spkrec.errors import SpkrecError, errors_about
from spkrec.extraction.conversations import VoiceFinder
from spkrec.extraction.hearing import Hearing, too_little_speech
from spkrec.extraction.interface import Extractor
from spkrec.extraction.loading import load_detector, load_extractor, load_segmenter, restore_extractor
from spkrec.extraction.neural import NeuralExtractor
from spkrec.extraction.queries import Audio, Query, VoiceChoice, holds_vectors, vector_queries
from spkrec.extraction.sources import Sound, Source, opened
from spkrec.io.pretrained import find_model
from spkrec.resources import one_blas_thread
from spkrec.speakers.bounds import Bounds
from spkrec.speakers.voice_model import VoiceModel
from spkrec.store.archive import Stamp
from spkrec.store.contents import checking, loading, save_checked
from spkrec.system import ready_made, storage
from spkrec.system.deciding import decide
from spkrec.system.decision import FALSE_ALARM_RATE, SEVERAL_VOICES, Decision, require_rate

log = logging.getLogger(__name__)

USUAL_UNFAMILIAR_SHARE = 0.15  # in a set of the system's own kind, fewer vectors than this seem unfamiliar


class System:
    """Everything from audio to a decision, as `build_system` returns it. Several threads may use it at once.

    Audio is a path, `(samples, rate)`, the bytes of a file, or an open file. A vector, `Vectors` with one, a `Query`
    and a `Voice` also serve. `findings` says what the system was built on, and which error rates to expect.
    """

    def __init__(
        self,
        judge: Judge,
        voice_model: VoiceModel,
        lineage: Lineage,
        get_extractor: Callable[[], Extractor | None] = lambda: None,
        findings: dict[str, Any] | None = None,
        path: Path | str = "the system",
    ) -> None:
        """`lineage` is that of its vectors. `get_extractor` is called when audio first needs it."""
        self.judge = judge
        self.voice_model = voice_model
        self.fusion = judge.fusion
        self.domain = judge.domain
        self.findings = findings or {}
        self.path = path
        # The mark covers only what scores depend on, so it is the same before and after saving.
        mark = fingerprint(self.fusion.weights.as_array(), vars(self.fusion.describer.space), exact_marks(lineage))
        self.lineage = lineage | {"system": mark}
        self._get_extractor: Callable[[], Extractor | None] | None = get_extractor
        self._extractor: Extractor | None = None
        self._loading = threading.Lock()

    @classmethod
    def default(cls) -> "System":
        """The ready-made system, for any audio. It downloads the network campplus when audio first needs it."""
        with loading(ready_made.FILE, "system") as (archive, contents):
            judge, voice_model = storage.restore(contents)
        lineage = archive.stamp.lineage

        def get_extractor() -> Extractor:
            extractor = load_extractor(ready_made.NETWORK)
            if differing_stage(lineage, extractor.lineage):
                raise SpkrecError(
                    f"the model {find_model(ready_made.NETWORK)} is not the network that the ready-made system knows. "
                    "Remove or rename it, so that the published one is used."
                )
            return extractor

        return cls(judge, voice_model, lineage, get_extractor, path="the ready-made system")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "System":
        """Read a file that `save` or build-system wrote. It needs no other file, and no network.

        The word "default" stands for the ready-made system.
        """
        system = cls.load_lazily(Path(path))
        _ = system.extractor  # now, so that a service learns of any fault at its start
        return system

    @classmethod
    def load_lazily(cls, path: Path) -> "System":
        """As `load`, but the extractor is started only if audio comes. Scoring vectors does without it."""
        if ready_made.is_named(path):
            return cls.default()
        with loading(path, "system") as (archive, contents):
            lineage = of_vectors(archive.stamp.lineage)
            judge, voice_model = storage.restore(contents, lambda space: ready_made.share_for(space, lineage))

        def get_extractor() -> Extractor | None:
            with checking(path), errors_about(path):
                return restore_extractor(contents, lineage)

        system = cls(judge, voice_model, lineage, get_extractor, storage.findings(contents), path)
        if SIGNATURE not in lineage and "network" in contents.arrays and system.extractor:
            system.lineage |= system.extractor.lineage  # format 2 holds no signature, but its network gives one
        return system

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write a file that only its owner can read. A file that is not a system is replaced only with `force`."""
        contents = storage.stored(self.judge, self.voice_model)
        if self.extractor:
            contents = contents.joined(self.extractor.stored())
        stamp = Stamp("system", {**self.findings, **contents.settings}, of_vectors(self.lineage))
        save_checked(Path(path), stamp, contents.arrays, storage.restore, force)

    def compare(
        self,
        first: Audio,
        second: Audio,
        false_alarm_rate: float = FALSE_ALARM_RATE,
        channel: int | None = None,
        voice: VoiceChoice = None,
    ) -> Decision:
        """Is it the same speaker in both? Two different people are accepted at about `false_alarm_rate`.

        Where several people speak in a recording, `voice` chooses one, from 1. It is one number for both recordings, or
        a pair with a number for each.
        """
        require_rate(false_alarm_rate)
        first_voice, second_voice = voice if isinstance(voice, tuple | list) else (voice, voice)
        one = self.query(first, channel).chosen_voice(first_voice)
        other = self.query(second, channel).chosen_voice(second_voice)
        calibrated = self.domain.calibrated
        for query in (one, other):
            if query.voices:
                return Decision(other.name, calibrated=calibrated, reason=query.several_voices(), status=SEVERAL_VOICES)
        if one.embedding is None:
            return Decision.without_speech(other.name, f"{one.name}: {one.reason}", calibrated)
        if other.embedding is None:
            return Decision.without_speech(other.name, other.reason, calibrated)
        return decide(self.judge, other.name, one.embedding.as_set, other.embedding.as_set, false_alarm_rate)

    def diarize(
        self, audio: Sound, num_speakers: int | None = None, max_speakers: int | None = None, channel: int | None = None
    ) -> list[Turn]:
        """Who speaks when. It finds the number of speakers itself, unless you give it or a limit.

        Channels that hold different people are heard separately, and `channel` chooses one. The model `segmentation`
        is downloaded when it is first needed.
        """
        return turns_of(self._voices(audio, Bounds.of(num_speakers, max_speakers), channel, with_vectors=False))

    def voices(
        self, audio: Sound, num_speakers: int | None = None, max_speakers: int | None = None, channel: int | None = None
    ) -> list[Voice]:
        """As `diarize`, but by speaker, and with a vector for each. They are in the order in which they first speak."""
        return self._voices(audio, Bounds.of(num_speakers, max_speakers), channel, with_vectors=True)

    def query(self, audio: Audio, channel: int | None = None) -> Query:
        """Hear a recording once, to use it in many decisions. Any system on the same network takes the result."""
        found = self.queries(audio, channel)
        if len(found) != 1:
            origin: object = getattr(audio, "path", audio)
            raise SpkrecError(f"{origin} holds {len(found)} vectors. Give one at a time.")
        return found.pop()

    def _voices(self, audio: Sound, bounds: Bounds, channel: int | None, with_vectors: bool) -> list[Voice]:
        finder = self.voice_finder
        with opened(audio, chosen_channel(channel)) as source:
            return finder.voices(source, bounds, with_vectors)

    @cached_property
    def voice_finder(self) -> VoiceFinder:
        extractor = self.require_network()
        diarizer = Diarizer(extractor.network, self.voice_model, load_segmenter())
        return VoiceFinder(extractor, extractor.detector or load_detector(), diarizer)

    @property
    def dim(self) -> int:
        return len(self.fusion.describer.space.mean)

    @property
    def scale(self) -> list[float] | None:
        return self.domain.vector_scale

    @property
    def extractor(self) -> Extractor | None:
        with self._loading:
            if self._get_extractor:
                self._extractor = self._get_extractor()
                self._get_extractor = None  # which frees the file's bytes
            return self._extractor

    def table(
        self, enroll: Vectors, test: Vectors, groups: Sequence[Array] | None = None, counts: Array | None = None
    ) -> ScoreTable:
        """The scores of two sets of vectors, as a model gives them to the command score."""
        if counts is not None:
            raise SpkrecError(f"{self.path} needs each utterance's vector, and not their mean. Use `enroll_map`.")
        if not self.domain.calibrated:
            log.warning("%s is not calibrated: its scores rank trials, but are not log-likelihood ratios", self.path)
        without_durations = next((vectors for vectors in (enroll, test) if vectors.durations is None), None)
        if without_durations and self.domain.median_seconds:
            log.warning("%s has no durations, so its speech is taken to be as long as usual", without_durations.path)
        enrolments = self.fusion.enrol(enroll.values, enroll.seconds, groups)
        return self.fusion.table(enrolments, test.values, test.seconds)

    def queries(self, audio: Audio, channel: int | None = None) -> list[Query]:
        """One for a recording, or one for each vector of a set. Only here does it matter what form the input has."""
        channel = chosen_channel(channel)
        if isinstance(audio, Query):
            common_lineage(self, audio)
            return [self._of_our_size(audio)]
        if isinstance(audio, Voice):
            query = Query(audio.label, {}, audio.embedding, None if audio.embedding else "it never speaks alone")
            return [self._if_long_enough(self._of_our_size(query))]
        if holds_vectors(audio):
            return [self._if_long_enough(query) for query in vector_queries(audio, self)]
        self.require_extractor()
        with opened(audio, channel) as source:
            return [self.hear(source)]

    def hear(self, source: Source) -> Query:
        with one_blas_thread:  # idle BLAS threads spin, and would take the cores from the network's
            return Hearing(self.require_extractor(), self.voice_model, self.domain.min_seconds).query(source)

    def require_extractor(self) -> Extractor:
        if self.extractor is None:
            raise SpkrecError(
                f"{self.path} was built on vectors, so it takes vectors and not audio. "
                "Give a file of vectors, or build it again with --extractor."
            )
        return self.extractor

    def require_network(self) -> NeuralExtractor:
        extractor = self.require_extractor()
        if not isinstance(extractor, NeuralExtractor):
            raise SpkrecError(
                f"{self.path} uses i-vectors, which say too little about a second or two of speech. "
                "Give a system that was built on a pretrained network, or none."
            )
        return extractor

    def report_unfamiliar(self, *sets: Vectors) -> None:
        """Say how many of these vectors are unlike those that the system was built on."""
        familiarity = self.judge.familiarity
        if familiarity is None:
            return
        for vectors in sets:
            count = familiarity.count_unfamiliar(vectors.embeddings)
            said = f"{count:,} of the {len(vectors):,} vectors in {vectors.path} are unfamiliar to {self.path}."
            if count > USUAL_UNFAMILIAR_SHARE * len(vectors):
                log.warning(
                    "%s Their scores are not calibrated: strangers score too high. Build a system on them.", said
                )
            else:
                log.info("%s A few are usual in any set.", said)

    def _of_our_size(self, query: Query) -> Query:
        if query.vector is not None and len(query.vector) != self.dim:
            raise SpkrecError(f"{query.name} was heard by another network than that of {self.path}. Give its audio.")
        return query

    def _if_long_enough(self, query: Query) -> Query:
        if query.embedding and query.embedding.seconds < self.domain.min_seconds:
            reason = too_little_speech(query.embedding.seconds, self.domain.min_seconds)
            return Query(query.name, query.lineage, reason=reason)
        return query
