"""What a path stands for, and whether that has changed. This is how a rerun knows what it may keep."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spkrec.io.archive import fingerprint, open_shard
from spkrec.io.data_dir import Cut
from spkrec.io.files import is_hdf5
from spkrec.io.kaldi import scp_entries
from spkrec.io.shards import shard_files


def member_files(path: Path) -> list[Path]:
    """The files that reading `path` opens, audio aside."""
    if path.is_dir():
        lists = [path / name for name in ("wav.scp", "segments", "utt2spk", "spk2utt")]
        return shard_files(path) or [file for file in lists if file.exists()]
    return [path]


def vector_files(path: Path) -> list[Path]:
    """`member_files`, and the archives that an .scp of vectors points into."""
    if path.suffix.lower() == ".scp" and path.is_file():
        return [path, *dict.fromkeys(ark for _, ark, _ in scp_entries(path))]
    return member_files(path)


def content(files: Iterable[Path]) -> str:
    """Follows content, not dates, so a list that is written again with the same lines changes nothing."""

    def of(path: Path) -> str:
        if not path.is_file():  # a pipe can be read once only, and is never the same twice
            return os.urandom(8).hex()
        if is_hdf5(path):
            return open_shard(path).fingerprint
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return fingerprint([of(path) for path in files])


def dated(path: Path) -> tuple[int, int] | None:
    """Size and time of change; None if there is no such file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return (status := path.stat()).st_size, status.st_mtime_ns
    return None


def audio_identity(cuts: Iterable[Cut]) -> str:
    """Audio is too large to hash, so dates serve: of each file, or of every file that a pipe's words name."""

    def files(cut: Cut) -> list[str]:
        if not cut.is_pipe:
            return [cut.source]
        with suppress(ValueError):
            return [part for word in shlex.split(cut.source) for part in {word, *re.split("[|<=;]", word)}]
        return cut.source.split()

    return fingerprint([(vars(cut), sorted(filter(None, (dated(Path(name)) for name in files(cut))))) for cut in cuts])
