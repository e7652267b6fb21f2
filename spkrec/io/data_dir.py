"""Reading and writing Kaldi data directories."""

import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from spkrec.data.directory import DataDirectory, Utterance, chosen_channel
from spkrec.data.ids import as_id, require_single_words
from spkrec.errors import SpkrecError, errors_about
from spkrec.io import layouts
from spkrec.io.audio import seconds_of
from spkrec.io.audio_folders import is_audio_file, read_audio_folder
from spkrec.io.lists import SESSION_LISTS, read_labels, with_sessions_of
from spkrec.io.manifests import (
    Entries,
    is_manifest,
    located_paths,
    manifest_labels,
    read_entries,
    read_utterances,
    utterance_ids,
)
from spkrec.io.numpy_files import npy_files
from spkrec.io.tables import Table
from spkrec.io.text import text_blocks
from spkrec.logs import quietly
from spkrec.store import files
from spkrec.store.archive import is_archive

log = logging.getLogger(__name__)

OWN_LISTS = ("wav.scp", "utt2spk", "spk2utt", *SESSION_LISTS)
# Kaldi's rules allow no channel in segments, so one side of a call is written as this pipe. We read it without sox.
ONE_CHANNEL = "sox {} -t wav -e signed -b 16 - remix {} |"
ONE_CHANNEL_PATTERN = re.compile(
    re.escape(ONE_CHANNEL).replace(r"\{\}", "{}").format(r"('[^']*'|[-\w@%+=:,./]+)", r"([1-9]\d?)")
)


def holds_audio(path: Path) -> bool:
    """Whether a path is one that `read_data` takes, and not vectors or an archive."""
    if path.is_dir():
        with quietly():  # whoever then reads the folder says what is odd about it
            return (path / "wav.scp").exists() or not (is_archive(path) or npy_files(path))
    return path.name == "wav.scp" or is_audio_file(path) or is_manifest(path)


def read_data(path: Path, channel: int = -1, with_labels: bool = True) -> DataDirectory:
    """A data directory, a wav.scp, a manifest, a folder of audio, or one audio file.

    `channel` serves where the lists give none. As in Kaldi, -1 demands mono.
    """
    own_channel = chosen_channel(channel)
    if path.is_dir() and not (path / "wav.scp").exists():
        return read_audio_folder(path, None if with_labels else 0, own_channel, all_labelled=False)
    if is_audio_file(path) and not path.is_dir():
        return DataDirectory(path, [Utterance(as_id(path.name), str(path), own_channel)])
    wav_scp = path / "wav.scp" if path.is_dir() else path
    entries = read_entries(wav_scp, layouts.WAV_SCP)
    ids = utterance_ids(entries, "recording")
    utterances = [_without_sox(u) for u in read_utterances(entries, ids, located_paths(entries), own_channel)]
    labels, folder = manifest_labels(entries, ids), wav_scp.parent
    if wav_scp.name == "wav.scp":
        if (folder / "segments").exists():
            utterances = _read_segments(folder / "segments", {utterance.id: utterance for utterance in utterances})
        if with_labels:
            labels = read_labels(folder) if (folder / "utt2spk").exists() else with_sessions_of(folder, labels)
    require_single_words((utterance.id for utterance in utterances), path)
    return DataDirectory(path, utterances, labels.without_placeholders(), is_list=True)


def _without_sox(utterance: Utterance) -> Utterance:
    match = ONE_CHANNEL_PATTERN.fullmatch(utterance.source)
    return replace(utterance, source=match[1].strip("'"), channel=int(match[2]) - 1) if match else utterance


def _read_segments(path: Path, recordings: Mapping[str, Utterance]) -> list[Utterance]:
    table = Table(path, layouts.SEGMENTS)
    places = table.places if table.reading.header or table.reading.is_given else table.places | {"channel": 4}
    rows = list(table.rows())  # only some of them may have a channel
    for line, cells in rows:
        if not 4 <= len(cells) <= max(5, table.reading.width):
            raise table.error(line, f"found {len(cells)} fields. Write 'utterance recording start end [channel]'.")
    columns = {role: ["".join(cells[place : place + 1]) for _, cells in rows] for role, place in places.items()}
    for (line, _), name in zip(rows, columns["recording"], strict=True):
        if name not in recordings:
            raise table.error(line, f"recording {name} is not in wav.scp. Add it, or remove the segment.")
    sources = [recordings[name].source for name in columns["recording"]]
    entries = Entries(path, [row.line for row in rows], columns, False)
    utterances = read_utterances(entries, utterance_ids(entries, "utterance"), sources, None)
    return [u if u.channel is not None else replace(u, channel=recordings[u.recording].channel) for u in utterances]


