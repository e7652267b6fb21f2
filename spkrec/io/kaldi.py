"""Kaldi's vectors, matrices, archives and PLDA files, binary or text. Nothing in them is ever executed."""

import functools
import gzip
import io
import math
import os
import re
import shutil
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedRandom, BufferedReader
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, errors_about
from spkrec.io.layouts import WAV_SCP
from spkrec.io.lists import read_map
from spkrec.store.files import replacing, together, write_bytes
from spkrec.temporary import TemporaryFile

FLOAT, DOUBLE = np.dtype("<f4"), np.dtype("<f8")
TYPES: dict[bytes, tuple[np.dtype[Any], int]] = {
    b"FV ": (FLOAT, 1),
    b"DV ": (DOUBLE, 1),
    b"FM ": (FLOAT, 2),
    b"DM ": (DOUBLE, 2),
}
WORD, REST_OF_WORD = re.compile(rb"\s*(\S*)(\s?)"), re.compile(rb"(\S*)(\s?)")
GZIP_MAGIC = b"\x1f\x8b"
MAX_TOKEN = 4096
MAX_TEXT_BYTES = 1 << 27  # of one object


@functools.lru_cache(maxsize=16)  # an archive repeats one header many thousand times
def _shape(header: bytes) -> tuple[int, ...]:
    marks, shape = zip(*struct.iter_unpack("<bi", header), strict=True)
    if set(marks) != {4} or min(shape) < 0:
        raise SpkrecError("the file is damaged: a size is not valid. Copy it again.")
    return shape


class Reader:
    def __init__(self, file: BufferedReader | BufferedRandom) -> None:
        self.file, self.size = file, os.fstat(file.fileno()).st_size

    def token(self) -> str:
        """The next word, and the one space after it; empty at the end of the file."""
        word = b""
        while buffered := self.file.peek(1):
            match = (REST_OF_WORD if word else WORD).match(buffered)
            assert match
            self.file.read(match.end())
            word += match[1]
            if (word and match[2]) or len(word) > MAX_TOKEN:
                break
        text = word.decode("utf-8", "replace").removeprefix("\ufeff")
        if len(word) > MAX_TOKEN or "\ufffd" in text or "\0" in text:
            raise SpkrecError("this is not in Kaldi's format, or it is damaged. Check the order of the arguments.")
        return text or (self.token() if word else "")

    def starts_binary(self) -> bool:
        return self.file.peek(1)[:1] == b"\0" and self.file.read(2) == b"\0B"

    def array(self, binary: bool) -> Array:
        return self._binary() if binary else self._text()

    def entry(self, key: str) -> Array:
        try:
            return self.array(self.starts_binary())
        except SpkrecError as error:
            raise SpkrecError(f"at {key[:80]}: {error}") from None

    def _exactly(self, count: int) -> bytes:
        # Checked first, so that an absurd header allocates nothing.
        data = b"" if count > MAX_TOKEN and count > self.size - self.file.tell() else self.file.read(count)
        if len(data) != count:
            raise SpkrecError(f"the file is truncated or damaged: it should go on for {count:,} bytes. Copy it again.")
        return data

    def _binary(self) -> Array:
        if (tag := self._exactly(3)) in (b"CM ", b"CM2", b"CM3"):
            return self._compressed(tag)
        if tag not in TYPES:
            raise SpkrecError(f"found {tag!r} where a vector or a matrix of floats should be. Is it one?")
        dtype, rank = TYPES[tag]
        shape = _shape(self._exactly(5 * rank))
        return np.ndarray(shape, dtype, self._exactly(math.prod(shape) * dtype.itemsize))

    @np.errstate(all="ignore")  # NaN is refused later, by name
    def _compressed(self, tag: bytes) -> Array:
        """A matrix of 8-bit or 16-bit steps within a range. In "CM ", each column has its own quartiles."""
        low, span, rows, columns = struct.unpack("<ffii", self._exactly(16 if tag == b"CM " else 17)[-16:])
        if min(rows, columns) < 0:
            raise SpkrecError("the file is damaged: a size is not valid. Copy it again.")

        def steps(dtype: str, *shape: int) -> Array:
            return np.ndarray(shape, dtype, self._exactly(math.prod(shape) * int(dtype[-1])))

        if tag != b"CM ":
            fractions = steps("<u2", rows, columns) / 65535 if tag == b"CM2" else steps("u1", rows, columns) / 255
            return (low + span * fractions).astype(np.float32)
        quartiles = low + span * (steps("<u2", columns, 4) / 65535)
        pairs = zip(steps("u1", columns, rows), quartiles, strict=True)
        return np.array([np.interp(column, [0, 64, 192, 255], marks) for column, marks in pairs], np.float32).T

    def _text(self) -> Array:
        """Numbers in brackets, a line for each row; or one bare line of them."""
        lines = [self.file.readline(MAX_TEXT_BYTES).removeprefix(b"\xef\xbb\xbf")]
        size = len(lines[0])
        while b"[" in lines[0] and b"]" not in lines[-1]:
            lines.append(self.file.readline(MAX_TEXT_BYTES))
            size += len(lines[-1])
            if not lines[-1] or size > MAX_TEXT_BYTES:
                raise SpkrecError("the file is truncated: a '[' is never closed. Copy it again.")
        rows = [row for line in lines if (row := line.replace(b"[", b" ").replace(b"]", b" ").split())]
        try:
            values = np.array([[float(cell) for cell in row] for row in rows])
        except ValueError:
            raise SpkrecError(
                "expected Kaldi's text, such as 'id [ 1.5 -2 3 ]', with spaces and decimal points. Is it that file?"
            ) from None
        return values[0] if len(rows) == 1 else values


