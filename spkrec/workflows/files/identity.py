"""What a path stands for, and whether that has changed. This is how a rerun knows what it may keep."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spkrec.data.directory import Utterance
from spkrec.data.ids import fingerprint
from spkrec.io.data_dir import OWN_LISTS, read_data
from spkrec.io.kaldi import scp_entries
from spkrec.io.numpy_files import npy_files
from spkrec.io.recordings import read_recordings
from spkrec.io.specifiers import Specifier
from spkrec.logs import quietly
from spkrec.store.archive import is_archive, kind_of, open_shard
from spkrec.store.files import dated
from spkrec.store.shards import Job, shard_files, share


def member_files(path: Path, are_vectors: bool = False) -> list[Path]:
    """The files that reading `path` may open, audio aside."""
    if are_vectors:
        specifier = Specifier.parse(path)
        path = specifier.path
        if specifier.is_scp and path.is_file():
            return [path, *dict.fromkeys(file for _, file, _ in scp_entries(path))]
    folder = path if path.is_dir() else path.parent if path.name in ("wav.scp", "utt2spk") else None
    lists = [folder / name for name in OWN_LISTS if (folder / name).exists()] if folder else []
    if not path.is_dir():
        return list(dict.fromkeys([path, *lists]))
    if are_vectors:
        return shard_files(path) or list(npy_files(path).values()) or lists
    return lists or shard_files(path)


def content(files: Iterable[Path]) -> str:
    """It follows content and not dates, so a list that is written again with the same lines changes nothing."""

    def of(path: Path) -> str:
        if not path.is_file():  # a pipe can be read only once, and is never the same twice
            return os.urandom(8).hex()
        if kind_of(path):
            return open_shard(path).fingerprint
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() + (path.stem if path.suffix == ".npy" else "")

    return fingerprint([of(path) for path in files])


def audio_identity(data: Path, job: Job | None, are_recordings: bool = False) -> str:
    """Audio is too large to hash, so dates serve: those of each file, or of every file that a pipe's words name.

    `are_recordings` is for the commands that read their audio with `read_recordings`.
    """

    def files(utterance: Utterance) -> list[str]:
        if not utterance.is_pipe:
            return [utterance.source]
        with suppress(ValueError):
            return [part for word in shlex.split(utterance.source) for part in {word, *re.split("[|<=;]", word)}]
        return utterance.source.split()

    if is_archive(data) and not (data / "wav.scp").exists():
        return ""
    with quietly():  # the command itself says what is odd
        utterances = (read_recordings(data) if are_recordings else read_data(data, with_labels=False)).utterances
    mine = (utterances[index] for index in share(job, len(utterances)))
    dates = [sorted(filter(None, (dated(Path(name)) for name in files(utterance)))) for utterance in mine]
    return fingerprint([list(vars(utterance).values()) for utterance in utterances], dates)
