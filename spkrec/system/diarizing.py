"""Who speaks when in one recording, by a system."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from spkrec.arrays import Array
from spkrec.data.ids import as_id
from spkrec.diarization.turns import Turn, alone
from spkrec.errors import SpkrecError
from spkrec.extraction.loading import load_segmenter
from spkrec.extraction.queries import Query
from spkrec.extraction.sources import Source
from spkrec.extraction.tape import Tape, recorded
from spkrec.extraction.voices import VoiceFinder
from spkrec.neural.segmentation import Segmenter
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
    gallery: "Gallery | None" = None  # its people get their names
    false_alarm_rate: float = FALSE_ALARM_RATE  # of a recording, which its voices share

    @classmethod
    def of(cls, system: "System", is_job: bool = False) -> "Diarizer":
        if system.voice_finder is None:
            raise SpkrecError(
                f"{system.path} uses i-vectors, which say too little about a second or two of speech. "
                "Give a system that was built on a pretrained network, or none."
            )
        return cls(system.voice_finder, load_segmenter(is_job))

    def turns(self, source: Source, bounds: Bounds) -> list[Turn]:
        rate = self.finder.extractor.rate
        with recorded(source.streams(rate).values(), rate.hertz) as tape:
            speakers = self.finder.with_overlap(tape, self.segmenter, bounds)
            names = self._names(tape, speakers)
        named = zip(names, speakers, strict=True)
        return sorted(Turn(start, end, name) for name, times in named for start, end in times.round(3).tolist())

    def _names(self, tape: Tape, speakers: Sequence[Array]) -> list[str]:
        """Those who are not known are numbered, and no number is somebody's name."""
        taken = set(map(as_id, self.gallery.names)) if self.gallery else set()
        numbered = (name for number in count(1) if (name := f"speaker{number}") not in taken)
        if not self.gallery:
            return [next(numbered) for _ in speakers]
        names = []
        for times in alone(dict(enumerate(speakers))).values():
            embedding = self.finder.embedding(tape, times)
            known = None
            if not isinstance(embedding, str) and embedding.seconds >= self.gallery.system.domain.min_seconds:
                known = self.gallery.identify(Query("", embedding), self.false_alarm_rate / len(speakers)).name
            names.append(known or next(numbered))
        return names
