"""Kaldi data directories: reading one, and making one from a folder for each speaker."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from spkrec.errors import SpkrecError, first_few
from spkrec.io.files import write_lines
from spkrec.io.lists import read_map
from spkrec.io.shards import Job, share
from spkrec.io.tables import Table

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = ".wav .flac .ogg .opus .mp3 .sph .nist .aif .aiff .aifc .au .caf .w64 .rf64"
SEGMENT_ROLES = ("utterance", "recording", "start", "end", "channel")


@dataclass(frozen=True)
class Cut:
    """One utterance: a stretch of one channel of a file, or of a command's output."""

    id: str
    source: str  # a path, or a command that ends in |
    channel: int | None = None  # from 0; None demands mono
    start: float = 0.0
    end: float | None = None  # None for the end of the recording

    @property
    def is_pipe(self) -> bool:
        return self.source.endswith("|")


def list_files(data: Path) -> tuple[Path, Path | None]:
    """The wav.scp, and the segments file if there is one."""
    if data.is_dir() and not (data / "wav.scp").exists():
        raise SpkrecError(f"{data} has no wav.scp. Name a data directory; 'spkrec make-data' builds one from audio.")
    wav_scp = data / "wav.scp" if data.is_dir() else data
    segments = wav_scp.with_name("segments")
    return wav_scp, segments if wav_scp.name == "wav.scp" and segments.exists() else None


def read_cuts(data: Path, channel: int = -1, job: Job | None = None) -> list[Cut]:
    """This job's utterances. `channel` serves where `segments` gives none; as in Kaldi, -1 demands mono."""
    default_channel = None if channel < 0 else channel
    wav_scp, segments = list_files(data)
    sources = read_map(wav_scp, ("recording", "path"), rest=True)
    if not segments:
        cuts = [Cut(name, source, default_channel) for name, source in sources.items()]
    else:
        cuts = _read_segments(segments, sources, default_channel)
    if spaced := [repr(cut.id) for cut in cuts if len(cut.id.split()) != 1]:
        raise SpkrecError(f"{segments or wav_scp}: ids cannot hold spaces: {first_few(spaced)}. Rename them.")
    return [cuts[index] for index in share(job, len(cuts))]


def _read_segments(path: Path, sources: Mapping[str, str], channel: int | None) -> list[Cut]:
    table = Table(path, SEGMENT_ROLES, 4)
    order = [table.named[role] for role in SEGMENT_ROLES if role in table.named]
    rows = list(table.rows())
    for line, cells in rows:
        if len(order) >= 4 and len(cells) == table.header_width:
            cells[:] = [cells[place] for place in order if cells[place]]
        if len(cells) not in (4, 5):
            raise table.error(line, f"found {len(cells)} fields. Write 'utterance recording start end [channel]'.")
    times = table.numbers([cell for _, cells in rows for cell in cells[2:4]], [line for line, _ in rows for _ in "se"])
    cuts: dict[str, Cut] = {}
    for (line, (name, recording, _, _, *side)), (start, end) in zip(rows, times.reshape(-1, 2).tolist(), strict=True):
        if name in cuts:
            raise table.error(line, f"repeated id {name}. Give each segment its own id.")
        if recording not in sources:
            raise table.error(line, f"recording {recording} is not in wav.scp. Add it, or remove the segment.")
        if not (0 <= start < 1e9 and (start < end < 1e9 or end == -1)):
            raise table.error(line, f"{name} runs from {start} to {end}. Give seconds, with a later end or -1.")
        if side and not re.fullmatch("[0-9]{1,4}", side[0]):
            raise table.error(line, f"the channel is {side[0]!r}. Count channels from 0: side A is 0 and B is 1.")
        cuts[name] = Cut(name, sources[recording], int(side[0]) if side else channel, start, None if end == -1 else end)
    return list(cuts.values())


def by_recording(cuts: list[Cut]) -> list[list[Cut]]:
    """Neighbouring cuts of one recording, which is then opened or decoded once."""
    return [list(group) for _, group in groupby(cuts, lambda cut: cut.source)]


def find_recordings(audio_dir: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The wav.scp and utt2spk of a folder. An id is the file's path within it, as in VoxCeleb's trial lists."""
    wav_scp: dict[str, str] = {}
    folders: dict[str, str] = {}
    utt2spk, ignored = {}, []
    root = audio_dir.absolute()
    for path in sorted(Path(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names):
        parts = path.relative_to(root).parts
        if any(part.startswith(".") or part == "__MACOSX" for part in parts):
            continue
        if path.suffix.lower() not in AUDIO_SUFFIXES.split():
            ignored.append("/".join(parts))
            continue
        if len(parts) == 1:
            raise SpkrecError(f"{path} is in no speaker's folder. Move it into a subfolder named for its speaker.")
        if re.search(r"[\n\r\ud800-\udfff]", str(path)):
            raise SpkrecError(f"{str(path)!r} has a line break, or bytes that are not UTF-8, in its name. Rename it.")
        name = re.sub(r'[\s,;"]', "_", "/".join(parts))
        speaker = name.partition("/")[0]
        if name in wav_scp or folders.setdefault(speaker, parts[0]) != parts[0]:
            raise SpkrecError(f"{path} and {wav_scp.get(name, root / folders[speaker])} would share an id. Rename one.")
        wav_scp[name], utt2spk[name] = str(path), speaker
    if not wav_scp:
        raise SpkrecError(f"{audio_dir} has no audio in subfolders. Use one for each speaker, holding {AUDIO_SUFFIXES}")
    if ignored:
        log.warning(
            "ignored %d files whose suffix is not a readable kind of audio: %s", len(ignored), first_few(ignored)
        )
    return wav_scp, utt2spk


def write_data_dir(
    folder: Path, wav_scp: Mapping[str, str], utt2spk: Mapping[str, str], segments: Mapping[str, str] | None = None
) -> None:
    if not segments and (folder / "segments").exists():
        raise SpkrecError(f"{folder} has a segments file from other data. Remove it, or name another folder.")
    spk2utt = defaultdict(list)
    for name, speaker in sorted(utt2spk.items()):
        spk2utt[speaker].append(name)
    lists = {"wav.scp": wav_scp, "utt2spk": utt2spk, "spk2utt": {s: " ".join(u) for s, u in spk2utt.items()}}
    for name, mapping in (lists | ({"segments": segments} if segments else {})).items():
        write_lines(folder / name, (f"{key} {value}" for key, value in sorted(mapping.items())))
