"""Speaker vectors in any of their formats."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.speakers import Labelled
from spkrec.data.vectors import Vectors, VectorSource, require_room
from spkrec.errors import SpkrecError, first_few
from spkrec.io import kaldi, matlab, numpy_files
from spkrec.io.layouts import is_number
from spkrec.io.lists import read_labels
from spkrec.io.named_arrays import is_matlab
from spkrec.io.specifiers import SUFFIXES, Specifier
from spkrec.io.unread_formats import refuse_parquet
from spkrec.io.vector_tables import read_table
from spkrec.store import files
from spkrec.store.archive import is_archive
from spkrec.store.utterances import load_vectors, save_vectors

log = logging.getLogger(__name__)

NOT_LOADED = (
    "{path} is {what}, which is never loaded, because loading it could run any code. If you trust it and it holds a "
    "dictionary of vectors, convert it in Python: d = {load}; numpy.savez('vectors.npz', ids=list(d), "
    "vectors=[numpy.ravel(v) for v in d.values()])"
)


class Unchecked(NamedTuple):
    """What another program's file holds, before it is checked."""

    ids: list[str]
    values: Array
    durations: Array | None = None
    sounds: Array | None = None

    def rows(self, kept: Array) -> "Unchecked":
        """An array that does not fit the ids stays as it is, to be refused later."""
        ids = [name for name, is_kept in zip(self.ids, kept, strict=True) if is_kept]
        arrays = (self.values, self.durations, self.sounds)
        values, *others = (part if part is None or part.shape[:1] != kept.shape else part[kept] for part in arrays)
        assert values is not None
        return Unchecked(ids, values, *others)


def read_vectors(path: str | Path, like: VectorSource | None = None, skip_nan: bool = False) -> Vectors:
    """Read vectors from HDF5, NumPy's or MATLAB's files, CSV or Kaldi's files.

    `skip_nan` leaves out vectors that hold NaN or infinity. The vectors must suit `like`: a model, or other vectors.
    """
    specifier = Specifier.parse(path)
    path = specifier.path
    if not path.exists():
        raise SpkrecError(f"{path} does not exist. Check the path.")
    if is_archive(path):
        vectors = load_vectors(path)
    else:
        found = _contents(path, specifier.is_scp)
        left_out = {}
        if (
            skip_nan
            and found.values.ndim == 2
            and len(found.values) == len(found.ids)
            and found.values.dtype.kind == "f"
        ):
            kept = np.asarray(np.isfinite(found.values).all(axis=1))
            left_out = {found.ids[row]: "NaN or infinity" for row in np.flatnonzero(~kept)}
            if left_out:
                log.warning("%s: left out %s, for NaN or infinity", path, first_few(list(left_out)))
                found = found.rows(kept)
        vectors = Vectors(found.ids, found.values, found.durations, left_out, path=path, sounds=found.sounds)
        if zeros := [vectors.ids[row] for row in np.flatnonzero(~vectors.values.any(axis=1))]:
            log.warning(
                "%s: %d vectors are all zero, as after a failed extraction: %s", path, len(zeros), first_few(zeros)
            )
    if like:
        vectors.require_like(like)
    return vectors


def _contents(path: Path, is_scp: bool) -> Unchecked:
    suffix, head = path.suffix.lower(), files.head(path, 1024) if path.is_file() else b""
    if path.is_dir():
        if not (found := numpy_files.npy_files(path)):
            raise SpkrecError(
                f"{path} is a folder, and holds no shards and no .npy files. "
                "Run the jobs that fill it, or name the files instead of their folder."
            )
        return _stacked(path, ((name, numpy_files.read_npy(file)) for name, file in found.items()))
    if suffix in (".pt", ".pth") or (head.startswith(b"PK") and b"/data.pkl" in head):
        load = f"torch.load({str(path)!r}, map_location='cpu')"
        raise SpkrecError(NOT_LOADED.format(path=path, what="a PyTorch file", load=load))
    if suffix in (".pkl", ".pickle") or re.match(rb"\x80[\x02-\x05]", head):
        raise SpkrecError(NOT_LOADED.format(path=path, what="a pickle", load=f"pickle.load(open({str(path)!r}, 'rb'))"))
    refuse_parquet(path)
    if is_matlab(path):
        return Unchecked(*matlab.read_vectors(path))
    if suffix == ".npz":
        arrays = numpy_files.read_npz(path)
        named = numpy_files.ids_and_matrix(path, arrays)
        return (
            Unchecked(*named, arrays.get("durations"), arrays.get("sounds"))
            if named
            else _stacked(path, arrays.items())
        )
    if suffix == ".npy":
        return _stacked(path, [(path.stem, numpy_files.read_npy(path))])
    if suffix in (".csv", ".tsv"):
        return _table(path)
    return _stacked(path, _scp_rows(path) if is_scp else kaldi.read_ark(path))


