"""Finding the vectors that a trial list names."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.data.ids import missing_ids
from spkrec.data.trials import Trials
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError
from spkrec.io.lists import read_spk2utt
from spkrec.workflows.inputs import File

log = logging.getLogger(__name__)

EnrollMap = File | Mapping[str, Sequence[str]]
SAME_VECTOR = 0.9999  # a cosine; storing a vector as text changes it by less


@dataclass(frozen=True)
class Matched:
    """Trials, with their vectors in the order of the trials' id numbers."""

    trials: Trials
    enroll: Vectors
    test: Vectors
    groups: list[Array] | None  # with an enrolment map, the rows of `enroll` for each enrolment id

    def require_no_overlap(self) -> None:
        """Refuse an utterance that is tested against an enrolment that holds it."""
        if self.groups is None:
            return
        trials, enroll, test = self.trials, self.enroll, self.test
        # Two files may give one id to different utterances, so the vectors must agree too.
        keys = [
            number * len(test) + other
            for number, rows in enumerate(self.groups)
            for row in rows
            if (other := test.rows.get(enroll.ids[row])) is not None
            and unit_length(enroll.values[row]) @ unit_length(test.values[other]) > SAME_VECTOR
        ]
        if keys and len(leaking := np.flatnonzero(np.isin(trials.keys(), keys))):
            raise SpkrecError(
                f"{len(leaking):,} trials in {trials.path} test an utterance against an enrolment that holds it: "
                f"{trials.names(leaking)}. The error rates would be too good. Remove them, or add `allow_overlap`."
            )


def match(
    trials: Trials, enroll: Vectors, test: Vectors, enroll_map: EnrollMap | None = None, skip_missing: bool = False
) -> Matched:
    """A trial that names an unknown id is refused or, with `skip_missing`, dropped."""
    trials, groups, holder = trials.named_like(test.rows), None, enroll.path
    if enroll_map is not None:
        is_file = isinstance(enroll_map, str | os.PathLike)
        holder = Path(enroll_map) if isinstance(enroll_map, str | os.PathLike) else "the enrolment map"
        utterances = read_spk2utt(Path(holder), enroll.rows) if is_file else enroll_map
        assert isinstance(utterances, Mapping)
        groups = _groups(utterances, set(trials.enroll_ids), enroll, holder, skip_missing)
    trials = _without_unknown(trials, "enroll", enroll.rows if groups is None else groups, holder, enroll, skip_missing)
    trials = _without_unknown(trials, "test", test.rows, test.path, test, skip_missing)
    test = test.subset([test.rows[name] for name in trials.test_ids])
    if groups is None:
        return Matched(trials, enroll.subset([enroll.rows[name] for name in trials.enroll_ids]), test, None)
    return Matched(trials, enroll, test, [groups[name] for name in trials.enroll_ids])


def _groups(
    utterances: Mapping[str, Sequence[str]], wanted: Collection[str], enroll: Vectors, holder: object, skip: bool
) -> dict[str, Array]:
    chosen = {str(speaker): list(map(str, names)) for speaker, names in utterances.items() if str(speaker) in wanted}
    rows = {speaker: [enroll.rows[name] for name in names if name in enroll.rows] for speaker, names in chosen.items()}
    if lost := [name for names in chosen.values() for name in names if name not in enroll.rows]:
        if not any(rows.values()) and all(speaker in enroll.rows for speaker in chosen):
            raise SpkrecError(f"{holder} looks like an utt2spk. Write 'speaker utterance utterance ...'.")
        problem = f"{holder} names {len(lost):,} utterances that {enroll.path} lacks: "
        _report(problem + missing_ids(lost, enroll.rows, enroll.left_out), skip)
    return {speaker: np.array(found) for speaker, found in rows.items() if found}


def _without_unknown(
    trials: Trials, side: str, known: Collection[str], holder: object, vectors: Vectors, skip: bool
) -> Trials:
    ids, numbers = getattr(trials, f"{side}_ids"), getattr(trials, side)
    if not (unknown := [name for name in ids if name not in known]):
        return trials
    is_known = np.array([name in known for name in ids])
    kept = is_known[numbers]
    problem = (
        f"{len(kept) - kept.sum():,} of the {len(kept):,} trials in {trials.path} name {len(unknown):,} {side} ids "
        f"that {holder} lacks: {missing_ids(unknown, known, vectors.left_out)}"
    )
    if not kept.any():
        raise SpkrecError(f"{problem} Check the order of ENROLL and TEST. Enrolling by speaker needs `enroll_map`.")
    _report(problem, skip)
    changes = {
        side: (is_known.cumsum(dtype=np.int32) - 1)[numbers[kept]],
        f"{side}_ids": [n for n in ids if n in known],
    }
    if side == "test" and trials.sides:
        changes["sides"] = [trials.sides[number] for number in np.flatnonzero(is_known)]
    return replace(trials.subset(kept), **changes)


def _report(problem: str, skip: bool) -> None:
    if not skip:
        raise SpkrecError(f"{problem} Add their vectors, or add `skip_missing` to go on without.")
    log.warning("%s They are skipped.", problem)
