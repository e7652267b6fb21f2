"""Merging, subsetting and converting archives."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkrec.data.ids import missing_ids, require_unique
from spkrec.data.lineage import common_lineage
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError
from spkrec.io import bosaris
from spkrec.io.lists import read_ids
from spkrec.io.trials import read_scores, score_layout, write_scores
from spkrec.io.vectors import read_vectors, write_vectors
from spkrec.store.archive import Stamp, is_archive, open_archive
from spkrec.store.utterances import KINDS, UtteranceArchive, write_utterances

log = logging.getLogger(__name__)


def copy(
    inputs: Sequence[Path],
    output: Path,
    subset: Path | None = None,
    skip_nan: bool = False,
    nist: bool = False,
    nist_year: int | None = None,
    force: bool = False,
) -> None:
    if bosaris.holds_trials(inputs[0]):
        kind = "scores"
    else:
        kind = open_archive(inputs[0], *KINDS, "scores").stamp.kind if is_archive(inputs[0]) else "vectors"
    if kind == "scores":
        if subset or len(inputs) > 1:
            raise SpkrecError("scores are converted one archive at a time. 'evaluate' picks trials by id anyway.")
        write_scores(output, scores := read_scores(inputs[0]), score_layout(nist, nist_year), is_copy=True, force=force)
        count = len(scores)
    elif kind == "vectors":
        count = _merge_vectors(inputs, output, subset, skip_nan, force=force)
    else:
        count = _merge_streams(inputs, kind, output, subset, force=force)
    log.info("wrote %d entries to %s", count, output)


def _selection(parts: Sequence[Vectors | UtteranceArchive], subset: Path | None) -> tuple[set[str], dict[str, str]]:
    """The ids to keep, and those that the output should record as left out."""
    ids, names = [name for part in parts for name in part.ids], " + ".join(str(part.path) for part in parts)
    require_unique(ids, names)
    held = set(ids)
    left_out = {name: why for part in parts for name, why in part.left_out.items() if name not in held}
    if not subset:
        return held, left_out
    wanted = read_ids(subset)
    missing = [name for name in wanted if name not in held]
    if len(missing) == len(wanted) or any(name not in left_out for name in missing):
        raise SpkrecError(
            f"{names} lacks {len(missing):,} of the ids in {subset}: {missing_ids(missing, ids, left_out)} "
            "Remove them from that list."
        )
    return held.intersection(wanted), {name: left_out[name] for name in missing}


def _merge_vectors(
    inputs: Sequence[Path], output: Path, subset: Path | None, skip_nan: bool, force: bool = False
) -> int:
    parts: list[Vectors] = []
    for path in inputs:
        largest = max(parts, key=len, default=None)
        parts.append(read_vectors(path, largest, skip_nan or bool(subset)))
    kept, left_out = _selection(parts, subset)
    if not skip_nan and (bad := [name for name, why in left_out.items() if why.startswith("NaN")]):
        raise SpkrecError(f"{subset} lists {missing_ids(bad, (), left_out)} Remove them, or add `skip_nan`.")
    ids = [name for part in parts for name in part.ids]
    rows = [row for row, name in enumerate(ids) if name in kept]
    durations = [part.durations for part in parts if part.durations is not None]
    if 0 < len(durations) < len(parts):
        log.warning("only some inputs have durations, so %s has none", output)
    seconds = np.concatenate(durations) if len(durations) == len(parts) else None
    values = np.concatenate([part.values for part in parts])
    has_sounds = any(part.sounds is not None for part in parts)
    sounds = np.concatenate([part.embeddings.sounds for part in parts]) if has_sounds else None
    merged = Vectors(ids, values, seconds, left_out, common_lineage(*parts), sounds=sounds)
    write_vectors(output, replace(merged.subset(rows), left_out=left_out) if subset else merged, force=force)
    return len(rows)


def _merge_streams(inputs: Sequence[Path], kind: str, output: Path, subset: Path | None, force: bool = False) -> int:
    """Features or statistics, which need not fit in memory."""
    if output.suffix.lower() != ".h5":
        raise SpkrecError(f"{output}: {kind} are stored only as HDF5. End the name in .h5.")
    parts = [UtteranceArchive(path, kind) for path in inputs]
    kept, left_out = _selection(parts, subset)
    stamp = Stamp(kind, parts[0].archive.stamp.settings, common_lineage(*parts))
    with write_utterances(output, stamp, parts[0].row_shape, left_out=left_out, is_copy=True, force=force) as writer:
        for part in parts:
            for name, rows in zip(part.ids, part.each(), strict=True):
                if name in kept:
                    writer.add([name], rows)
    return len(kept)