def _scp_rows(path: Path) -> Iterable[tuple[str, Array]]:
    entries = kaldi.scp_entries(path)
    if all(file.suffix.lower() == ".npy" for _, file, _ in entries):
        return ((name, numpy_files.read_npy(file)) for name, file, _ in entries)
    return kaldi.read_scp(path)


def _table(path: Path) -> Unchecked:
    durations: list[float | None] = []

    def entries() -> Iterator[tuple[str, Array]]:
        for row in read_table(path):
            durations.append(row.seconds)
            yield row.name, row.vector

    found = _stacked(path, entries())
    has_durations = any(seconds is not None for seconds in durations)
    return found._replace(durations=np.array(durations, float)) if has_durations else found


def _stacked(path: Path, entries: Iterable[tuple[str, Array]]) -> Unchecked:
    ids: list[str] = []
    data, first = bytearray(), np.empty(0)
    for key, values in entries:
        if values.size != max(values.shape, default=0) or values.dtype.kind not in "fiu":
            raise SpkrecError(
                f"{path}: {key} is a {values.shape} matrix of {values.dtype}, not a vector with an id. Are these "
                f"features? A matrix of vectors needs its ids. {numpy_files.REMEDY}"
            )
        if not ids:
            first = values.astype(np.result_type(values, np.float32))
            require_room(path, 1, values.size)
        elif values.size != first.size:
            raise SpkrecError(
                f"{path}: {key} has {values.size} dimensions, but {ids[0]} has {first.size}. "
                "Use vectors from one extractor, and check that the file is whole."
            )
        ids.append(key)
        data += values.astype(first.dtype, copy=False).tobytes()
    if ids and all(is_number(name) for name in ids) and any("." in name for name in ids):
        raise SpkrecError(f"{path} holds only numbers, with no ids. Put each vector's id first. {numpy_files.REMEDY}")
    return Unchecked(ids, np.frombuffer(data, first.dtype).reshape(len(ids), first.size))


def write_vectors(name: str | Path, vectors: Vectors, force: bool = False) -> None:
    """The suffix chooses the format. Only HDF5 and .npz keep the durations and the sounds."""
    specifier = Specifier.parse(name)
    path, *scp = specifier.outputs()
    suffix = ".ark" if specifier.options else path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SpkrecError(f"{path}: the suffix chooses the format. End it in one of {' '.join(SUFFIXES)}")
    if suffix == ".h5":
        save_vectors(path, vectors, force=force)
    elif suffix == ".npz":
        with files.replacing(path, force=force) as file:
            optional = {"durations": vectors.durations, "sounds": vectors.sounds}
            known = {name: values for name, values in optional.items() if values is not None}
            np.savez(file, ids=vectors.ids, vectors=vectors.values, **known)  # type: ignore[arg-type, unused-ignore]
    elif suffix == ".csv":
        rows = zip(vectors.ids, vectors.values, strict=True)
        files.write_lines(
            path, (",".join(['"{}"'.format(key.replace('"', '""')), *map(str, row)]) for key, row in rows), force=force
        )
    else:
        kaldi.write_ark(
            path,
            vectors.ids,
            vectors.values,
            suffix == ".txt" or "t" in specifier.options,
            scp[0] if scp else None,
            force,
        )


def labelled(vectors: Vectors, utt2spk: str | Path) -> tuple[Labelled, Sequence[str]]:
    """The vectors with their speakers' numbers, and the speakers' names."""
    return read_labels(Path(utt2spk), vectors.rows).join(vectors)
