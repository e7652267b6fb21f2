"""Finding speech with Silero's detector.

The detector's usual settings cut away weak sounds that help to tell speakers apart. So we use it only to find the
stretches in which somebody speaks, and keep each stretch whole, with a margin.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.extraction import Stream
from spkrec.frontend.resampling import resample
from spkrec.neural.network import Network

RATE, WINDOW, CONTEXT = 16000, 512, 64  # samples
WINDOW_SECONDS = WINDOW / RATE
PIECE_SECONDS = 20  # a long recording is read in pieces, so that memory stays bounded
BATCH_SECONDS, BATCH_PIECES = 300, 32


class Speech(NamedTuple):
    samples: Array  # what is kept of one piece
    seconds: float  # of speech in it


def pieces(stream: Stream, size: int) -> Iterator[Array]:
    """Pieces of `size` samples. The last one takes up to half as much again, so that it is never tiny."""
    held = np.empty(0, np.float32)
    for block in stream:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) > 1.5 * size:
            yield held[:size]
            held = held[size:]
    yield held


class SpeechDetector:
    def __init__(self, network: Network) -> None:
        if network.inputs.keys() != {"input", "state", "sr"}:
            raise SpkrecError("this is not Silero's speech detector of version 5 or later. Download that one.")
        self.network = network

    def speech(self, utterances: Iterable[Stream], rate: int) -> Iterator[Iterator[Speech]]:
        """The speech in each utterance, piece by piece. Pieces of many utterances go through the network together."""

        def numbered() -> Iterator[tuple[int, Speech]]:
            batch: list[tuple[int, Array]] = []
            for number, stream in enumerate(utterances):
                for piece in pieces(stream, PIECE_SECONDS * rate):
                    batch.append((number, piece))
                    if len(batch) == BATCH_PIECES or sum(len(piece) for _, piece in batch) > BATCH_SECONDS * rate:
                        yield from self._detect(batch, rate)
                        batch = []
            yield from self._detect(batch, rate)

        for _, group in groupby(numbered(), lambda pair: pair[0]):
            yield (speech for _, speech in group)

    def _detect(self, batch: list[tuple[int, Array]], rate: int) -> Iterator[tuple[int, Speech]]:
        signals = [np.concatenate(list(resample([piece], rate, RATE))) for _, piece in batch]
        for (number, piece), probabilities in zip(batch, self.probabilities(signals), strict=True):
            is_speech, is_kept = decide(probabilities)
            edges = (np.arange(len(is_kept) + 1) * WINDOW * rate // RATE).clip(max=len(piece))
            kept = piece if is_kept.all() else piece[: edges[-1]][np.repeat(is_kept, np.diff(edges))]
            yield number, Speech(kept, float(is_speech.sum()) * WINDOW_SECONDS)

    def probabilities(self, signals: list[Array]) -> list[Array]:
        """The probability of speech in each window of each signal. No signal's result depends on the others."""
        counts = np.array([-(-len(signal) // WINDOW) for signal in signals], int)
        order = np.argsort(-counts, kind="stable")  # the longest first, so the batch shrinks from its end
        padded = np.zeros((len(signals), CONTEXT + WINDOW * counts.max(initial=0)), np.float32)
        for row, index in enumerate(order):
            padded[row, CONTEXT : CONTEXT + len(signals[index])] = signals[index]
        result = np.zeros((len(signals), counts.max(initial=0)), np.float32)
        state, rate = np.zeros((2, len(signals), 128), np.float32), np.array(RATE)
        for step in range(result.shape[1]):
            active = np.count_nonzero(counts > step)
            windows = padded[:active, step * WINDOW : (step + 1) * WINDOW + CONTEXT]
            output, state = self.network.run({"input": windows, "state": state[:, :active], "sr": rate})
            result[order[:active], step] = output[:, 0]
        return [row[:count] for row, count in zip(result, counts, strict=True)]


def decide(probabilities: Array) -> tuple[Array, Array]:
    is_speech = probabilities > 0.3
    return is_speech, np.convolve(is_speech, np.ones(61))[30:-30] > 0 if len(is_speech) else is_speech
