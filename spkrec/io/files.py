"""Writing a file so that it is either whole or untouched."""

import glob
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from spkrec.errors import SpkrecError

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"


def is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(HDF5_MAGIC)) == HDF5_MAGIC


def is_archive(path: Path) -> bool:
    """An HDF5 file, or a folder, which may hold shards."""
    return path.is_dir() or is_hdf5(path)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename on success. What a killed writer left is cleared by the next one."""
    if path.is_dir():
        raise SpkrecError(f"{path} is a folder. Name a file, or add --job to write a shard into it.")
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which a rename would destroy
            with tempfile.TemporaryFile() as spool, path.open("wb") as device:
                yield spool
                spool.seek(0)
                shutil.copyfileobj(spool, device)
        else:
            with _beside(path.resolve()) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename and not str(error.filename).endswith(".partial") and Path(error.filename).is_file():
            raise  # about an input that was being read meanwhile
        raise SpkrecError(
            f"cannot write {path}: {error.strerror or error}. Free some space, or write elsewhere. "
            "Any earlier file there is unchanged."
        ) from None


@contextmanager
def _beside(target: Path) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name[:60]}."
    for leftover in target.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.partial"):
        leftover.unlink(missing_ok=True)
    partial = target.with_name(f"{prefix}{os.urandom(4).hex()}.partial")
    try:
        with partial.open("w+b") as file:
            if target.exists():
                shutil.copymode(target, partial)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())  # network disks report that they are full only now
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def require_same_sort(path: Path, what: str, ends_line: Callable[[str], bool]) -> None:
    """A forgotten or swapped argument must not cost the user a file. `ends_line` knows the last field of `what`."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            cells = file.readline(1 << 16).decode(errors="replace").split()
        if len(cells) < 3 or not ends_line(cells[-1]):
            raise overwriting(path, "something else", what)


def overwriting(path: Path, held: str, what: str) -> SpkrecError:
    return SpkrecError(
        f"{path} holds {held}, and would be overwritten by {what}. "
        "The output is the last argument. If you mean it, delete the file first."
    )


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
