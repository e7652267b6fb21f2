"""Who speaks when in one recording, by a system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.turns import Speaker, alone, within, without
from spkrec.errors import SpkrecError
from spkrec.extraction.loading import load_detector, load_segmenter
from spkrec.extraction.queries import Query
from spkrec.extraction.sources import Source
from spkrec.extraction.tape import Tape, recorded_sides
from spkrec.extraction.voices import VoiceFinder
from spkrec.neural.segmentation import Segmenter
from spkrec.neural.speech import SpeechDetector
from spkrec.speakers.clustering import Bounds
from spkrec.system.decision import FALSE_ALARM_RATE

if TYPE_CHECKING:
    from spkrec.system.gallery import Gallery
    from spkrec.system.system import System


def speaker_bounds(num_speakers: int | None, max_speakers: int | None) -> Bounds:
    for name, value in {"num_speakers": num_speakers, "max_speakers": max_speakers}.items():
        if value is not None and value < 1:
            raise SpkrecError(f"`{name}` is {value}. Give 1 or more, or leave it out.")
    if num_speakers and max_speakers and num_speakers > max_speakers:
        raise SpkrecError("`num_speakers` is more than `max_speakers`. Give only one of them.")
    return Bounds(num_speakers or 1, num_speakers or max_speakers)


@dataclass(frozen=True)
class Diarizer:
    finder: VoiceFinder
    segmenter: Segmenter
    detector: SpeechDetector
    gallery: "Gallery | None" = None  # its people get their names
    false_alarm_rate: float = FALSE_ALARM_RATE  # of a recording, which its voices share

    @classmethod
    def of(cls, system: "System", is_job: bool = False) -> "Diarizer":
        if system.voice_finder is None:
            raise SpkrecError(
                f"{system.path} uses i-vectors, which say too little about a second or two of speech. "
                "Give a system that was built on a pretrained network, or none."
            )
        detector = system.voice_finder.extractor.detector or load_detector(is_job)
        return cls(system.voice_finder, load_segmenter(is_job), detector)

    def speakers(self, source: Source, bounds: Bounds, parts: Array | None = None) -> list[Speaker]:
        """In the order in which they first speak. `parts` (N, 2) are the only seconds to hear, if they are given."""
        rate = self.finder.extractor.rate
        with recorded_sides(source.streams(rate), rate.hertz) as tapes:
            if parts is not None:
                for tape in tapes.values():
                    tape.erase(without(np.array([[0, tape.seconds]]), parts.clip(max=tape.seconds)))
            found = self._on_each_side(tapes, bounds)
            if parts is not None:
                found = [own._replace(times=within(own.times, parts.clip(max=own.times.max()))) for own in found]
            found = sorted((own for own in found if len(own.times)), key=lambda own: own.times.min())
            names = self._names(tapes, found)
        return [Speaker(name, own.times.round(3), own.channel) for name, own in zip(names, found, strict=True)]

    def _on_each_side(self, tapes: Mapping[int | None, Tape], bounds: Bounds) -> list[Speaker]:
        """Each side is heard freely. Then the one with the most speakers makes up the number that the user gave."""

        def heard(channel: int | None, own_bounds: Bounds) -> list[Speaker]:
            times = self.finder.with_overlap(tapes[channel], self.segmenter, self.detector, own_bounds)
            return [Speaker("", own, channel) for own in times]

        found = {channel: heard(channel, bounds if len(tapes) == 1 else Bounds()) for channel in tapes}
        for channel in sorted(found, key=lambda own: -len(found[own])) if len(tapes) > 1 else ():
            total = sum(map(len, found.values()))
            wanted = min(max(total, bounds.fewest), bounds.most or np.inf)
            own_count = int(max(len(found[channel]) + wanted - total, 1))
            if wanted != total:
                found[channel] = heard(channel, Bounds(own_count, own_count))
        return [speaker for own in found.values() for speaker in own]

    def _names(self, tapes: Mapping[int | None, Tape], speakers: Sequence[Speaker]) -> list[str]:
        """Those who are not known are numbered, and no number is somebody's name."""
        numbered = (name for number in count(1) if (name := f"speaker{number}") not in (self.gallery or ()))
        if not self.gallery:
            return [next(numbered) for _ in speakers]
        names = []
        for speaker in speakers:
            others = [own.times for own in speakers if own is not speaker and own.channel == speaker.channel]
            times, *_ = alone([speaker.times, *others])
            embedding = self.finder.embedding(tapes[speaker.channel], times)
            known = None
            if not isinstance(embedding, str) and embedding.seconds >= self.gallery.system.domain.min_seconds:
                known = self.gallery.identify(Query("", embedding), self.false_alarm_rate / len(speakers)).name
            names.append(known or next(numbered))
        return names
