"""Score files, as text or HDF5, and matching them to a trial list by id."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.errors import SpkrecError
from spkrec.io.archive import Stamp, create, open_archive
from spkrec.io.files import is_archive, replacing, require_same_sort
from spkrec.io.lists import near_miss
from spkrec.io.shards import Job
from spkrec.io.tables import Chunk, Table, is_number
from spkrec.io.trials import TrialBuilder, Trials

log = logging.getLogger(__name__)

BLOCK_TRIALS = 1 << 20


def write_scores(path: Path, trials: Trials, scores: Array, stamp: Stamp, job: Job | None = None) -> None:
    if job or path.suffix.lower() == ".h5":
        with create(path, stamp, job) as writer:
            writer.put_text("enroll_ids", trials.enroll_ids)
            writer.put_text("test_ids", trials.test_ids)
            for name, values in {"enroll": trials.enroll, "test": trials.test, "scores": scores}.items():
                writer.put(name, values)
        return
    require_same_sort(path, "scores", is_number)
    enroll_ids, test_ids = (
        np.array([f'"{name}"' if " " in name else name for name in ids], object)
        for ids in (trials.enroll_ids, trials.test_ids)
    )
    with replacing(path) as file:
        for part in spans(len(scores), 1 << 15):
            cells = np.empty((len(scores[part]), 3), object)
            cells[:, 0], cells[:, 1], cells[:, 2] = (
                enroll_ids[trials.enroll[part]],
                test_ids[trials.test[part]],
                scores[part],
            )
            file.write(("%s %s %.8g\n" * len(cells) % tuple(cells.ravel().tolist())).encode())


def read_scores(path: Path, like: Trials | None = None) -> Trials:
    """A score file in its own order. `like` numbers the ids, and tells ids from scores where both are digits."""
    builder = TrialBuilder(path)
    if is_archive(path):
        archive = open_archive(path, "scores")
        for shard in range(len(archive.files)):
            enroll, test = (
                builder.encode(k, archive.read(f"{s}_ids", shard)) for k, s in enumerate(("enroll", "test"))
            )
            for part in spans(archive.shapes(shard)["scores"][0], BLOCK_TRIALS):
                rows = [archive.read(name, shard, part) for name in ("enroll", "test", "scores")]
                builder.add(enroll[rows[0]], test[rows[1]], rows[2])
    else:
        table, place = Table(path, ("enroll", "test", "score", "side"), 3), None
        for chunk in table.chunks():
            place = _score_column(table, chunk, like) if place is None else place
            builder.add_columns(table, chunk, [place], table.numbers(chunk.columns[place], chunk.lines))
    scores = builder.finish()
    if len(bad := np.flatnonzero(~np.isfinite(scores.values))):
        raise SpkrecError(f"{path}: NaN or infinity for trial {scores.names(bad)}. Score those trials again.")
    return scores


def _score_column(table: Table, chunk: Chunk, like: Trials | None) -> int:
    """Last as in Kaldi, or first as in VoxSRC."""
    lines, columns = chunk
    if len(columns) - ("side" in table.named) < 3:
        raise table.error(
            lines[0], f"expected 'enroll test score' but found {len(columns)} fields. Is it a score file?"
        )
    if "score" in table.named:
        return table.named["score"]
    known = {*like.enroll_ids, *like.test_ids} if like else set()

    def evidence(place: int) -> tuple[bool, float, bool, int]:
        cells = columns[place][:1000]
        numeric, unknown = np.mean([[is_number(cell), cell not in known] for cell in cells], axis=0)
        return numeric > 0.5, unknown, not all(cell.isdigit() for cell in cells), place

    places = [place for place in (0, *range(2, len(columns))) if place not in table.named.values()]
    if len(columns) > 3 and sum(evidence(place)[0] for place in places if place) > 1:
        raise table.error(lines[0], "more than one column could be the score. Add a header: 'enroll test score ...'.")
    return max(places, key=evidence)


def scores_for(trials: Trials, path: Path, allow_missing: bool = False) -> Array:
    """The file's score for each trial, matched by id. With `allow_missing`, NaN where it has none."""
    scored = read_scores(path, trials)
    scored.repeats("score")
    enroll, test = _renumbered(scored.enroll_ids, trials.enroll_ids), _renumbered(scored.test_ids, trials.test_ids)
    parts = list(spans(len(trials), BLOCK_TRIALS))
    if len(scored) == len(trials) and all(
        np.array_equal(enroll[trials.enroll[part]], scored.enroll[part])
        and np.array_equal(test[trials.test[part]], scored.test[part])
        for part in parts
    ):
        return scored.values

    keys, values, ids = scored.keys(), scored.values, (scored.enroll_ids, scored.test_ids)
    del scored
    values = values[keys.argsort()]
    keys.sort()
    result = np.empty(len(trials))
    for part in parts:
        rows, columns = enroll[trials.enroll[part]], test[trials.test[part]]
        wanted = np.where((rows < 0) | (columns < 0), -1, rows * len(ids[1]) + columns)
        order = wanted.argsort()  # searching in order stays within the cache
        places = np.searchsorted(keys, wanted[order]).clip(max=len(keys) - 1)
        result[part][order] = np.where(keys[places] == wanted[order], values[places], np.nan)
    if len(missing := np.flatnonzero(np.isnan(result))):
        problem = f"{path} has no score for {len(missing):,} of the {len(trials):,} trials in {trials.path}"
        if not allow_missing:
            unknown = [name for name, code in zip(trials.enroll_ids, enroll, strict=True) if code < 0]
            raise SpkrecError(
                f"{problem}: {trials.names(missing)}.{near_miss(unknown, ids[0])} "
                "Score them, or add --skip-missing to go on without."
            )
        log.warning("%s; they are skipped", problem)
    return result


def _renumbered(numbering: list[str], ids: Iterable[str]) -> Array:
    numbers = {name: number for number, name in enumerate(numbering)}
    return np.array([numbers.get(name, -1) for name in ids], np.int64)


def common_scores(trials: Trials, paths: Iterable[Path], skip_missing: bool) -> tuple[Trials, list[Array]]:
    """Several systems' scores on the same trials: with `skip_missing`, those that all of them have."""
    systems = [scores_for(trials, path, skip_missing) for path in paths]
    if skip_missing:
        kept = ~np.any([np.isnan(scores) for scores in systems], axis=0)
        trials, systems = trials.subset(kept), [scores[kept] for scores in systems]
    return trials, systems
