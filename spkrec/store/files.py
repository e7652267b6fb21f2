"""Writing a file so that it is either whole or untouched, and so that no file of the user's is lost.

The rule: a result may replace an earlier result of its kind. Anything else is replaced only with `force`, or by the
same content.
"""

import filecmp
import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from spkrec.errors import SpkrecError
from spkrec.logs import setting
from spkrec.temporary import TemporaryFile, TemporaryFolderError

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")

Recogniser = Callable[[Path], bool]  # whether a file is an earlier result of the kind that is being written

command_line = ContextVar("command_line", default="")  # of the command that is writing, if there is one


@dataclass
class _Batch:
    """The files of one `together` block, which wait to be renamed."""

    renames: list[tuple[Path, Path]] = field(default_factory=list)
    _leftovers: dict[Path, dict[str, list[Path]]] = field(default_factory=dict)  # by folder, and by their stem
    _listing: threading.Lock = field(default_factory=threading.Lock)

    def remove_leftovers(self, folder: Path, stem: str) -> None:
        """Remove what a killed writer of this target left. A folder is listed once, however many files go into it."""
        with self._listing:
            if folder not in self._leftovers:
                self._leftovers[folder] = {}
                for path in folder.glob(".*.partial"):
                    self._leftovers[folder].setdefault(path.name.rsplit(".", 2)[0], []).append(path)
        for leftover in self._leftovers[folder].pop(stem, []):
            leftover.unlink(missing_ok=True)


_waiting: ContextVar[_Batch | None] = ContextVar("waiting", default=None)


def head(path: Path, size: int = 1 << 16) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def is_hdf5(path: Path) -> bool:
    return path.is_file() and head(path, len(HDF5_MAGIC)) == HDF5_MAGIC


def is_stream(path: Path) -> bool:
    """Whether an output is a device or a pipe, which a rename would destroy."""
    return str(path) in STANDARD_OUTPUT or (path.exists() and not path.is_file() and not path.is_dir())


def dated(path: Path) -> list[int] | None:
    """Size and time of change; None if there is no such file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            return [(status := path.stat()).st_size, status.st_mtime_ns]
    return None


def is_protected(path: Path, is_earlier_result: Recogniser | None = None, force: bool = False) -> bool:
    if force or is_stream(path) or not path.is_file() or not path.stat().st_size:
        return False
    return not (is_earlier_result and is_earlier_result(path))


def overwriting(path: Path, held: str = "something else", can_force: bool = True) -> SpkrecError:
    return SpkrecError(
        f"{path} holds {held}, which would be overwritten. The output is the last argument. "
        + ("Name another, or add `force` to replace it." if can_force else "Name another.")
    )


@contextmanager
def together() -> Iterator[None]:
    """No file that is written inside this block replaces its target until all of them are whole."""
    if _waiting.get() is not None:
        yield
        return
    batch = _Batch()
    try:
        with setting(_waiting, batch):
            yield
        for partial, target in batch.renames:
            partial.replace(target)
    finally:
        for partial, _ in batch.renames:
            partial.unlink(missing_ok=True)


@contextmanager
def replacing(
    path: Path, is_earlier_result: Recogniser | None = None, private: bool = False, force: bool = False
) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename on success. A `private` file can be read by its owner only."""
    if path.is_dir():
        raise SpkrecError(f"{path} is a folder. Name a file, or add `job` to write a shard into it.")
    try:
        with _spooled(path) if is_stream(path) else _beside(path, is_earlier_result, private, force=force) as file:
            yield file
    except (BrokenPipeError, TemporaryFolderError):
        raise
    except OSError as error:
        if error.filename and not str(error.filename).endswith(".partial") and Path(error.filename).is_file():
            raise  # about an input that was being read meanwhile
        raise SpkrecError(
            f"cannot write {path}: {error.strerror or error}. Free some space, or write elsewhere. "
            "Any earlier file there is unchanged."
        ) from None


@contextmanager
def _spooled(path: Path) -> Iterator[BinaryIO]:
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        if str(path) in STANDARD_OUTPUT:  # opening it again would empty a file that the shell appends to
            sys.stdout.flush()
            shutil.copyfileobj(spool, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            with path.open("ab") as device:
                shutil.copyfileobj(spool, device)


@contextmanager
def _beside(path: Path, is_earlier_result: Recogniser | None, private: bool, force: bool) -> Iterator[BinaryIO]:
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # A name has a limit on its length, so a long one is cut, and its hash keeps it apart from similar names.
    stem = f".{target.name[:50]}.{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:8]}"
    partial = target.with_name(f"{stem}.{os.urandom(4).hex()}.partial")
    with together():
        batch = _waiting.get()
        assert batch is not None
        batch.remove_leftovers(target.parent, stem)
        batch.renames.append((partial, target))
        with open(partial, "w+b", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            with suppress(OSError):  # when root changes somebody's file, it stays theirs. Only root may do this.
                owner = target.stat()
                os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
            if target.exists() and not private:
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())  # network disks report that they are full only now
        if is_protected(target, is_earlier_result, force=force) and not filecmp.cmp(partial, target, shallow=False):
            raise overwriting(path)


def write_bytes(
    path: Path, content: bytes, is_earlier_result: Recogniser | None = None, force: bool = False, private: bool = False
) -> None:
    with replacing(path, is_earlier_result, private, force) as file:
        file.write(content)


def write_lines(
    path: Path, lines: Iterable[str], is_earlier_result: Recogniser | None = None, force: bool = False
) -> None:
    with replacing(path, is_earlier_result, force=force) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def write_noted(path: Path, lines: Iterable[str], kind: str, force: bool = False) -> None:
    """For a result that looks just like the user's own files. A hidden note beside it marks it as ours."""
    with together():
        write_lines(path, lines, is_noted(kind), force)
        write_note(path, kind, "ours")


def is_noted(kind: str) -> Recogniser:
    return lambda path: bool(read_note(path, kind))


def note_path(path: Path, purpose: str) -> Path:
    """The hidden file beside `path` in which we note something about it."""
    name = path.name if len(os.fsencode(path.name)) < 200 else hashlib.sha256(os.fsencode(path.name)).hexdigest()
    return path.with_name(f".{name}.{purpose}")


def write_note(path: Path, purpose: str, text: str) -> None:
    """The note also dates `path`, so it no longer counts once another program has replaced that file."""
    batch = _waiting.get()
    waiting = {target: partial for partial, target in batch.renames} if batch else {}
    written = waiting.get(path.resolve(), path)  # a rename keeps the date
    if written.is_file() and not is_stream(path):
        write_lines(note_path(path, purpose), [str(dated(written)), text], lambda _: True)


def read_note(path: Path, purpose: str) -> str:
    with suppress(OSError, ValueError):
        date, text = note_path(path, purpose).read_text().splitlines()
        if path.is_file() and date == str(dated(path)):
            return text
    return ""
