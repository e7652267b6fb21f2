"""Archives with an entry for each utterance: features, statistics and vectors, streamed as one packed array."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.data.ids import require_unique
from spkrec.data.vectors import Vectors, require_room
from spkrec.errors import SpkrecError, first_few
from spkrec.store.archive import Archive, Stamp, Writer, create, open_archive
from spkrec.store.shards import Job, share

KINDS = ("vectors", "features", "statistics")
BATCH_BYTES = 1 << 21


def require_finite(data: Array, ids: Sequence[str], offsets: Array, source: object) -> None:
    if data.size and not np.isfinite([data.min(), data.max()]).all():
        rows = np.flatnonzero(~np.isfinite(data.reshape(len(data), -1)).all(axis=1))
        bad = [ids[index] for index in np.unique(np.searchsorted(offsets, rows, "right") - 1)]
        raise SpkrecError(f"{source}: NaN or infinity in {first_few(bad)}. Make those entries again, or remove them.")


@dataclass(frozen=True)
class Batch:
    ids: Sequence[str]
    data: Array
    offsets: Array  # utterance k is data[offsets[k] : offsets[k + 1]]

    def __len__(self) -> int:
        return len(self.ids)


class UtteranceArchive:
    """A reader that holds only ids and offsets in memory."""

    def __init__(self, path: Path, *kinds: str) -> None:
        self.archive = archive = open_archive(path, *kinds)
        self.path, self.kind, self.lineage = path, archive.stamp.kind, archive.lineage
        self.ids: list[str] = []
        self.left_out: dict[str, str] = {}  # the reason, by id
        lengths, shard_rows = [], []
        for shard, file in enumerate(archive.files):
            ids, offsets = archive.read("ids", shard), archive.read("offsets", shard)
            shape = archive.shapes(shard).get(self.kind, (-1,))
            if len(offsets) != len(ids) + 1 or offsets[-1] != shape[0]:
                raise SpkrecError(f"{file} is damaged: its ids, offsets and data disagree. Make it again.")
            self.ids += ids.tolist()
            self.left_out.update(zip(archive.read("left_out", shard), archive.read("reasons", shard), strict=True))
            lengths.append(np.diff(offsets))
            shard_rows.append(shape[0])
        require_unique(self.ids, path)
        if not self.ids:
            raise SpkrecError(f"{path} holds no utterances. 'spkrec info' lists any that were left out, and why.")
        self.row_shape = shape[1:]
        self.offsets = np.append(0, np.concatenate(lengths).cumsum())
        self._shard_starts = np.cumsum([0, *shard_rows])

    @property
    def num_rows(self) -> int:
        return int(self.offsets[-1])

    def read(self, start: int, stop: int) -> Batch:
        """Utterances start to stop, whichever shards hold them."""
        first, last, edges = self.offsets[start], self.offsets[stop], self._shard_starts
        parts = [
            self.archive.read(self.kind, shard, slice(max(first - edges[shard], 0), last - edges[shard]))
            for shard in np.flatnonzero((edges[:-1] < last) & (edges[1:] > first)).tolist()
        ]
        data = parts[0] if len(parts) == 1 else np.concatenate(parts)
        batch = Batch(self.ids[start:stop], data, self.offsets[start : stop + 1] - first)
        require_finite(batch.data, batch.ids, batch.offsets, self.path)
        return batch

    def batches(self, job: Job | None = None, rows: int | None = None) -> Iterator[Batch]:
        """This job's utterances in order, about `rows` rows at a time."""
        mine = share(job, len(self.ids))
        rows = rows or max(1, BATCH_BYTES // (4 * int(np.prod(self.row_shape))))
        start = mine.start
        while start < mine.stop:
            stop = min(int(np.searchsorted(self.offsets, self.offsets[start] + rows)), mine.stop)
            yield self.read(start, stop)
            start = stop

    def each(self, job: Job | None = None) -> Iterator[Array]:
        """This job's utterances, one at a time."""
        for batch in self.batches(job):
            yield from np.split(batch.data, batch.offsets[1:-1])

    def sample(self, count: int, seed: int) -> Array:
        """Up to `count` random rows in random order, the same however the archive is sharded."""
        wanted = np.random.default_rng(seed).choice(self.num_rows, min(count, self.num_rows), replace=False)
        order = wanted.argsort()
        wanted = wanted[order]
        sample, start = np.empty((len(wanted), *self.row_shape), np.float32), 0
        for batch in self.batches():
            inside = slice(*np.searchsorted(wanted, [start, start + len(batch.data)]))
            sample[order[inside]] = batch.data[wanted[inside] - start]
            start += len(batch.data)
        return sample


class UtteranceWriter:
    def __init__(self, writer: Writer, kind: str, left_out: Mapping[str, str]) -> None:
        self._writer, self._kind = writer, kind
        self._pending: list[Array] = []
        self._pending_bytes = 0
        self.ids: list[str] = []
        self.lengths: list[int] = []
        self.durations: list[float] = []
        self.sounds: list[Array] = []
        self.left_out = dict(left_out)

    def add(
        self,
        ids: Sequence[str],
        data: Array,
        durations: Array | Sequence[float] | None = None,
        sounds: Array | None = None,
    ) -> None:
        """Add one utterance of many rows, or many of one row each."""
        if sounds is not None:
            self.sounds.append(sounds)
        self.ids += ids
        self.durations.extend(() if durations is None else durations)
        self.lengths += [len(data)] if len(ids) == 1 else [1] * len(ids)
        self._pending.append(data)
        self._pending_bytes += data.nbytes
        if self._pending_bytes >= BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if pending := self._pending:
            self._writer.append(self._kind, pending[0] if len(pending) == 1 else np.concatenate(pending))
        self._pending, self._pending_bytes = [], 0


@contextmanager
def write_utterances(
    path: Path,
    stamp: Stamp,
    row_shape: Sequence[int],
    job: Job | None = None,
    left_out: Mapping[str, str] = {},
    is_copy: bool = False,
    force: bool = False,
) -> Iterator[UtteranceWriter]:
    """`left_out` is what earlier stages dropped. The first shard carries it on, so that `score` can say why."""
    with create(path, stamp, job, is_copy, force=force) as writer:
        utterances = UtteranceWriter(writer, stamp.kind, left_out if not job or job.number == 1 else {})
        yield utterances
        if not utterances.ids:
            writer.append(stamp.kind, np.empty((0, *row_shape), np.float32))
        utterances.flush()
        writer.put_text("ids", utterances.ids)
        writer.put("offsets", np.cumsum([0, *utterances.lengths]))
        writer.put_text("left_out", list(utterances.left_out))
        writer.put_text("reasons", list(utterances.left_out.values()))
        if utterances.durations:
            writer.put("durations", np.array(utterances.durations, np.float32))
        if utterances.sounds:
            writer.put("sounds", np.concatenate(utterances.sounds, dtype=np.float32))


def load_vectors(path: Path) -> Vectors:
    reader = UtteranceArchive(path, "vectors")
    require_room(path, len(reader.ids), reader.row_shape[0])
    values = np.empty((len(reader.ids), *reader.row_shape), reader.read(0, 1).data.dtype)
    for part in spans(len(values), 1 << 13):
        values[part] = reader.read(part.start, part.stop).data
    durations, sounds = (_optional(reader.archive, name) for name in ("durations", "sounds"))
    return Vectors(reader.ids, values, durations, reader.left_out, reader.lineage, path, sounds)


def _optional(archive: Archive, name: str) -> Array | None:
    """A dataset that not every archive has. A shard without utterances never has it."""
    shards = [shard for shard in range(len(archive.files)) if name in archive.shapes(shard)]
    return np.concatenate([archive.read(name, shard) for shard in shards]) if shards else None


def save_vectors(path: Path, vectors: Vectors, force: bool = False) -> None:
    stamp = Stamp("vectors", lineage=vectors.lineage)
    with write_utterances(path, stamp, [vectors.dim], left_out=vectors.left_out, is_copy=True, force=force) as writer:
        writer.add(vectors.ids, vectors.values, vectors.durations, vectors.sounds)