def with_other_lists(data: DataDirectory) -> DataDirectory:
    """Also read the lists that we do not use, such as text and spk2gender, so that a copy can keep them."""
    folder = Path(data.path)
    paths = [path for pattern in ("text", "utt2*", "spk2*") for path in sorted(folder.glob(pattern))]
    lists = {}
    for path in paths:
        if path.name not in OWN_LISTS and path.is_file() and not path.suffix:
            rows = (line.split(None, 1) for line in "".join(text_blocks(path)).split("\n") if line.strip())
            lists[path.name] = {row[0]: "".join(row[1:]).strip() for row in rows}
    return replace(data, other_lists=lists)


def write_data(folder: Path, data: DataDirectory, force: bool = False) -> None:
    """Write all the lists, or none. An utterance without a label is its own speaker, as in Kaldi."""
    ids, labels = data.ids, data.labels
    utt2spk = {name: as_id(labels.speakers.get(name, name)) for name in sorted(ids)}
    if len(set(utt2spk.values())) < len({labels.speakers.get(name, name) for name in ids}):
        raise SpkrecError(f"{labels.path}: two speakers' names differ only in spaces or punctuation. Rename one.")
    spk2utt = defaultdict(list)
    for name, speaker in utt2spk.items():
        spk2utt[speaker].append(name)
    lists = _audio_lists(data.utterances) | {
        "utt2spk": utt2spk,
        "spk2utt": {s: " ".join(u) for s, u in spk2utt.items()},
    }
    if not labels.sessions.keys().isdisjoint(ids):
        lists["utt2session"] = {name: as_id(labels.session(name)) for name in ids}
    if not labels.originals.keys().isdisjoint(ids):
        lists["utt2uniq"] = {name: labels.original(name) for name in ids}
    for file, values in data.other_lists.items():
        keys = spk2utt if file.startswith("spk2") else utt2spk
        if keys.keys() <= values.keys():
            lists[file] = {key: values[key] for key in keys}
        else:
            log.warning("%s is not written, because it would not cover all of %s", file, folder)

    stale = [folder / name for name in OWN_LISTS if name not in lists and (folder / name).exists()]
    for path in (path for path in stale if files.is_protected(path, force=force)):
        raise SpkrecError(f"{folder} has a {path.name} file from other data. Name another folder, or add `force`.")
    with files.together():
        for name, mapping in lists.items():
            files.write_lines(folder / name, (f"{key} {value}" for key, value in sorted(mapping.items())), force=force)
    for path in stale:
        path.unlink()
    if not sorts_like_kaldi(utt2spk):
        log.warning(
            "Kaldi's scripts will refuse %s, because its utterance ids do not begin with their speaker's", folder
        )


def sorts_like_kaldi(utt2spk: Mapping[str, str]) -> bool:
    """Kaldi needs the utterances, once sorted, to be in the order of their speakers too."""
    return all(first <= second for first, second in pairwise(utt2spk[name] for name in sorted(utt2spk)))


def _audio_lists(utterances: list[Utterance]) -> dict[str, dict[str, str]]:
    """wav.scp and, if any utterance is only a part of its recording, segments."""

    def source(utterance: Utterance) -> str:
        if utterance.is_pipe:
            return utterance.source
        path = str(Path(utterance.source).absolute())
        return path if utterance.channel is None else ONE_CHANNEL.format(shlex.quote(path), utterance.channel + 1)

    if all(u.is_whole and not (u.is_pipe and u.channel is not None) for u in utterances):
        return {"wav.scp": {utterance.id: source(utterance) for utterance in utterances}}
    recordings: dict[str, str] = {}  # the id, by source
    taken, segments = set[str](), {}
    for utterance in utterances:
        if (own_source := source(utterance)) not in recordings:
            name = utterance.recording if utterance.recording and utterance.recording not in taken else utterance.id
            recordings[own_source] = name = f"{name}-{len(taken)}" if name in taken else name
            taken.add(name)
        times = utterance.start, utterance.end
        if utterance.end is None or utterance.in_samples:
            with errors_about(utterance.source):
                times = seconds_of(utterance)
        channel = f" {utterance.channel}" if utterance.is_pipe and utterance.channel is not None else ""
        segments[utterance.id] = f"{recordings[own_source]} {times[0]:.10g} {times[1]:.10g}{channel}"
    return {"wav.scp": {name: source for source, name in recordings.items()}, "segments": segments}
