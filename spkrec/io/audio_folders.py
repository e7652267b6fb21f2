"""A folder of audio files as a set of utterances."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path

from spkrec.data.directory import DataDirectory, Utterance
from spkrec.data.ids import as_id
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError, errors_about, first_few
from spkrec.io.audio import HEADERLESS, open_recording
from spkrec.io.folders import files_below
from spkrec.io.specifiers import VECTOR_SUFFIXES
from spkrec.store.files import is_hdf5

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = (
    ".wav .wave .flac .ogg .oga .opus .mp3 .mp2 .m4a .m4b .aac .ac3 .mka .weba .amr .awb .wma .wv .g722 .gsm "
    ".sph .nist .aif .aiff .aifc .au .caf .w64 .rf64 "
    ".mp4 .m4v .mov .mkv .webm .ogv .avi .wmv .asf .flv .3gp .3g2 .mpg .mpeg .mts .m2ts "
) + " ".join(HEADERLESS)


# libsndfile would take some of these for audio, and others come by the thousand.
OTHER_SUFFIXES = (*VECTOR_SUFFIXES, ".mat", ".json", ".jsonl", ".tsv", ".rttm", ".jpg", ".png")


def is_audio_file(path: Path) -> bool:
    """By its suffix if that is known, and otherwise by whether its header can be read."""
    suffix = path.suffix.lower()
    if suffix in AUDIO_SUFFIXES.split():
        return True
    utterance = Utterance("", str(path))
    if suffix in OTHER_SUFFIXES or utterance.is_pipe or not os.path.isfile(path) or is_hdf5(path):  # noqa: PTH113
        return False
    with suppress(SpkrecError), open_recording(utterance, header_only=True):
        return True
    return False


def find_audio(folder: Path) -> list[Path]:
    """The audio files at any depth, relative to `folder`. Hidden files are not audio."""
    paths = files_below(folder)
    audio = [path for path in paths if is_audio_file(folder / path)]
    if not audio:
        raise SpkrecError(f"{folder} has no wav.scp and no audio. Give a folder of recordings, such as WAV or MP3.")
    if ignored := sorted(map(str, set(paths) - set(audio))):
        log.warning("ignored %d files that are not audio: %s", len(ignored), first_few(ignored))
    return audio


def read_audio_folder(
    folder: Path,
    speaker_level: int | None = None,
    channel: int | None = None,
    both_channels: bool = False,
    all_labelled: bool = True,
) -> DataDirectory:
    """The folders at `speaker_level` are the speakers, and the folders inside those are their sessions.

    By default the level is 1, or 0 for a flat folder, which has no labels. An id is the file's path, as in VoxCeleb's
    trial lists, but with the speaker first, as Kaldi needs. Without `all_labelled`, a file may have no speaker.
    """
    paths = find_audio(folder)
    speaker_level = int(any(len(path.parts) > 1 for path in paths)) if speaker_level is None else speaker_level
    utterances: dict[str, Utterance] = {}
    speakers: dict[str, str] = {}
    sessions: dict[str, str] = {}
    folders: dict[str, str] = {}  # each speaker's own name
    for path in paths:
        parts, source = path.parts, str(folder.absolute() / path)
        level = speaker_level if all_labelled or len(parts) > speaker_level else 0
        if len(parts) <= level:
            raise SpkrecError(
                f"{source} is in no speaker's folder. Move it into a subfolder named for its speaker, or run "
                "'spkrec make-data' with another --speaker-level (0 for no labels)."
            )
        if re.search(r"[\n\r\ud800-\udfff]", source):
            raise SpkrecError(f"{source!r} has a line break, or bytes that are not UTF-8, in its name. Rename it.")
        ordered = [parts[level - 1], *parts[: level - 1], *parts[level:]] if level else list(parts)
        name, speaker = as_id("/".join(ordered)), as_id(ordered[0])
        if name in utterances or (level and folders.setdefault(speaker, ordered[0]) != ordered[0]):
            other = utterances[name].source if name in utterances else folder / folders[speaker]
            raise SpkrecError(f"{source} and {other} would share an id. Rename one.")
        if both_channels and (count := _count_channels(source)) > 1:
            # The sides of a call are different people, and nothing says which one is the folder's speaker.
            for side in range(count):
                side_id = f"{name}-{chr(ord('a') + side)}"
                utterances[side_id], sessions[side_id] = Utterance(side_id, source, side), name
            continue
        utterances[name] = Utterance(name, source, channel)
        if level:
            speakers[name] = speaker
        if level and len(parts) > level + 1:
            sessions[name] = as_id("/".join(ordered[: level + 1]))
    return DataDirectory(folder, list(utterances.values()), Labels(speakers, sessions, path=folder))


def _count_channels(source: str) -> int:
    """Channels that all hold the same sound count as one."""
    utterance = Utterance("", source)
    with errors_about(source):
        with open_recording(utterance, header_only=True) as recording:
            if recording.channels == 1:
                return 1
        with open_recording(utterance) as recording:
            return recording.channels if recording.only_channel is None else 1
