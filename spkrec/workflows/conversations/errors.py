"""Scoring RTTM files against a reference."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.turns import Voice
from spkrec.errors import SpkrecError, first_few
from spkrec.evaluation.bootstrap import interval
from spkrec.evaluation.diarization import Errors, SpeakerTimes, draw_recordings, errors, rates
from spkrec.io.rttm import Part, part_times, read_rttm, read_uem

log = logging.getLogger(__name__)

MAIN_RATES = ("der", "jer")  # these get intervals


class _Recording(NamedTuple):
    true: list[Voice]
    found: list[Voice]
    region: list[Part] | None  # None scores everything
    unscored: list[Part]

    @property
    def channels(self) -> set[int | None]:
        return {speaker.channel for speaker in self.true}

    @property
    def lacks_a_channel(self) -> bool:
        return len(self.channels) > 1 and bool(self.found) and bool(self.channels - {s.channel for s in self.found})

    @property
    def is_counted_rightly(self) -> bool:
        return sum(len(_speaker_times(own.true)) - len(_speaker_times(own.found)) for own in self.sides()) == 0

    def errors(self, collar: float, skip_overlap: bool) -> Errors:
        each = []
        for side in self.sides():
            region = None if side.region is None else part_times(side.region)
            true, found = _speaker_times(side.true), _speaker_times(side.found)
            each.append(errors(true, found, region, collar, skip_overlap, part_times(side.unscored)))
        return Errors(*np.sum(each, axis=0))

    def sides(self) -> Iterator["_Recording"]:
        """As in md-eval, each channel by itself. If the reference has only one, channels are ignored, as in dscore."""
        if len(self.channels) < 2:
            yield self
            return
        for channel in self.channels | {speaker.channel for speaker in self.found}:
            true = [speaker for speaker in self.true if speaker.channel == channel]
            found = [speaker for speaker in self.found if speaker.channel == channel]
            region = self.region and [part for part in self.region if part.channel == channel]
            yield _Recording(true, found, region, [part for part in self.unscored if part.channel == channel])


def _end_to_end(recordings: Sequence[_Recording], gap: float) -> _Recording:
    """All their sides as one recording, in which a label must mean one person."""
    region: list[Part] = []
    whole, offset = _Recording([], [], region, []), 0.0
    for side in (side for recording in recordings for side in recording.sides()):
        end = max((voice.times.max() for voice in side.true + side.found), default=0.0)
        for voices, joined in ((side.true, whole.true), (side.found, whole.found)):
            joined += [Voice(voice.label, offset + voice.times) for voice in voices]
        own_region = [Part(0, 0, end)] if side.region is None else side.region
        for parts, joined_parts in ((own_region, region), (side.unscored, whole.unscored)):
            joined_parts += [Part(0, offset + min(part.start, end), offset + min(part.end, end)) for part in parts]
        offset += end + gap
    return whole


def _speaker_times(speakers: Sequence[Voice]) -> SpeakerTimes:
    times = defaultdict(list)
    for speaker in speakers:
        times[speaker.label].append(speaker.times)
    return {label: np.concatenate(own) for label, own in times.items()}


def evaluate_diarization(
    reference: Path,
    results: Sequence[Path],
    collar: float = 0.0,
    uem: Path | None = None,
    skip_overlap: bool = False,
    bootstrap: int = 500,
    seed: int = 0,
    linked: bool = False,
) -> list[dict[str, Any]]:
    """A summary of each result. The later ones are also compared with the first."""
    truth, unscored, _ = read_rttm(reference)
    regions = _named_like(read_uem(uem), truth) if uem else {}
    names = sorted(regions if uem else truth)
    if uem and (left_out := sorted(truth.keys() - regions.keys())):
        log.warning("%s lacks %s, which are therefore not scored", uem, first_few(left_out))
    draws = None if linked else draw_recordings(len(names), bootstrap, seed)

    summaries = []
    tables = []
    for path in results:
        found = _read_result(path, truth.keys() | regions.keys(), names)
        recordings = [
            _Recording(truth.get(name, []), found.get(name, []), regions.get(name), unscored.get(name, []))
            for name in names
        ]
        if unheard := [name for name, own in zip(names, recordings, strict=True) if own.lacks_a_channel]:
            log.warning(
                "%s has no turns in some channel of %s, so that speech counts as missed", path, first_few(unheard)
            )
        if linked:
            recordings = [_end_to_end(recordings, gap=1 + 2 * collar)]
        rows = [recording.errors(collar, skip_overlap) for recording in recordings]
        if not any(row.spoken for row in rows):
            raise SpkrecError(f"{reference} has no speech to score. Check it, and any `uem` or `collar`.")
        are_counted_rightly = [recording.is_counted_rightly for recording in recordings]
        tables.append(np.array(rows))
        summary = {"name": str(path), "recordings": len(names), "collar": collar}
        summary |= {name: float(value) for name, value in rates(tables[-1]).items()}
        summary["right_speaker_count"] = float(np.mean(are_counted_rightly))
        if linked:
            (whole,) = recordings
            summary |= {"people": len(_speaker_times(whole.true)), "found_people": len(_speaker_times(whole.found))}
        summaries.append(summary | _uncertainty(tables, draws))
    return summaries


def _named_like(regions: dict[str, list[Part]], known: Collection[str]) -> dict[str, list[Part]]:
    """As in md-eval, a UEM may name a recording with its folder and its suffix."""
    named: dict[str, list[Part]] = defaultdict(list)
    for name, parts in regions.items():
        stem = PurePosixPath(name).stem
        named[stem if name not in known and stem in known else name] += parts
    return dict(named)


def _read_result(path: Path, known: Collection[str], scored: Sequence[str]) -> dict[str, list[Voice]]:
    """A recording without turns is all missed. But beside an unknown name, it is probably just named differently."""
    found = read_rttm(path).speakers
    unknown = sorted(name for name in found if name not in known)
    missing = [name for name in scored if name not in found]
    if unknown and missing:
        raise SpkrecError(
            f"{path} has the recordings {first_few(unknown)}, which the reference lacks, and lacks "
            f"{first_few(missing)}. Give each recording the same name in both files."
        )
    if unknown:
        log.warning("the reference lacks %s of %s, which are therefore not scored", first_few(unknown), path)
    if missing:
        log.warning("%s has no turns for %s, so all their speech counts as missed", path, first_few(missing))
    return found


def _uncertainty(tables: Sequence[Array], draws: Array | None) -> dict[str, Any]:
    """Of the last table. All tables see the same draws, so differences are paired."""
    if draws is None:
        return {}
    first, last = tables[0], tables[-1]
    drawn_first, drawn_last = rates(first[draws]), rates(last[draws])
    is_usable = np.isfinite(drawn_last["der"])  # a draw may hold no speech
    found: dict[str, Any] = {"intervals": {name: interval(drawn_last[name][is_usable]) for name in MAIN_RATES}}
    if len(tables) > 1:
        found["difference"] = {
            name: {
                "value": float(rates(last)[name] - rates(first)[name]),
                "interval": interval((drawn_last[name] - drawn_first[name])[is_usable]),
            }
            for name in MAIN_RATES
        }
    return found
