"""Speaker vectors in any of their formats, and joining them to labels and trials."""

import logging
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tokenize import TokenError

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.backend.model import Backend
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.errors import SpkrecError, first_few
from spkrec.io import kaldi
from spkrec.io.archive import Lineage, Stamp, common_lineage
from spkrec.io.files import is_archive, replacing
from spkrec.io.lists import missing_ids, read_utt2spk
from spkrec.io.models import Stored
from spkrec.io.utterances import Utterances, require_finite, require_unique, write_utterances
from spkrec.resources import require_memory

log = logging.getLogger(__name__)

MAX_DIM = 10_000
SCALE_TOLERANCE = 5  # short cuts and a new domain change the scale by less
MAX_VALUE = 1e15  # whose square float32 still holds
NPZ_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, ValueError, EOFError, RuntimeError, TokenError, MemoryError)


@dataclass(frozen=True)
class Vectors:
    path: Path
    ids: list[str]
    values: Array  # (N, D); float32 unless the file holds doubles
    lineage: Lineage = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def dim(self) -> int:
        return self.values.shape[1]

    @property
    def scale(self) -> list[float]:
        """A typical vector's length, and its distance from the mean. A model keeps these to know its own kind."""
        sample = self.values[:: max(1, len(self.ids) // 1000)].astype(np.float64)
        return np.median(np.linalg.norm([sample, sample - sample.mean(axis=0)], axis=2), axis=1).tolist()

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}


def read_vectors(path: Path, like: Vectors | Stored[Backend] | None = None) -> Vectors:
    """Read HDF5, .npz, .scp or a Kaldi archive. The vectors must suit `like`: a model, or other vectors."""
    if is_archive(path):
        archive = Utterances(path, "vectors")
        _require_room(path, len(archive.ids), archive.row_shape[0])
        values = np.empty((len(archive.ids), *archive.row_shape), archive.read(0, 1).data.dtype)
        for part in spans(len(values), 1 << 13):
            values[part] = archive.read(part.start, part.stop).data
        vectors = Vectors(path, archive.ids, values, archive.lineage, archive.left_out)
    else:
        suffix = path.suffix.lower()
        read = kaldi.read_scp if suffix == ".scp" else kaldi.read_ark
        vectors = _checked(path, *(_read_npz(path) if suffix in (".npz", ".npy") else _stacked(path, read(path))))
    if like:
        common_lineage(like, vectors)
        dim = like.dim if isinstance(like, Vectors) else len(like.model.chain.center)
        if vectors.dim != dim:
            raise SpkrecError(
                f"{path} has {vectors.dim} dimensions, but {like.path} has {dim}. Use vectors from one extractor."
            )
    if isinstance(like, Stored) and not vectors.lineage:
        _require_scale(vectors, like)
    return vectors


def _require_scale(vectors: Vectors, model: Stored[Backend]) -> None:
    """Mixing normalised and raw embeddings gives chance. A shifted domain or one speaker changes only one measure."""
    if (expected := model.archive.stamp.settings.get("vector_scale")) and min(expected) and len(vectors.ids) >= 10:
        ratios = np.array(vectors.scale) / expected
        if ratios.min() > SCALE_TOLERANCE or ratios.max() < 1 / SCALE_TOLERANCE:
            raise SpkrecError(
                f"{vectors.path} has vectors of length about {vectors.scale[0]:.3g}, but {model.path} was trained on "
                f"about {expected[0]:.3g}. Scale all sets alike; is only one of them length-normalised?"
            )


def _require_room(path: Path, count: int, dim: int) -> None:
    if dim > MAX_DIM:
        raise SpkrecError(f"{path} has {dim:,} dimensions, and the limit is {MAX_DIM:,}. Reduce them first.")
    require_memory(4 * count * dim, f"{path}, with {count:,} vectors,", "Use a subset.")


def _stacked(path: Path, entries: Iterable[tuple[str, Array]]) -> tuple[list[str], Array]:
    ids: list[str] = []
    data, first = bytearray(), np.empty(0)
    for key, values in entries:
        if values.ndim == 2 and min(values.shape) > 1:
            raise SpkrecError(f"{path}: {key} is a {values.shape} matrix, not a vector. Are these features?")
        if not ids:
            first = values
            _require_room(path, 1, values.size)
        elif values.size != first.size:
            raise SpkrecError(
                f"{path}: {key} has {values.size} dimensions, but {ids[0]} has {first.size}. "
                "Use vectors from one extractor, and check that the file is whole."
            )
        ids.append(key)
        data += values.astype(first.dtype, copy=False).tobytes()
    return ids, np.frombuffer(data, first.dtype).reshape(len(ids), first.size)


def _read_npz(path: Path) -> tuple[list[str], Array]:
    remedy = "Write it with numpy.savez(path, ids=list(map(str, ids)), vectors=matrix)."
    try:
        with zipfile.ZipFile(path) as archive:
            require_memory(sum(entry.file_size for entry in archive.infolist()), str(path), "Use a subset.")
        with np.load(path, allow_pickle=False) as arrays:
            if not {"ids", "vectors"} <= set(arrays):
                raise SpkrecError(f"{path} holds {first_few(list(arrays))}, not 'ids' and 'vectors'. {remedy}")
            ids, values = arrays["ids"], np.asarray(arrays["vectors"])
            names = [name.decode() if isinstance(name, bytes) else str(name) for name in np.ravel(ids).tolist()]
    except NPZ_ERRORS as error:
        raise SpkrecError(f"{path} is not a plain .npz file, or is truncated ({error}). {remedy}") from None
    if values.ndim == 3 and values.shape[1] == 1:  # as SpeechBrain's encoders return them
        values = values[:, 0]
    if values.ndim != 2 or len(values) != len(names) or values.dtype.kind not in "fiu":
        raise SpkrecError(f"{path} has {len(names)} ids for {values.dtype} vectors of shape {values.shape}. {remedy}")
    _require_room(path, *values.shape)
    return names, values.astype(np.float64 if values.dtype.itemsize > 4 else np.float32, copy=False)


def _checked(path: Path, ids: list[str], values: Array) -> Vectors:
    if not values.size:
        raise SpkrecError(f"{path} is empty. Check the step that was to write it.")
    if spaced := [repr(name) for name in ids if name.split() != [name]]:
        raise SpkrecError(f"{path}: ids cannot be empty or hold spaces: {first_few(spaced)}. Rename them.")
    require_unique(ids, path)
    require_finite(values, ids, np.arange(len(ids) + 1), path)
    if max(values.max(), -values.min()) > MAX_VALUE:
        name = ids[int(np.abs(values).max(axis=1).argmax())]
        raise SpkrecError(f"{path}: {name} has a value beyond {MAX_VALUE:g}. Make it again, or scale the vectors.")
    if zeros := [ids[row] for row in np.flatnonzero(~values.any(axis=1))]:
        log.warning("%s: %d vectors are all zero, as after a failed extraction: %s", path, len(zeros), first_few(zeros))
    return Vectors(path, ids, values)


def write_vectors(path: Path, vectors: Vectors) -> None:
    """The suffix chooses the format. An .scp is written with an .ark beside it."""
    suffix = path.suffix.lower()
    if suffix == ".h5":
        stamp = Stamp("vectors", lineage=vectors.lineage)
        with write_utterances(path, stamp, [vectors.dim], left_out=vectors.left_out) as writer:
            writer.add(vectors.ids, vectors.values)
    elif suffix == ".npz":
        with replacing(path) as file:
            np.savez(file, ids=vectors.ids, vectors=vectors.values)
    elif suffix == ".scp":
        kaldi.write_ark(path.with_suffix(".ark"), vectors.ids, vectors.values, scp=path)
    elif suffix in (".ark", ".txt"):
        kaldi.write_ark(path, vectors.ids, vectors.values, text=suffix == ".txt")
    else:
        raise SpkrecError(f"{path}: the suffix chooses the format. End it in .h5, .ark, .scp, .npz or .txt.")


def labelled(vectors: Vectors, utt2spk: Path) -> tuple[Labelled, Sequence[str]]:
    """The vectors with their speakers' numbers, and the speakers' names.

    Either file may cover more than the other. If both do, ids are probably misspelt, and that is refused.
    """
    labels = read_utt2spk(utt2spk)
    names = [labels.pop(name, None) for name in vectors.ids]
    unknown = [name for name in labels if name not in vectors.left_out]
    speakers = sorted({name for name in names if name is not None})
    if not speakers or (unknown and None in names):
        unlabelled = [name for name, speaker in zip(vectors.ids, names, strict=True) if speaker is None]
        raise SpkrecError(
            f"{utt2spk} does not match {vectors.path}. {len(labels):,} of its ids have no vector: "
            f"{missing_ids(list(labels), unlabelled, vectors.left_out)} And {len(unlabelled):,} vectors have no "
            f"label: {first_few(unlabelled)}. Each line must be 'utterance speaker'."
        )
    if labels:
        log.warning(
            "%d ids in %s have no vector: %s", len(labels), utt2spk, missing_ids(list(labels), (), vectors.left_out)
        )
    if count := names.count(None):
        log.warning(
            "%d of the %d vectors in %s are not in %s, so are unlabelled", count, len(names), vectors.path, utt2spk
        )
    numbers: dict[str | None, int] = {None: UNLABELLED} | {name: number for number, name in enumerate(speakers)}
    return Labelled(vectors.values, np.array([numbers[name] for name in names])), speakers
