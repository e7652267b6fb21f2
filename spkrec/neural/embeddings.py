"""Speaker embeddings from a pretrained network, with the front end that its makers trained it on."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, require_choice
from spkrec.frontend.filter_bank import FilterBank
from spkrec.frontend.streams import Embedding, SampleRate, Stream
from spkrec.neural.network import Network
from spkrec.neural.probe import probe_signal
from spkrec.neural.speech import Speech, SpeechDetector, pieces

MIN_SPEECH_SECONDS = 0.1
PIECE_SECONDS = 30  # longer speech is embedded in pieces, and their vectors are averaged


class Family(NamedTuple):
    window_type: str
    full_scale: float


FAMILIES = {"3d-speaker": Family("povey", 1), "wespeaker": Family("hamming", 32768)}


def family_of(network: Network) -> str:
    """The family that the file itself names. WeSpeaker's own files are known by their input and output."""
    is_wespeaker = (list(network.inputs), list(network.outputs)) == (["feats"], ["embs"])
    family = network.metadata.get("framework", "wespeaker" if is_wespeaker else "").lower()
    if family not in FAMILIES:
        raise SpkrecError(
            f"its front end is not known{f' (it is from {family[:80]})' if family else ''}, and a wrong one would "
            f"give worse vectors without any sign. If it is that of {' or '.join(FAMILIES)}, say so with `family`."
        )
    return family


class NeuralExtractor:
    def __init__(self, network: Network, family: str | None = None, detector: SpeechDetector | None = None) -> None:
        shapes = list(network.inputs.values())
        if len(shapes) != 1 or len(shapes[0]) != 3 or not isinstance(shapes[0][2], int):
            raise SpkrecError(
                f"this is not a speaker model that we can run: it takes {', '.join(network.inputs)}, and not one "
                "filter bank of shape (batch, frames, bins). Use a model of 3D-Speaker or WeSpeaker."
            )
        self.network, self.detector, self.family = network, detector, family or family_of(network)
        require_choice("family", self.family, list(FAMILIES))
        self.rate = SampleRate(8000 if network.metadata.get("sample_rate") == "8000" else 16000, allow_upsample=True)
        self._filter_bank = FilterBank(self.rate.hertz, shapes[0][2], *FAMILIES[self.family])
        dim = next(iter(network.outputs.values()))[-1:]
        self.dim: int = dim[0] if dim and isinstance(dim[0], int) else len(self.probe_vector)

    @cached_property
    def probe_vector(self) -> Array:
        """The vector of a fixed signal, which identifies the network."""
        return self._vector(probe_signal(self.rate.hertz))

    def embed(self, utterances: Iterable[Stream]) -> Iterator[Embedding | str]:
        rate = self.rate.hertz
        if self.detector:
            return map(self._embed, self.detector.speech(utterances, rate))
        return (self._embed(Speech(block, len(block) / rate) for block in stream) for stream in utterances)

    def _embed(self, parts: Iterable[Speech]) -> Embedding | str:
        seconds, total, count, has_sound = 0.0, np.zeros(self.dim), 0, False

        def blocks() -> Iterator[Array]:
            nonlocal seconds
            for part in parts:
                seconds += part.seconds
                yield part.samples

        for piece in pieces(blocks(), PIECE_SECONDS * self.rate.hertz):
            if seconds >= MIN_SPEECH_SECONDS and (has_sound := has_sound or bool(np.ptp(piece))):
                total, count = total + len(piece) * self._vector(piece).astype(np.float64), count + len(piece)
        if not count:
            return "silence" if seconds >= MIN_SPEECH_SECONDS else f"too little speech ({seconds:.2f} s)"
        if not np.isfinite(total).all():
            return "the network gave NaN or infinity"
        return Embedding((total / count).astype(np.float32), seconds)

    def _vector(self, samples: Array) -> Array:
        features = self._filter_bank(samples)
        features -= features.mean(axis=0)
        output = self.network.run(dict.fromkeys(self.network.inputs, features[None]))[0]
        if output.ndim != 2 or len(output) != 1:
            raise SpkrecError(f"the network gives {output.shape}, and not one vector. Use a speaker model.")
        return output[0]
