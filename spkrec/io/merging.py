"""Merging, subsetting and converting archives."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spkrec.errors import SpkrecError
from spkrec.io.archive import Stamp, common_lineage, open_archive
from spkrec.io.lists import missing_ids, read_ids
from spkrec.io.scores import read_scores, write_scores
from spkrec.io.utterances import Utterances, require_unique, write_utterances
from spkrec.io.vectors import Vectors, read_vectors, write_vectors


def _selection(parts: Sequence[Vectors | Utterances], subset: Path | None) -> tuple[set[str], dict[str, str]]:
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


def merge_vectors(inputs: Sequence[Path], output: Path, subset: Path | None) -> int:
    parts = [read_vectors(inputs[0])]
    parts += [read_vectors(path, like=parts[0]) for path in inputs[1:]]
    kept, left_out = _selection(parts, subset)
    ids = [name for part in parts for name in part.ids if name in kept]
    values = np.concatenate([part.values[[name in kept for name in part.ids]] for part in parts])
    write_vectors(output, Vectors(output, ids, values, common_lineage(*parts), left_out))
    return len(ids)


def merge_streams(inputs: Sequence[Path], kind: str, output: Path, subset: Path | None) -> int:
    """Features or statistics, which need not fit in memory."""
    if output.suffix.lower() != ".h5":
        raise SpkrecError(f"{output}: {kind} are stored only as HDF5. End the name in .h5.")
    parts = [Utterances(path, kind) for path in inputs]
    kept, left_out = _selection(parts, subset)
    stamp = Stamp(kind, parts[0].archive.stamp.settings, common_lineage(*parts))
    with write_utterances(output, stamp, parts[0].row_shape, left_out=left_out) as writer:
        for part in parts:
            for name, rows in zip(part.ids, part.each(), strict=True):
                if name in kept:
                    writer.add([name], rows)
    return len(kept)


def copy_scores(source: Path, output: Path) -> int:
    scores, stamp = read_scores(source), open_archive(source, "scores").stamp
    write_scores(output, scores, scores.values, Stamp("scores", stamp.settings, stamp.lineage))
    return len(scores)
