"""Who speaks when in one recording, on all its sides."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.pipeline import Diarizer
from spkrec.diarization.turns import Voice, joined, numbered_voices, within, without
from spkrec.errors import SpkrecError
from spkrec.extraction.neural import NeuralExtractor
from spkrec.extraction.sources import Source
from spkrec.frontend.tape import Tape, recorded_sides
from spkrec.neural.speech import SpeechDetector
from spkrec.speakers.bounds import UNKNOWN, Bounds

TIME_DIGITS = 3  # RTTM has milliseconds


@dataclass(frozen=True)
class VoiceFinder:
    extractor: NeuralExtractor
    detector: SpeechDetector
    diarizer: Diarizer

    def voices(self, source: Source, bounds: Bounds, with_vectors: bool, parts: Array | None = None) -> list[Voice]:
        """In the order in which they first speak. `parts` (N, 2) are the only seconds to hear, if they are given."""
        rate = self.extractor.rate
        with recorded_sides(source.streams(rate), rate.hertz) as tapes:
            if parts is not None:
                for tape in tapes.values():
                    _require_within(parts, tape)
                    tape.erase(without(np.array([[0, tape.seconds]]), parts.clip(max=tape.seconds)))
            found = self._on_each_side(tapes, bounds, with_vectors)
        if parts is not None:
            found = [own._replace(times=within(own.times, parts.clip(max=own.times.max()))) for own in found]
        found = sorted((own for own in found if len(own.times)), key=lambda own: own.times.min())
        return numbered_voices(voice._replace(times=voice.times.round(TIME_DIGITS)) for voice in found)

    def _on_each_side(self, tapes: Mapping[int | None, Tape], bounds: Bounds, with_vectors: bool) -> list[Voice]:
        """Each side is heard freely. Then the one with the most speakers makes up the number that the user gave."""

        def heard(channel: int | None, own_bounds: Bounds) -> list[Voice]:
            tape = tapes[channel]
            speech = self.detector.times(tape.stream(), tape.rate)
            voices = self.diarizer.voices(tape, speech, own_bounds, self.extractor.of_turns if with_vectors else None)
            return [voice._replace(channel=channel) for voice in voices]

        found = {channel: heard(channel, bounds if len(tapes) == 1 else UNKNOWN) for channel in tapes}
        for channel in sorted(found, key=lambda own: -len(found[own])) if len(tapes) > 1 else ():
            total = sum(map(len, found.values()))
            missing = bounds.nearest(total) - total
            if missing:
                own_count = max(len(found[channel]) + missing, 1)
                found[channel] = heard(channel, Bounds(own_count, own_count))
        return _at_most(bounds, [voice for own in found.values() for voice in own])


def _require_within(parts: Array, tape: Tape) -> None:
    starts, _ = parts.T
    if starts.max() > tape.seconds:
        raise SpkrecError(
            f"it ends at {tape.seconds:.2f} s, but a part starts at {starts.max():.2f} s. Correct the times."
        )


def _at_most(bounds: Bounds, voices: list[Voice]) -> list[Voice]:
    """With more sides than speakers, somebody is heard on several. The shortest voices then join the longest."""
    if bounds.most is None or len(voices) <= bounds.most:
        return voices
    longest, *others = sorted(voices, key=lambda voice: -voice.seconds)
    kept, spare = others[: bounds.most - 1], others[bounds.most - 1 :]
    times = joined(np.concatenate([voice.times for voice in (longest, *spare)]))
    return [longest._replace(times=times, channel=None), *kept]
