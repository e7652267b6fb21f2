"""Finding the vectors that a trial list names."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.io.lists import missing_ids, read_spk2utt
from spkrec.io.trials import Trials
from spkrec.io.vectors import Vectors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Matched:
    """Trials, with their vectors in the order of the trials' id numbers."""

    trials: Trials
    enroll: Array
    test: Array
    groups: list[Array] | None  # with an enrolment map, the rows of `enroll` for each enrolment id


def match(
    trials: Trials, enroll: Vectors, test: Vectors, enroll_map: Path | None = None, skip_missing: bool = False
) -> Matched:
    """A trial that names an unknown id is refused or, with `skip_missing`, dropped."""
    groups = None
    if enroll_map:
        wanted, cuts = set(trials.enroll_ids), read_spk2utt(enroll_map)
        cuts = {speaker: names for speaker, names in cuts.items() if speaker in wanted}
        if lost := [name for names in cuts.values() for name in names if name not in enroll.rows]:
            if all(speaker in enroll.rows for speaker in cuts) and len(lost) == sum(map(len, cuts.values())):
                raise SpkrecError(f"{enroll_map} looks like an utt2spk. Write 'speaker utterance utterance ...'.")
            problem = f"{enroll_map} names {len(lost):,} utterances that {enroll.path} lacks: "
            _report(problem + missing_ids(lost, enroll.rows, enroll.left_out), skip_missing)
        rows = {
            speaker: [enroll.rows[name] for name in names if name in enroll.rows] for speaker, names in cuts.items()
        }
        groups = {speaker: np.array(found) for speaker, found in rows.items() if found}
    known_enroll = enroll.rows if groups is None else groups
    trials = _without_unknown(trials, "enroll", known_enroll, enroll_map or enroll.path, enroll.left_out, skip_missing)
    trials = _without_unknown(trials, "test", test.rows, test.path, test.left_out, skip_missing)
    # An id that was skipped keeps its number, and borrows a vector that no trial will use.
    test_values = test.values[[test.rows.get(name, 0) for name in trials.test_ids]]
    if groups is None:
        return Matched(
            trials, enroll.values[[enroll.rows.get(name, 0) for name in trials.enroll_ids]], test_values, None
        )
    return Matched(
        trials, enroll.values, test_values, [groups.get(name, np.zeros(1, int)) for name in trials.enroll_ids]
    )


def _without_unknown(
    trials: Trials, side: str, known: Mapping[str, object], holder: Path, left_out: dict[str, str], skip: bool
) -> Trials:
    ids, numbers = getattr(trials, f"{side}_ids"), getattr(trials, side)
    if not (unknown := [name for name in ids if name not in known]):
        return trials
    kept = np.array([name in known for name in ids])[numbers]
    problem = (
        f"{len(kept) - kept.sum():,} of the {len(kept):,} trials in {trials.path} name {len(unknown):,} {side} ids "
        f"that {holder} lacks: {missing_ids(unknown, known, left_out)}"
    )
    if not kept.any():
        raise SpkrecError(f"{problem} Check the order of ENROLL and TEST; enrolling by speaker needs --enroll-map.")
    _report(problem, skip)
    return trials.subset(kept)


def _report(problem: str, skip: bool) -> None:
    if not skip:
        raise SpkrecError(f"{problem} Add their vectors, or add --skip-missing to go on without.")
    log.warning("%s They are skipped.", problem)
