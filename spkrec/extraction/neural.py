"""Speaker embeddings from a pretrained network."""

import math
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import SIGNATURE, Lineage, differing_stage, signature
from spkrec.decisions.embeddings import Embedding
from spkrec.errors import SpkrecError
from spkrec.extraction.interface import Extractor, Heard, restore_detector, stored_detector
from spkrec.frontend.disguises import disguised
from spkrec.frontend.sound import SoundMeter, SoundOfPieces
from spkrec.frontend.streams import SampleRate, Stream, pieces
from spkrec.neural.fast_form import fast_network
from spkrec.neural.network import Network
from spkrec.neural.speaker_network import SpeakerNetwork
from spkrec.neural.speech import Speech, SpeechDetector, all_as_speech
from spkrec.store.contents import Contents

MIN_SPEECH_SECONDS = 0.1  # the networks need several frames
PIECE_SECONDS = 30  # longer speech is embedded in pieces, to bound the memory, and their vectors are averaged
# The fast form hears a shorter piece several times over. Much of a short piece lies near its ends, where the network's
# wide convolutions see only padding.
REPEATED_SECONDS = 1.5


class NeuralExtractor(Extractor):
    def __init__(self, network: SpeakerNetwork, detector: SpeechDetector | None = None) -> None:
        self.network = network
        self.detector = detector
        self.rate = SampleRate(network.rate, allow_upsample=True)
        self._meter = SoundMeter(network.rate)
        probe_vector = network.probe_vector()
        self.dim = len(probe_vector)
        self.lineage = {
            "extractor": fingerprint(network.model.sha256, network.family),
            SIGNATURE: signature(network.family, probe_vector),
        }

    @property
    def options(self) -> dict[str, object]:
        return {"vad": self.detector is not None, "fast_form": self.network.model.is_fast_form}

    def stored(self) -> Contents:
        arrays = {"network": self.network.model.as_array()} | stored_detector(self.detector)
        return Contents({"family": self.network.family, "fast_form": self.network.model.is_fast_form}, arrays)

    @classmethod
    def restore(cls, contents: Contents, lineage: Lineage) -> Self:
        content = contents.array("network", "network_bytes").tobytes()
        # A system keeps the form that it was built with, and so its scores.
        model = fast_network(content) if contents.settings.get("fast_form") else Network(content)
        extractor = cls(SpeakerNetwork(model, contents.setting("family", str)), restore_detector(contents))
        if differing_stage(lineage, extractor.lineage):
            raise SpkrecError(
                "its network gives other vectors here than where it was built. "
                "Install another version of the package onnxruntime."
            )
        return extractor

    def embed(self, utterances: Iterable[Stream]) -> Iterator[Embedding | str]:
        return map(self.of_speech, self.speech(utterances))

    def of_query(self, stream: Stream) -> Heard:
        times = []

        def noted(parts: Iterable[Speech]) -> Iterator[Speech]:
            for part in parts:
                times.append(part.times)
                yield part

        embedding = self.of_speech(noted(next(self.speech([stream]))), with_disguises=True)
        return Heard(embedding, np.concatenate([np.empty((0, 2)), *times]))

    def of_turns(self, samples: Array) -> Embedding | None:
        """As `of_query`, for samples that are known to be speech."""
        outcome = self.of_speech(next(all_as_speech([[samples]], self.rate.hertz)), with_disguises=True)
        return None if isinstance(outcome, str) else outcome

    def speech(self, utterances: Iterable[Stream]) -> Iterator[Iterator[Speech]]:
        find_speech = self.detector.speech if self.detector else all_as_speech
        return find_speech(utterances, self.rate.hertz)

    def of_speech(self, parts: Iterable[Speech], with_disguises: bool = False) -> Embedding | str:
        """The embedding of one utterance's speech, or the reason why it has none."""
        seconds = 0.0

        def kept_samples() -> Iterator[Array]:
            nonlocal seconds
            for part in parts:
                seconds += part.seconds
                yield part.samples

        weighted_sum = np.zeros(self.dim)
        num_samples = 0
        sound = SoundOfPieces(self._meter)
        disguises = None
        for piece in pieces(kept_samples(), PIECE_SECONDS * self.rate.hertz):
            if seconds >= MIN_SPEECH_SECONDS and np.ptp(piece) > 0:
                weighted_sum += len(piece) * self.network.vector(self._repeated(piece)).astype(np.float64)
                num_samples += len(piece)
                sound.add(piece)
                if with_disguises and disguises is None:
                    disguises = self.network.vectors(list(map(self._repeated, disguised(piece, self.rate.hertz))))

        if seconds < MIN_SPEECH_SECONDS:
            return f"too little speech ({seconds:.2f} s)"
        if not num_samples:
            return "silence"
        if not np.isfinite(weighted_sum).all():
            return "the network gave NaN or infinity"
        return Embedding((weighted_sum / num_samples).astype(np.float32), seconds, sound.result(), disguises)

    def _repeated(self, piece: Array) -> Array:
        repeats = math.ceil(REPEATED_SECONDS * self.rate.hertz / len(piece)) if self.network.model.is_fast_form else 1
        return np.tile(piece, repeats)
