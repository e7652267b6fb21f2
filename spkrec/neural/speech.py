"""Finding the speech in a recording.

Cutting close to the speech makes a speaker's vector worse. So we keep the pauses and the quiet around it, and cut only
what is far from speech or is another sound.

The detector misses some speech that is faint, boomy or very short. So a piece in which it finds none is heard again.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, runs
from spkrec.frontend.offset import without_offset
from spkrec.frontend.resampling import resampled
from spkrec.frontend.streams import Stream, pieces
from spkrec.neural.silero import RATE, WINDOW, silero_network, speech_probabilities

WINDOW_SECONDS = WINDOW / RATE
PIECE_SECONDS = 20  # a long recording is read in pieces, so that memory stays bounded
BATCH_SECONDS, BATCH_PIECES = 120, 32  # so much goes through the network together. More is no faster.

# Probabilities of speech.
POSSIBLE = 0.15  # the weak start and end of a word still reach this
DOUBTFUL, SURE = 0.5, 0.9  # between these, a window counts partly as sure

# The detector must be sure of a stretch for some time. The more other sound there is, the more chances it has to be
# wrong, and the longer that time is: from a syllable in quiet to a word or two in hold music.
OTHER_SOUND_SECONDS = (1, 6.5)
NEEDED_SURE_SECONDS = (0.05, 0.6)

# Numbers of windows.
PAUSE = 10  # the longest gap inside a stretch of speech, about a third of a second
MARGIN = 31  # a second of quiet is kept on each side of speech
LEAST_MARGIN = 3  # these are kept even if they are not quiet

QUIET_DB = 22  # below the level of the speech. Its weakest sounds are louder than that.
LOUD_PERCENTILE = 95  # of all the windows: the level of whatever is loudest, apart from clicks
SPEECH_PERCENTILE = 75  # of the windows of speech: the level of its vowels
SILENT_ENERGY = 1e-8  # stands in for zero under a logarithm

# The second hearing.
USUAL_LEVEL = 0.15  # the root mean square of loud speech, at which the detector is surest
EMPHASIS = 0.9  # it takes away the boom of a room or a close microphone
LONE_PROBABILITY = 0.25  # a short word ends before the detector is sure, so it need only reach this
LONE_DB = 15  # below the loudest sound. Nothing else may be louder than this, apart from ...
LONE_OTHER_SECONDS = 0.6  # ... so much, which allows for the word's own ends and a click
LONE_WORD_SECONDS = 1.1  # the detector is sure of longer speech, so what is longer and still doubtful is music


class Speech(NamedTuple):
    """What was found in one piece of a recording."""

    samples: Array  # what is kept: the speech, and the quiet around it
    seconds: float  # of speech in it, without its pauses
    times: Array  # (stretches, 2): where each stretch of speech starts and ends, in seconds from the utterance's start


class _Piece(NamedTuple):
    utterance: int  # its number
    start: float  # in seconds
    samples: Array


def all_as_speech(utterances: Iterable[Stream], rate: int) -> Iterator[Iterator[Speech]]:
    """It stands in for `SpeechDetector.speech` where nothing is to be cut."""

    def parts(stream: Stream) -> Iterator[Speech]:
        start = 0.0
        for block in stream:
            seconds = len(block) / rate
            yield Speech(block, seconds, np.array([[start, start + seconds]]))
            start += seconds

    return map(parts, utterances)


class SpeechDetector:
    def __init__(self, content: bytes) -> None:
        self.network = silero_network(content)

    def speech(self, utterances: Iterable[Stream], rate: int) -> Iterator[Iterator[Speech]]:
        """The speech in each utterance, piece by piece. Pieces of many utterances go through the network together."""
        found = (pair for batch in _batches(utterances, rate) for pair in self._detect(batch, rate))
        for _, pairs in groupby(found, lambda pair: pair[0].utterance):
            yield (speech for _, speech in pairs)

    def times(self, stream: Stream, rate: int) -> Array:
        """(stretches, 2): the seconds at which one utterance's speech starts and ends."""
        return np.concatenate([part.times for parts in self.speech([stream], rate) for part in parts])

    def kept_samples(self, utterances: Iterable[Stream], rate: int) -> Iterator[Stream]:
        """The same utterances, without what is cut."""
        for parts in self.speech(utterances, rate):
            yield (part.samples for part in parts)

    def _detect(self, batch: Sequence[_Piece], rate: int) -> Iterator[tuple[_Piece, Speech]]:
        signals = [resampled(without_offset(piece.samples), rate, RATE) for piece in batch]
        all_probabilities = speech_probabilities(self.network, signals)
        for piece, signal, probabilities in zip(batch, signals, all_probabilities, strict=True):
            decibels = _decibels(signal)
            is_speech = find_speech(probabilities, decibels)
            if len(signal) and np.count_nonzero(is_speech) <= LEAST_MARGIN:
                probabilities, is_speech = self._second_hearing(signal, probabilities)
            kept = _kept(piece.samples, with_margins(is_speech, decibels), rate)
            seconds = np.count_nonzero(is_speech & (probabilities > POSSIBLE)) * WINDOW_SECONDS
            times = (runs(is_speech) * WINDOW_SECONDS).clip(max=len(piece.samples) / rate)
            yield piece, Speech(kept, seconds, piece.start + times)

    def _second_hearing(self, signal: Array, first_probabilities: Array) -> tuple[Array, Array]:
        """The probabilities, and the windows of speech, from two clearer versions of the signal."""
        levelled = _at_usual_level(signal)
        thinned = _at_usual_level(_thinned(signal))
        of_levelled, of_thinned = speech_probabilities(self.network, [levelled, thinned])
        probabilities = np.max([first_probabilities, of_levelled, of_thinned], axis=0)
        is_speech = find_speech(of_levelled, _decibels(levelled)) | find_speech(of_thinned, _decibels(thinned))
        is_speech |= lone_word(probabilities, _decibels(thinned)) | lone_word(probabilities, _decibels(levelled))
        return probabilities, is_speech