@contextmanager
def _reading(path: Path) -> Iterator[Reader]:
    with errors_about(path), path.open("rb") as file, ExitStack() as stack:
        if file.peek(2)[:2] != GZIP_MAGIC:
            yield Reader(file)
            return
        plain = stack.enter_context(TemporaryFile())
        try:
            shutil.copyfileobj(gzip.GzipFile(fileobj=file), plain)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise SpkrecError(f"the file is truncated or damaged ({error}). Copy it again.") from None
        plain.seek(0)
        yield Reader(io.BufferedReader(plain))


def read_ark(path: Path) -> Iterator[tuple[str, Array]]:
    with _reading(path) as reader:
        while key := reader.token():
            yield key, reader.entry(key)


def scp_entries(path: Path) -> list[tuple[str, Path, int]]:
    """Each id with its file and offset. A relative path is tried from here, as in Kaldi, then from the list."""
    entries, files = [], {}
    for key, place in read_map(path, WAV_SCP).items():
        if place.endswith("|"):
            raise SpkrecError(f"{path}: {key} is a command, and only a wav.scp may run one. Write an archive first.")
        match = re.fullmatch(r"(.*):([0-9]{1,18})", place)
        name, offset = (match[1], int(match[2])) if match else (place, 0)
        if name not in files:
            files[name] = Path(name) if os.path.isfile(name) else path.parent / name  # noqa: PTH113
            if not os.path.isfile(files[name]):  # noqa: PTH113
                raise SpkrecError(f"{path}: {key} points to {name[:200]}, which does not exist. Correct the path.")
        entries.append((key, files[name], offset))
    return entries


def read_scp(path: Path) -> Iterator[tuple[str, Array]]:
    for ark, entries in groupby(scp_entries(path), lambda entry: entry[1]):
        with errors_about(path), _reading(ark) as reader:
            for key, _, offset in entries:
                if offset >= reader.size:
                    raise SpkrecError(f"the file is truncated: it ends before {key}. Copy it again.")
                reader.file.seek(offset)
                yield key, reader.entry(key)


@np.errstate(invalid="ignore")  # NaN is refused later, by name
def read_array(path: Path) -> Array:
    """A file with one vector or matrix, such as mean.vec or transform.mat."""
    with _reading(path) as reader:
        return reader.array(reader.starts_binary()).astype(np.float64)


@np.errstate(invalid="ignore")
def read_plda(path: Path) -> tuple[Array, Array, Array]:
    """The mean, the transform and psi."""
    with _reading(path) as reader:
        binary = reader.starts_binary()
        if reader.token() != "<Plda>":
            raise SpkrecError("this is not a Kaldi PLDA file: it does not start with <Plda>. Check the arguments.")
        mean, transform, psi = (reader.array(binary).astype(np.float64) for _ in range(3))
        transform = np.atleast_2d(transform)
        if reader.token() != "</Plda>" or not mean.shape == psi.shape == transform.shape[:1] == transform.shape[1:]:
            raise SpkrecError("the PLDA model is truncated or damaged. Copy it again.")
    return mean, transform, psi


def _binary(values: Array) -> bytes:
    tag = (b"D" if values.dtype == np.float64 else b"F") + (b"V " if values.ndim == 1 else b"M ")
    return tag + b"".join(struct.pack("<bi", 4, size) for size in values.shape) + values.astype(TYPES[tag][0]).tobytes()


def write_array(path: Path, values: Array, force: bool = False) -> None:
    write_bytes(path, b"\0B" + _binary(values), force=force)


def write_plda(path: Path, mean: Array, transform: Array, psi: Array, force: bool = False) -> None:
    write_bytes(path, b"\0B<Plda> " + b"".join(map(_binary, (mean, transform, psi))) + b"</Plda> ", force=force)


def write_ark(
    path: Path, ids: Sequence[str], vectors: Array, text: bool = False, scp: Path | None = None, force: bool = False
) -> None:
    with together(), ExitStack() as stack:
        index = stack.enter_context(replacing(scp, force=force)) if scp else None
        file, location = stack.enter_context(replacing(path, force=force)), path.absolute()
        for key, vector in zip(ids, vectors, strict=True):
            file.write(f"{key} ".encode())
            if index:
                index.write(f"{key} {location}:{file.tell()}\n".encode())
            file.write(f" [ {' '.join(map(str, vector))} ]\n".encode() if text else b"\0B" + _binary(vector))
