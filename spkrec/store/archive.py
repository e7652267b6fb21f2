"""The one writer and the one reader of HDF5 archives: stamps, fingerprints and folders of shards."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from spkrec import __version__
from spkrec.arrays import Array
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import Lineage
from spkrec.errors import SpkrecError, first_few
from spkrec.resources import require_memory
from spkrec.store.files import command_line, is_hdf5, is_protected, overwriting, replacing
from spkrec.store.guarded_file import GuardedFile
from spkrec.store.shards import Job, shard_files, shard_path

FORMAT_VERSION = 2
CHUNK_BYTES = 1 << 16
KINDS = {
    "features": "features (from extract-mfcc)",
    "statistics": "statistics (from accumulate-stats)",
    "vectors": "vectors (from extract-ivectors, extract-embeddings or copy)",
    "ubm": "a UBM (from train-ubm)",
    "tvm": "an i-vector extractor (from train-tvm)",
    "backend": "a back end (from train-plda, adapt-plda or import-kaldi)",
    "system": "a system (from build-system)",
    "gallery": "a gallery (from enroll)",
    "scores": "scores (from score)",
    "calibration": "a calibration (from calibrate train)",
    "sweep": "a sweep (from sweep-adaptation)",
    "accumulator": "an accumulator (from a step of training)",
}
# Only these record the command that made them. People share the others, and a command line holds private paths.
WORKING_DATA = ("features", "statistics", "vectors", "scores", "sweep")


@dataclass(frozen=True)
class Stamp:
    """What an archive says about itself. `run` identifies the inputs that all shards of a folder must share."""

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    lineage: Lineage = field(default_factory=dict)
    run: str = ""


class Writer:
    def __init__(self, stream: BinaryIO) -> None:
        self._guard = GuardedFile(stream)
        self._digests: dict[str, Any] = {}
        with self._guard.held():
            self._file = h5py.File(self._guard, "w")  # given a Python file, HDF5 takes no lock

    def put(self, name: str, values: Array | float) -> None:
        array = np.asarray(values, order="C")
        with self._guard.held():
            self._file[name] = array
        self._digests[name] = hashlib.sha256(array.data)

    def put_text(self, name: str, texts: Sequence[str]) -> None:
        with self._guard.held():
            self._file.create_dataset(name, data=np.array(texts, object), dtype=h5py.string_dtype())
        self._digests[name] = hashlib.sha256("\n".join(texts).encode())

    def append(self, name: str, rows: Array) -> None:
        rows, shape = np.ascontiguousarray(rows), rows.shape[1:]
        with self._guard.held():
            if name not in self._file:
                chunks = (max(1, CHUNK_BYTES // (rows.itemsize * int(np.prod(shape)))), *shape)
                self._file.create_dataset(name, (0, *shape), rows.dtype, maxshape=(None, *shape), chunks=chunks)
            dataset = self._file[name]
            dataset.resize(len(dataset) + len(rows), axis=0)
            dataset[len(dataset) - len(rows) :] = rows
            del dataset  # closing it writes too
        self._digests.setdefault(name, hashlib.sha256()).update(rows)

    def content(self) -> dict[str, str]:
        return {name: digest.hexdigest() for name, digest in self._digests.items()}

    def close(self, attributes: Mapping[str, Any]) -> None:
        with self._guard.held(), self._file:
            self._file.attrs.update(attributes)


def is_archive(path: Path) -> bool:
    """An HDF5 file, or a folder of them."""
    return bool(shard_files(path)) if path.is_dir() else is_hdf5(path)


def _attribute(path: Path, name: str, if_damaged: str | None = None) -> str | None:
    if not is_hdf5(path):
        return None
    with suppress(SpkrecError), _reading(path) as file:
        return file.attrs.get(name)
    return if_damaged


def kind_of(path: Path) -> str | None:
    """What an archive holds. None for any other file or folder."""
    return _attribute(next(iter(shard_files(path)), path) if path.is_dir() else path, "kind")


def require_replaceable(path: Path, kind: str, can_force: bool = True) -> None:
    """A forgotten or swapped argument must not cost the user a file of another kind."""
    if is_protected(path) and (held := _attribute(path, "kind", if_damaged=kind)) != kind:
        raise overwriting(path, KINDS.get(str(held), "something else"), can_force)


@contextmanager
def create(path: Path, stamp: Stamp, job: Job | None = None, is_copy: bool = False) -> Iterator[Writer]:
    """Write an archive, or one shard of it. The fingerprint covers the data and settings, not the file's bytes.

    A copy is not a result, so it may replace only the same content.
    """
    path = shard_path(path, job)
    attributes: dict[str, Any] = {}
    require_replaceable(path, stamp.kind)

    def may_go(old: Path) -> bool:
        return not is_copy or _attribute(old, "fingerprint") == attributes["fingerprint"]

    with replacing(path, may_go, private=stamp.kind == "gallery") as stream:
        writer = Writer(stream)
        try:
            yield writer
            attributes = {
                "kind": stamp.kind,
                "format_version": FORMAT_VERSION,
                "spkrec_version": __version__,
                "command": command_line.get() if stamp.kind in WORKING_DATA else "",
                "settings": json.dumps(stamp.settings),
                "lineage": json.dumps(stamp.lineage),
                "fingerprint": fingerprint(stamp.kind, stamp.settings, stamp.lineage, writer.content()),
                "run": stamp.run,
                "job": tuple(job or (1, 1)),
            }
        finally:
            writer.close(attributes)


@contextmanager
def _reading(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise SpkrecError(f"{path} is truncated or damaged ({error}). Make or copy it again.") from None


@dataclass(frozen=True)
class Archive:
    """One file, or the shards of a folder in job order. No file is held open."""

    path: Path
    stamp: Stamp
    fingerprint: str
    version: int
    command: str
    job: Job
    files: tuple[Path, ...]

    @property
    def lineage(self) -> Lineage:
        """What made this data; for a model, itself too."""
        own = {self.stamp.kind: self.fingerprint} if self.stamp.kind in ("ubm", "tvm", "backend") else {}
        return self.stamp.lineage | own

    def read(self, name: str, shard: int = 0, rows: slice | tuple[()] = ()) -> Array:
        path = self.files[shard]
        with _reading(path) as file:
            dataset = file[name]
            if rows == ():
                require_memory(dataset.nbytes, f"{path}: '{name}'", "If that is not its true size, it is damaged.")
            return dataset.asstr()[rows] if dataset.dtype.kind == "O" else dataset[rows]

    def shapes(self, shard: int = 0) -> dict[str, tuple[int, ...]]:
        with _reading(self.files[shard]) as file:
            return {name: dataset.shape for name, dataset in file.items()}

    def parameter(self, name: str) -> Array:
        values = self.read(name)
        if not np.isfinite(values).all():
            raise SpkrecError(f"{self.path} has NaN or infinity in '{name}'. Train it again.")
        return values


def open_archive(path: Path, *kinds: str, run: str | None = None) -> Archive:
    """Open an archive of one of `kinds`, or of any. A folder must hold exactly the shards of one run."""
    archive = _open_folder(path, kinds, run) if path.is_dir() else open_shard(path, *kinds)
    if archive.job.total != len(archive.files):
        raise SpkrecError(f"{path} is only shard {archive.job}. Name its folder, {path.parent}, to read them all.")
    return archive


def open_shard(path: Path, *kinds: str) -> Archive:
    wanted = " or ".join(KINDS[kind] for kind in kinds) or "an archive"
    if not path.exists():
        raise SpkrecError(f"{path} does not exist; expected {wanted}. Check the path.")
    if not is_hdf5(path):
        raise SpkrecError(f"{path} is not an HDF5 file; expected {wanted}. Check the order of the arguments.")
    with _reading(path) as file:
        attrs = file.attrs
        if "format_version" not in attrs:
            raise SpkrecError(f"{path} was not written by spkrec; expected {wanted}. Vectors can also be .npz or .ark.")
        if attrs["format_version"] > FORMAT_VERSION:
            raise SpkrecError(
                f"{path} has format version {attrs['format_version']}, and spkrec {__version__} reads up to "
                f"{FORMAT_VERSION}. Upgrade spkrec."
            )
        if kinds and attrs["kind"] not in kinds:
            raise SpkrecError(f"{path} holds {KINDS[attrs['kind']]}, not {wanted}. Check the order of the arguments.")
        stamp = Stamp(attrs["kind"], json.loads(attrs["settings"]), json.loads(attrs["lineage"]), attrs["run"])
        job = Job(*attrs["job"].tolist())
        return Archive(path, stamp, attrs["fingerprint"], int(attrs["format_version"]), attrs["command"], job, (path,))


def _open_folder(folder: Path, kinds: Sequence[str], run: str | None) -> Archive:
    shards = [open_shard(path, *kinds) for path in shard_files(folder)]
    if not shards:
        wanted = " or ".join(KINDS[kind] for kind in kinds) or "an archive"
        raise SpkrecError(f"{folder} holds no shards; expected {wanted}. Run the jobs, or check the arguments.")
    newest = max(shards, key=lambda shard: (shard.stamp.run == run, shard.path.stat().st_mtime_ns))
    stamp, total = replace(newest.stamp, run=run or newest.stamp.run), newest.job.total
    by_number: dict[int, Archive] = {}
    for shard in shards:
        number = shard.job.number
        if shard.stamp != stamp or shard.job.total != total:
            remedy = (
                f"Rerun --job {number}/{total}" if shard.path.stem == str(number) and number <= total else "Delete it"
            )
            raise SpkrecError(f"{shard.path} is left from another {'iteration' if run else 'run'}. {remedy}.")
        if number in by_number:
            raise SpkrecError(f"{by_number[number].path} and {shard.path} are both shard {shard.job}. Delete one.")
        by_number[number] = shard
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in by_number]:
        raise SpkrecError(f"{folder} lacks {len(missing)} of {total} shards. Rerun --job {first_few(missing, 10)}.")
    shards = [by_number[number] for number in sorted(by_number)]
    content = fingerprint([shard.fingerprint for shard in shards])
    return replace(shards[0], path=folder, fingerprint=content, files=tuple(shard.path for shard in shards))
