"""Who speaks in each trial, and under which condition: what intervals and results by condition need."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, first_few
from spkrec.evaluation.bootstrap import Design, linked_speakers
from spkrec.io.lists import read_map
from spkrec.io.trials import Trials


def trial_design(trials: Trials, utt2spk: Mapping[str, str]) -> Design:
    """Two ids are one speaker if a target trial or `utt2spk` connects them."""
    ids = list(dict.fromkeys([*trials.enroll_ids, *trials.test_ids]))
    numbers = {name: number for number, name in enumerate(ids)}
    enroll, test = (
        np.array([numbers[name] for name in side], np.int32) for side in (trials.enroll_ids, trials.test_ids)
    )
    first: dict[str, int] = {}
    told = [(numbers[name], first.setdefault(utt2spk[name], numbers[name])) for name in ids if name in utt2spk]
    targets = trials.subset(trials.values)
    links = np.hstack([[enroll[targets.enroll], test[targets.test]], np.array(told, np.int32).reshape(-1, 2).T])
    speakers = linked_speakers(links, len(ids))
    return Design(speakers[enroll][trials.enroll], speakers[test][trials.test], trials.values)


def trial_conditions(trials: Trials, path: Path, utt2spk: Mapping[str, str]) -> Iterator[tuple[str, Array]]:
    """Each condition's name and trials. The list gives a value to the ids, or speakers, of one side or of both."""
    values = read_map(path, ("item", "condition"))
    names = sorted(set(values.values()))
    numbers = {name: number for number, name in enumerate(names)}
    sides = []
    for ids, codes in ((trials.enroll_ids, trials.enroll), (trials.test_ids, trials.test)):
        found = [values.get(name, values.get(utt2spk.get(name, ""), "")) for name in ids]
        lost = [name for name, value in zip(ids, found, strict=True) if not value]
        if not lost:
            sides.append(np.array([numbers[value] for value in found], np.int32)[codes])
        elif len(lost) < len(ids) or (ids is trials.test_ids and not sides):
            raise SpkrecError(
                f"{path} gives no condition for {first_few(lost)}. List every id of a side; "
                "if it lists speakers, add --utt2spk."
            )
    pairs = sides[0].astype(np.int64) * len(names) + sides[-1]
    for pair in np.unique(pairs):
        yield " vs ".join(dict.fromkeys(names[number] for number in divmod(pair, len(names)))), pairs == pair
