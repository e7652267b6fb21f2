"""Finding speech with Silero's detector.

Two things make the detector's usual use harmful. After some seconds of music, its memory makes it miss the speech that
follows, so we start it afresh every one and a half seconds. And cutting close to the speech makes a speaker's vector
worse, so we keep the pauses and the quiet around it, and cut only what is far from speech or is another sound.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.resampling import resampled
from spkrec.frontend.streams import Stream
from spkrec.neural.network import Network

RATE, WINDOW, CONTEXT = 16000, 512, 64  # samples
WINDOW_SECONDS = WINDOW / RATE
PIECE_SECONDS = 20  # a long recording is read in pieces, so that memory stays bounded
BATCH_SECONDS, BATCH_PIECES = 120, 32

# These are in windows.
LANE, WARM_UP = 48, 8  # the detector starts afresh for each lane, a little before it
PAUSE = 10  # the longest gap inside a stretch of speech
MARGIN, LEAST_MARGIN = 31, 3

POSSIBLE, SURE = 0.15, 0.9  # probabilities of speech
QUIET_DB = 22  # below the level of the speech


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
        signals = [resampled(piece, rate, RATE) for _, piece in batch]
        for (number, piece), signal, probabilities in zip(batch, signals, self.probabilities(signals), strict=True):
            windows = np.pad(signal, (0, -len(signal) % WINDOW)).reshape(-1, WINDOW)
            decibels = 10 * np.log10(np.vecdot(windows, windows) + 1e-8)
            is_speech = find_speech(probabilities, decibels)
            is_kept = with_margins(is_speech, decibels)
            edges = (np.arange(len(is_kept) + 1) * WINDOW * rate // RATE).clip(max=len(piece))
            kept = piece if is_kept.all() else piece[: edges[-1]][np.repeat(is_kept, np.diff(edges))]
            yield number, Speech(kept, int(np.sum(is_speech & (probabilities > POSSIBLE))) * WINDOW_SECONDS)

    def probabilities(self, signals: list[Array]) -> list[Array]:
        """The probability of speech in each window of each signal. No signal's result depends on the others."""
        counts = [-(-len(signal) // WINDOW) for signal in signals]
        results = [np.zeros(count, np.float32) for count in counts]
        lanes = []  # each lane's windows, and where its probabilities go
        for signal, result in zip(signals, results, strict=True):
            padded = np.pad(signal, (CONTEXT, WINDOW))
            windows = sliding_window_view(padded, CONTEXT + WINDOW)[::WINDOW][: len(result)]
            for start in range(0, max(len(result) - WARM_UP, min(len(result), 1)), LANE):
                stop = start + WARM_UP + LANE
                lanes.append((windows[start:stop], result[start + WARM_UP * (start > 0) : stop]))
        lanes.sort(key=lambda lane: -len(lane[0]))  # so the batch shrinks from its end
        lengths = np.array([len(windows) for windows, _ in lanes], int)
        inputs = np.empty((lengths.max(initial=0), len(lanes), CONTEXT + WINDOW), np.float32)
        for row, (windows, _) in enumerate(lanes):
            inputs[: len(windows), row] = windows
        outputs, state = np.empty(inputs.shape[:2], np.float32), np.zeros((2, len(lanes), 128), np.float32)
        for step, windows in enumerate(inputs):
            active = np.count_nonzero(lengths > step)
            output, state = self.network.run(
                {"input": windows[:active], "state": state[:, :active], "sr": np.array(RATE)}
            )
            outputs[step, :active] = output[:, 0]
        for row, (windows, place) in enumerate(lanes):
            place[:] = outputs[len(windows) - len(place) : len(windows), row]
        return results


def _runs(flags: Array) -> list[list[int]]:
    """The start and stop of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def find_speech(probabilities: Array, decibels: Array) -> Array:
    """The stretches that may be speech, and of which the detector is sure for long enough.

    The more other sound there is, the more chances the detector has to be wrong, and the longer it must be sure.
    """
    possible = probabilities > POSSIBLE
    if not possible.any():
        return possible
    for start, stop in _runs(~possible):
        possible[start:stop] = stop - start <= PAUSE and start > 0 and stop < len(possible)
    other_seconds = WINDOW_SECONDS * np.sum(~possible & (decibels > np.percentile(decibels, 95) - QUIET_DB))
    needed_seconds = np.interp(other_seconds, [1, 6.5], [0.05, 0.6])
    sure_seconds = WINDOW_SECONDS * np.interp(probabilities, [0.5, SURE], [0, 1]) ** 2
    for start, stop in _runs(possible):
        possible[start:stop] = sure_seconds[start:stop].sum() >= needed_seconds
    return possible


def with_margins(is_speech: Array, decibels: Array) -> Array:
    """Add every short gap, and up to a second of a long one, but stop where the quiet ends and another sound begins."""
    kept = is_speech.copy()
    if not kept.any():
        return kept
    is_quiet = decibels < np.percentile(decibels[is_speech], 75) - QUIET_DB
    for start, stop in _runs(~is_speech):
        if stop - start <= MARGIN:
            kept[start:stop] = True
            continue
        outwards = [np.arange(start, start + MARGIN)] * (start > 0)
        outwards += [np.arange(stop - 1, stop - 1 - MARGIN, -1)] * (stop < len(kept))
        for places in outwards:
            allowed = is_quiet[places]
            allowed[: max(LEAST_MARGIN, allowed[:PAUSE].argmax())] = (
                True  # a word's weak end, which the detector missed
            )
            kept[places[np.logical_and.accumulate(allowed)]] = True
    return kept