def _at_usual_level(signal: Array) -> Array:
    loud_energy = 10 ** (np.percentile(_decibels(signal), LOUD_PERCENTILE) / 10)
    gain = USUAL_LEVEL / np.sqrt(loud_energy / WINDOW)
    return (gain * signal).astype(np.float32)


def _thinned(signal: Array) -> Array:
    """With its low frequencies turned down."""
    return np.append(np.float32(0), signal[1:] - EMPHASIS * signal[:-1])


def _batches(utterances: Iterable[Stream], rate: int) -> Iterator[list[_Piece]]:
    batch: list[_Piece] = []
    for number, stream in enumerate(utterances):
        start = 0.0
        for samples in pieces(stream, PIECE_SECONDS * rate):
            batch.append(_Piece(number, start, samples))
            start += len(samples) / rate
            batch_seconds = sum(len(piece.samples) for piece in batch) / rate
            if len(batch) == BATCH_PIECES or batch_seconds > BATCH_SECONDS:
                yield batch
                batch = []
    yield batch


def _decibels(signal: Array) -> Array:
    """The energy of each window, (windows,)."""
    missing = -len(signal) % WINDOW
    windows = np.pad(signal, (0, missing)).reshape(-1, WINDOW)
    return 10 * np.log10(np.vecdot(windows, windows) + SILENT_ENERGY)


def _kept(samples: Array, is_kept: Array, rate: int) -> Array:
    """The samples, at their own `rate`, of the windows that are kept."""
    if is_kept.all():
        return samples
    edges = np.arange(len(is_kept) + 1) * WINDOW * rate // RATE
    sizes = np.diff(edges.clip(max=len(samples)))
    return samples[: sizes.sum()][np.repeat(is_kept, sizes)]


def find_speech(probabilities: Array, decibels: Array) -> Array:
    """Which windows lie in a stretch that may be speech, and of which the detector is sure for long enough.

    Both arguments and the result have the shape (windows,).
    """
    is_possible = _with_pauses(probabilities > POSSIBLE)
    if not is_possible.any():
        return is_possible
    is_loud = decibels > np.percentile(decibels, LOUD_PERCENTILE) - QUIET_DB
    other_seconds = WINDOW_SECONDS * np.count_nonzero(is_loud & ~is_possible)
    needed_seconds = np.interp(other_seconds, OTHER_SOUND_SECONDS, NEEDED_SURE_SECONDS)
    sureness = np.interp(probabilities, [DOUBTFUL, SURE], [0, 1]) ** 2

    is_speech = np.zeros_like(is_possible)
    for start, stop in runs(is_possible):
        sure_seconds = WINDOW_SECONDS * sureness[start:stop].sum()
        is_speech[start:stop] = sure_seconds >= needed_seconds
    return is_speech


def lone_word(probabilities: Array, decibels: Array) -> Array:
    """The windows that may be speech, if they are brief and the only sound. All shapes are (windows,)."""
    is_possible = _with_pauses(probabilities > POSSIBLE)
    is_loud = decibels > np.percentile(decibels, LOUD_PERCENTILE) - LONE_DB
    is_alone = WINDOW_SECONDS * np.count_nonzero(is_loud & ~is_possible) < LONE_OTHER_SECONDS
    is_brief = WINDOW_SECONDS * np.count_nonzero(is_possible) < LONE_WORD_SECONDS
    return is_possible & (is_alone and is_brief and probabilities.max() > LONE_PROBABILITY)


def _with_pauses(is_possible: Array) -> Array:
    """Short gaps between two stretches join them."""
    joined = is_possible.copy()
    for start, stop in runs(~is_possible):
        is_inside = start > 0 and stop < len(joined)
        if is_inside and stop - start <= PAUSE:
            joined[start:stop] = True
    return joined


def with_margins(is_speech: Array, decibels: Array) -> Array:
    """Add every short gap, and up to a second of a long one, but stop where the quiet ends and another sound begins."""
    is_kept = is_speech.copy()
    if not is_speech.any():
        return is_kept
    is_quiet = decibels < np.percentile(decibels[is_speech], SPEECH_PERCENTILE) - QUIET_DB
    for start, stop in runs(~is_speech):
        if stop - start <= MARGIN:
            is_kept[start:stop] = True
            continue
        if start > 0:
            after_speech = is_quiet[start : start + MARGIN]
            is_kept[start : start + _margin(after_speech)] = True
        if stop < len(is_speech):
            before_speech = is_quiet[stop - MARGIN : stop]
            is_kept[stop - _margin(before_speech[::-1]) : stop] = True
    return is_kept


def _margin(is_quiet: Array) -> int:
    """How many windows to keep. `is_quiet` runs outwards from the speech."""
    # Sound that dies away within a pause's length is a word's weak end, which the detector missed.
    first_quiet = int(is_quiet[:PAUSE].argmax())
    always_kept = max(LEAST_MARGIN, first_quiet)
    still_quiet = np.logical_and.accumulate(is_quiet[always_kept:])
    return always_kept + int(np.count_nonzero(still_quiet))
