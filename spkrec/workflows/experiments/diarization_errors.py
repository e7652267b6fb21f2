"""Scoring RTTM files against a reference."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.diarization.turns import timeline
from spkrec.errors import SpkrecError, first_few
from spkrec.evaluation.bootstrap import interval
from spkrec.evaluation.diarization import Timeline, draw_recordings, errors, rates
from spkrec.io.rttm import read_rttm, read_uem

log = logging.getLogger(__name__)

MAIN_RATES = ("der", "jer")  # these get intervals


def evaluate_diarization(
    reference: Path,
    results: Sequence[Path],
    collar: float = 0.0,
    uem: Path | None = None,
    skip_overlap: bool = False,
    bootstrap: int = 500,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """A summary of each result. The later ones are also compared with the first."""
    truth = _timelines(reference)
    regions = read_uem(uem) if uem else {}
    names = sorted(regions if uem else truth)
    if uem and (unscored := sorted(truth.keys() - regions.keys())):
        log.warning("%s lacks %s, which are therefore not scored", uem, first_few(unscored))
    draws = draw_recordings(len(names), bootstrap, seed)

    summaries = []
    tables = []
    for path in results:
        found = _read_result(path, truth.keys() | regions.keys(), names)
        pairs = {name: (truth.get(name, {}), found.get(name, {})) for name in names}
        rows = [errors(*pair, regions.get(name), collar, skip_overlap) for name, pair in pairs.items()]
        if not any(row.spoken for row in rows):
            raise SpkrecError(f"{reference} has no speech to score. Check it, and any `uem` or `collar`.")
        are_counted_rightly = [len(true) == len(ours) for true, ours in pairs.values()]
        tables.append(np.array(rows))
        summary = {"name": str(path), "recordings": len(names), "collar": collar}
        summary |= {name: float(value) for name, value in rates(tables[-1]).items()}
        summary["right_speaker_count"] = float(np.mean(are_counted_rightly))
        summaries.append(summary | _uncertainty(tables, draws))
    return summaries


def _timelines(path: Path) -> dict[str, Timeline]:
    return {name: timeline(turns) for name, turns in read_rttm(path).items()}


def _read_result(path: Path, known: Collection[str], scored: Sequence[str]) -> dict[str, Timeline]:
    """A recording without turns is all missed. But beside an unknown name, it is probably just named differently."""
    found = _timelines(path)
    unknown = sorted(name for name in found if name not in known)
    missing = [name for name in scored if name not in found]
    if unknown and missing:
        raise SpkrecError(
            f"{path} has the recordings {first_few(unknown)}, which the reference lacks, and lacks "
            f"{first_few(missing)}. Give each recording the same name in both files."
        )
    if unknown:
        log.warning("the reference lacks %s of %s, which are therefore not scored", first_few(unknown), path)
    if missing:
        log.warning("%s has no turns for %s, so all their speech counts as missed", path, first_few(missing))
    return found


def _uncertainty(tables: Sequence[Array], draws: Array | None) -> dict[str, Any]:
    """Of the last table. All tables see the same draws, so differences are paired."""
    if draws is None:
        return {}
    first, last = tables[0], tables[-1]
    drawn_first, drawn_last = rates(first[draws]), rates(last[draws])
    is_usable = np.isfinite(drawn_last["der"])  # a draw may hold no speech
    found: dict[str, Any] = {"intervals": {name: interval(drawn_last[name][is_usable]) for name in MAIN_RATES}}
    if len(tables) > 1:
        found["difference"] = {
            name: {
                "value": float(rates(last)[name] - rates(first)[name]),
                "interval": interval((drawn_last[name] - drawn_first[name])[is_usable]),
            }
            for name in MAIN_RATES
        }
    return found
