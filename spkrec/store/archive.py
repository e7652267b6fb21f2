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
from spkrec.data.lineage import Lineage, exact_marks
from spkrec.errors import SpkrecError, first_few
from spkrec.resources import require_memory
from spkrec.store.files import command_line, is_hdf5, is_protected, overwriting, replacing
from spkrec.store.guarded_file import GuardedFile
from spkrec.store.shards import Job, shard_files, shard_path

FORMAT_VERSION = 4
CHUNK_BYTES = 1 << 18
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
PRIVATE_KINDS = ("system", "gallery")  # they tell who their people are, so only their owner may read them


@dataclass(frozen=True)
class Stamp:
    """What an archive says about itself. `run` identifies the inputs that all shards of a folder must share."""

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    lineage: Lineage = field(default_factory=dict)
    run: str = ""

    def is_same_run(self, other: "Stamp") -> bool:
        """A network's signature is left aside, because its last digits depend on the processor."""
        own, others = (replace(stamp, lineage=exact_marks(stamp.lineage)) for stamp in (self, other))
        return own == others


def _digest(values: Array | Sequence[str]) -> Any:
    """The hash of one dataset. Numbers are hashed in this machine's byte order, so a swapped order shows."""
    if not isinstance(values, np.ndarray) or values.dtype.kind == "O":
        return hashlib.sha256("\n".join(values).encode())
    return hashlib.sha256(np.asarray(values, values.dtype.newbyteorder("="), order="C").data)


def _fingerprint(stamp: Stamp, digests: Mapping[str, Any]) -> str:
    content = {name: digest.hexdigest() for name, digest in digests.items()}
    return fingerprint(stamp.kind, stamp.settings, stamp.lineage, content)


class Writer:
    def __init__(self, stream: BinaryIO) -> None:
        self._guard = GuardedFile(stream)
        self.digests: dict[str, Any] = {}
        with self._guard.held():
            self._file = h5py.File(self._guard, "w")  # given a Python file, HDF5 takes no lock

    def put(self, name: str, values: Array | float) -> None:
        array = np.asarray(values, order="C")
        with self._guard.held():
            self._file[name] = array
        self.digests[name] = _digest(array)

    def put_text(self, name: str, texts: Sequence[str]) -> None:
        with self._guard.held():
            self._file.create_dataset(name, data=np.array(texts, object), dtype=h5py.string_dtype())
        self.digests[name] = _digest(texts)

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
        self.digests.setdefault(name, hashlib.sha256()).update(rows)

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


def member_names(path: Path) -> set[str]:
    """What stands at the top of an HDF5 file, whoever wrote it. Any other file has nothing."""
    if is_hdf5(path):
        with suppress(SpkrecError), _reading(path) as file:
            return set(file)
    return set()


def kind_of(path: Path) -> str | None:
    """What an archive holds. None for any other file or folder."""
    return _attribute(next(iter(shard_files(path)), path) if path.is_dir() else path, "kind")


def require_replaceable(path: Path, kind: str, force: bool = False, can_force: bool = True) -> None:
    """A forgotten or swapped argument must not cost the user a file of another kind."""
    if is_protected(path, force=force) and (held := _attribute(path, "kind", if_damaged=kind)) != kind:
        raise overwriting(path, KINDS.get(str(held), "something else"), can_force)


@contextmanager
def create(
    path: Path, stamp: Stamp, job: Job | None = None, is_copy: bool = False, force: bool = False
) -> Iterator[Writer]:
    """Write an archive, or one shard of it. The fingerprint covers the data and settings, not the file's bytes.

    A copy is not a result, so it may replace only the same content.
    """
    path = shard_path(path, job)
    attributes: dict[str, Any] = {}
    require_replaceable(path, stamp.kind, force=force)

    def may_go(old: Path) -> bool:
        return not is_copy or _attribute(old, "fingerprint") == attributes["fingerprint"]

    with replacing(path, may_go, private=stamp.kind in PRIVATE_KINDS, force=force) as stream:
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
                "fingerprint": _fingerprint(stamp, writer.digests),
                "run": stamp.run,
                "job": tuple(job or (1, 1)),
            }
        finally:
            writer.close(attributes)


