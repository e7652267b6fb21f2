"""The recordings that a user wants searched or learnt from: a file, a folder, or a list.

Such a folder may come from anybody. So a list that merely lies in it never runs a command, and never hides a recording.
"""

import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory, Utterance, chosen_channel
from spkrec.data.ids import as_id
from spkrec.errors import SpkrecError, first_few
from spkrec.io import layouts
from spkrec.io.audio_folders import find_audio, is_audio_file, read_audio_folder
from spkrec.io.data_dir import read_data
from spkrec.io.folders import files_below
from spkrec.io.manifests import is_manifest, read_entries
from spkrec.logs import QuietableLog, quietly

log = QuietableLog(__name__)


def read_recordings(path: Path, channel: int = -1, with_labels: bool = False) -> DataDirectory:
    """As `read_data`, but only a list that the user has named may hold commands."""
    if not path.is_dir():
        return read_data(path, channel, with_labels)
    return _listed(path, channel, with_labels) or read_audio_folder(
        path, None if with_labels else 0, chosen_channel(channel), all_labelled=False
    )


def recordings_to_search(paths: Iterable[Path], channel: int = -1) -> dict[Path, list[Utterance]]:
    """Those of each folder or list. An id that several lists have would not say which one an answer is about."""
    found = {path: _to_search(path, channel) for path in paths}
    everything = [utterance for utterances in found.values() for utterance in utterances]
    ids, sources = Counter(own.id for own in everything), Counter(own.source for own in everything)

    def told_apart(utterance: Utterance, path: Path) -> Utterance:
        if ids[utterance.id] == 1:
            return utterance
        has_own_file = _is_a_file(utterance) and sources[utterance.source] == 1
        return replace(utterance, id=utterance.source if has_own_file else f"{path}:{utterance.id}")

    return {path: [told_apart(utterance, path) for utterance in utterances] for path, utterances in found.items()}


def _to_search(path: Path, channel: int) -> list[Utterance]:
    """A file without an id is called by its path, so that the user can open what an answer names."""
    data = _listed(path, channel, with_labels=False) if path.is_dir() else read_data(path, channel, with_labels=False)
    if not data:
        return [Utterance(str(path / file), str(path / file), chosen_channel(channel)) for file in find_audio(path)]
    if _has_no_ids(path) and len({own.source for own in data.utterances}) == len(data.utterances):
        return [replace(own, id=own.source) if _is_a_file(own) else own for own in data.utterances]
    return data.utterances


def _is_a_file(utterance: Utterance) -> bool:
    return utterance.is_whole and not utterance.is_pipe


def _has_no_ids(path: Path) -> bool:
    """Whether it is a manifest that has only paths, as NeMo's do."""
    return is_manifest(path) and "recording" not in read_entries(path, layouts.WAV_SCP).columns


def require_no_pipe(utterances: list[Utterance], listing: Path) -> None:
    if pipes := [utterance.id for utterance in utterances if utterance.is_pipe]:
        raise SpkrecError(
            f"{listing} would run commands, for {first_few(pipes)}. Read it first. If you trust it, give "
            f"{shlex.quote(str(listing))} itself, and no folder or recording beside it."
        )


def _listed(folder: Path, channel: int, with_labels: bool) -> DataDirectory | None:
    """The folder as a Kaldi data directory. None if it is a folder of recordings."""
    wav_scp = folder / "wav.scp"
    if not wav_scp.exists() or (not wav_scp.stat().st_size and _unlisted(folder, [])):
        return None
    data = read_data(folder, channel, with_labels)
    is_chosen_on_purpose = with_labels and (folder / "utt2spk").exists()
    if not is_chosen_on_purpose and (unlisted := _unlisted(folder, data.utterances)):
        log.warning(
            "%s does not list %s, so the folder's own recordings are used. To use the list, give it in the folder's "
            "place.",
            *(wav_scp, first_few(unlisted)),
        )
        return None
    require_no_pipe(data.utterances, wav_scp)
    return data


def _unlisted(folder: Path, utterances: list[Utterance]) -> list[str]:
    listed = {Path(utterance.source).resolve() for utterance in utterances if not utterance.is_pipe}
    with quietly():
        others = [file for file in files_below(folder) if (folder / file).resolve() not in listed]
    return [str(file) for file in others if is_audio_file(folder / file)]


@dataclass(frozen=True)
class Conversation:
    """A whole recording under its name in RTTM, and what a manifest says about it."""

    recording: Utterance
    parts: tuple[Utterance, ...] = ()  # if only these are to be heard
    num_speakers: int | None = None

    def times(self, rate: int) -> Array | None:
        """(parts, 2) in seconds, for audio at this rate. None stands for the whole recording."""
        times = [
            np.divide((part.start, np.inf if part.end is None else part.end), rate if part.in_samples else 1)
            for part in self.parts
        ]
        return np.array(times) if times else None


def read_conversations(path: Path, channel: int = -1) -> dict[str, Conversation]:
    """By their names in RTTM. That is the id in a list, or a file's path within its folder, without its suffix.

    A manifest without ids calls a file by its name, as NeMo does, unless two files have one name.
    """
    data = read_recordings(path, channel)
    has_parts = is_manifest(path)  # the segments of a data directory are often the reference's own turns
    counts = _speaker_counts(path) if has_parts else [None] * len(data.utterances)
    sources = {utterance.source for utterance in data.utterances}
    by_file_name = _has_no_ids(path) and len({Path(source).stem for source in sources}) == len(sources)
    conversations: dict[str, Conversation] = {}
    for utterance, count in zip(data.utterances, counts, strict=True):
        whole = Utterance(normalize("NFC", _name(utterance, data, by_file_name)), utterance.source, utterance.channel)
        known = conversations.setdefault(whole.id, Conversation(whole, num_speakers=count))
        if known.recording != whole:
            raise SpkrecError(
                f"{path}: {known.recording.source} and {whole.source} would both be called {whole.id} in RTTM. "
                "Give each file, or each channel, a name of its own."
            )
        if known.parts and (count or known.num_speakers):
            raise SpkrecError(
                f"{path} gives num_speakers for several parts of {whole.source}, which are heard together. "
                "Give the recording one line, or remove num_speakers."
            )
        if has_parts:
            conversations[whole.id] = replace(known, parts=(*known.parts, utterance))
    return conversations


def _name(utterance: Utterance, data: DataDirectory, by_file_name: bool) -> str:
    if by_file_name or not utterance.is_whole:
        return utterance.recording or as_id(Path(utterance.source).stem)
    return utterance.id if data.is_list else utterance.id.removesuffix(as_id(Path(utterance.source).suffix))


def _speaker_counts(manifest: Path) -> list[int | None]:
    entries = read_entries(manifest, layouts.WAV_SCP)
    counts = entries.numbers("num_speakers", if_empty=0)
    for line, count in zip(entries.lines, counts, strict=True):
        if count < 0 or not count.is_integer():
            raise entries.error(line, f"num_speakers is {count:g}. Give a whole number from 1, or null.")
    return [int(count) or None for count in counts]
