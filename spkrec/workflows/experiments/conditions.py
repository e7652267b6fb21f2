"""Who speaks in each trial, and under which condition: what intervals and results by condition need."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from spkrec.arrays import Array, connected
from spkrec.data.labels import numbered
from spkrec.data.trials import Trials
from spkrec.errors import SpkrecError, first_few
from spkrec.evaluation.bootstrap import TrialSpeakers
from spkrec.io.layouts import CONDITIONS
from spkrec.io.lists import read_map
from spkrec.workflows.inputs import File


def trial_speakers(trials: Trials, utt2spk: Mapping[str, str]) -> TrialSpeakers:
    """Two ids are one speaker if a target trial or `utt2spk` connects them."""
    ids = list(dict.fromkeys([*trials.enroll_ids, *trials.test_ids]))
    numbers = {name: number for number, name in enumerate(ids)}
    enroll, test = (
        np.array([numbers[name] for name in side], np.int32) for side in (trials.enroll_ids, trials.test_ids)
    )
    first: dict[str, int] = {}
    told = [(numbers[name], first.setdefault(utt2spk[name], numbers[name])) for name in ids if name in utt2spk]
    is_target = trials.is_target
    targets = [enroll[trials.enroll[is_target]], test[trials.test[is_target]]]
    first, second = np.hstack([targets, np.array(told, np.int32).reshape(-1, 2).T])
    speakers = connected(first, second, len(ids))
    return TrialSpeakers(speakers[enroll][trials.enroll], speakers[test][trials.test], is_target)


def same_session_share(trials: Trials, sessions: Mapping[str, str]) -> float | None:
    """Of the target trials, those whose two sides are from one session. None if some session is not known."""
    if not all(name in sessions for name in (*trials.enroll_ids, *trials.test_ids)):
        return None
    numbers = numbered(sessions[name] for name in (*trials.enroll_ids, *trials.test_ids))
    enroll, test = np.split(numbers, [len(trials.enroll_ids)])
    is_target = trials.is_target
    return float(np.mean(enroll[trials.enroll[is_target]] == test[trials.test[is_target]]))


def trial_conditions(
    trials: Trials, path: File | None, column: str | None, utt2spk: Mapping[str, str]
) -> Iterator[tuple[str, Array]]:
    """Each condition's name and trials.

    The list at `path` gives a value to the ids, or speakers, of one side or of both. Without it, the key has a column.
    """
    if path:
        yield from _by_ids(trials, path, read_map(Path(path), CONDITIONS, column), utt2spk)
    elif column:
        values = _column(trials, column)
        yield from ((name or "(none)", values == name) for name in np.unique(values).tolist())


def partition_numbers(trials: Trials, columns: Sequence[str]) -> Array:
    """Trials that agree in all these columns of the key share a number."""
    numbers = np.zeros(len(trials), np.int64)
    for column in columns:
        names, index = np.unique(_column(trials, column), return_inverse=True)
        numbers = np.unique(numbers * len(names) + index, return_inverse=True)[1]
    return numbers


def _column(trials: Trials, name: str) -> Array:
    if f"@{name}" not in trials.columns:
        raise SpkrecError(f"{trials.path} has no column {name}. Give the key as a file with a header.")
    return trials.columns[f"@{name}"]


def _by_ids(
    trials: Trials, path: File, values: Mapping[str, str], utt2spk: Mapping[str, str]
) -> Iterator[tuple[str, Array]]:
    names = sorted({value or "(none)" for value in values.values()})
    numbers = {key: names.index(value or "(none)") for key, value in values.items()}
    sides = []
    for ids, codes in ((trials.enroll_ids, trials.enroll), (trials.test_ids, trials.test)):
        # VoxCeleb's ids begin with the speaker, and its metadata lists speakers.
        found = [numbers.get(name, numbers.get(utt2spk.get(name, name.partition("/")[0]), -1)) for name in ids]
        lost = [name for name, number in zip(ids, found, strict=True) if number < 0]
        if not lost:
            sides.append(np.array(found, np.int32)[codes])
        elif len(lost) < len(ids) or (ids is trials.test_ids and not sides):
            raise SpkrecError(
                f"{path} gives no condition for {first_few(lost)}. List every id of a side. "
                "If it lists speakers, add `utt2spk`."
            )
    pairs = sides[0].astype(np.int64) * len(names) + sides[-1]
    for pair in np.unique(pairs):
        yield " vs ".join(dict.fromkeys(names[number] for number in divmod(pair, len(names)))), pairs == pair