@contextmanager
def _reading(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False, rdcc_nbytes=0) as file:  # no chunk is read twice, so none is kept
            yield file
    except PermissionError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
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
        with _reading(self.files[shard]) as file:
            return _read(file, name, rows)

    def shapes(self, shard: int = 0) -> dict[str, tuple[int, ...]]:
        with _reading(self.files[shard]) as file:
            return {name: dataset.shape for name, dataset in file.items()}


def _read(file: h5py.File, name: str, rows: slice | tuple[()] = ()) -> Array:
    dataset = file[name]
    if rows == ():
        require_memory(dataset.nbytes, f"{file.filename}: '{name}'", "If that is not its true size, it is damaged.")
    return np.asarray(dataset.asstr()[rows] if dataset.dtype.kind == "O" else dataset[rows])


def read_whole(path: Path, *kinds: str) -> tuple[Archive, dict[str, Array]]:
    """One file's stamp and all its datasets. They are checked against the fingerprint that their writer stored."""
    with _opened(path, kinds) as (archive, file):
        arrays = {name: _read(file, name) for name in file}
        digests = {name: _digest(values) for name, values in arrays.items()}
    if _fingerprint(archive.stamp, digests) != archive.fingerprint:
        raise SpkrecError(
            f"{path} is damaged, or was changed by another program: it does not match its own fingerprint. "
            "Restore it from a copy, or make it again."
        )
    return archive, arrays


def open_archive(path: Path, *kinds: str, run: str | None = None) -> Archive:
    """Open an archive of one of `kinds`, or of any. A folder must hold exactly the shards of one run."""
    archive = _open_folder(path, kinds, run) if path.is_dir() else open_shard(path, *kinds)
    if archive.job.total != len(archive.files):
        raise SpkrecError(f"{path} is only shard {archive.job}. Name its folder, {path.parent}, to read them all.")
    return archive


def open_shard(path: Path, *kinds: str) -> Archive:
    with _opened(path, kinds) as (archive, _):
        return archive


@contextmanager
def _opened(path: Path, kinds: Sequence[str]) -> Iterator[tuple[Archive, h5py.File]]:
    wanted = " or ".join(KINDS[kind] for kind in kinds) or "an archive"
    if not path.exists():
        raise SpkrecError(f"{path} does not exist; expected {wanted}. Check the path.")
    if not is_hdf5(path):
        raise SpkrecError(f"{path} is not an HDF5 file; expected {wanted}. Check the order of the arguments.")
    with _reading(path) as file:
        attrs = file.attrs
        if "format_version" not in attrs:
            raise SpkrecError(f"{path} was not written by spkrec; expected {wanted}. Vectors can also be .npz or .ark.")
        if (version := int(attrs["format_version"])) > FORMAT_VERSION:
            raise SpkrecError(
                f"{path} has format version {version}, and spkrec {__version__} reads up to "
                f"{FORMAT_VERSION}. Upgrade spkrec."
            )
        held = KINDS[attrs["kind"]]
        if kinds and attrs["kind"] not in kinds:
            raise SpkrecError(f"{path} holds {held}, not {wanted}. Check the order of the arguments.")
        _require_self_contained(path, file)
        settings, lineage = (dict(json.loads(attrs[name])) for name in ("settings", "lineage"))
        stamp = Stamp(attrs["kind"], settings, lineage, attrs["run"])
        job = Job(*attrs["job"].tolist())
        yield Archive(path, stamp, attrs["fingerprint"], version, attrs["command"], job, (path,)), file


def _require_self_contained(path: Path, file: h5py.File) -> None:
    """HDF5 can take a dataset from any other file, through a link, external storage or a virtual dataset."""
    for name in file:
        is_link = not isinstance(file.get(name, getlink=True), h5py.HardLink)
        if is_link or not isinstance(file[name], h5py.Dataset) or file[name].external or file[name].is_virtual:
            raise SpkrecError(
                f"{path} does not hold {name!r} itself, but refers to another file or place. spkrec never writes "
                "such an archive, and does not follow the reference. Ask for the original file."
            )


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
        if not shard.stamp.is_same_run(stamp) or shard.job.total != total:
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
