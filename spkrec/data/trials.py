"""Trial lists and their scores. Ids are held as numbers, so that tens of millions of trials fit in memory."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.data.ids import fingerprint, ids_of_sides, near_miss
from spkrec.errors import SpkrecError, first_few

log = logging.getLogger(__name__)

BLOCK_TRIALS = 1 << 20
TARGET, NONTARGET, OTHER_CLASS = 1, 0, -1
NO_ID = "(no id)"  # the one enrolment of a list that has no ids


@dataclass(frozen=True)
class Trials:
    """Trial k compares `enroll_ids[enroll[k]]` with `test_ids[test[k]]`.

    If the trials have been scored, `scores[k]` is its score. If they are labelled, `is_target[k]` is its label.
    """

    enroll_ids: list[str]
    test_ids: list[str]
    enroll: Array
    test: Array
    columns: dict[str, Array] = field(default_factory=dict, repr=False)  # label, score and conditions
    sides: list[tuple[str, str]] = field(default_factory=list, repr=False)  # NIST's segment and side for each test id
    maker: dict[str, Any] = field(default_factory=dict, repr=False)  # the models and settings that made the scores
    path: Path | str = field(default="the trials", repr=False)  # how messages name them
    has_lines: bool = field(default=True, repr=False)  # a matrix of trials has no order

    def __len__(self) -> int:
        return len(self.enroll)

    @property
    def scores(self) -> Array:
        return self.columns["score"]

    @property
    def is_target(self) -> Array:
        return self.columns["label"] == TARGET

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.enroll_ids, self.test_ids, self.enroll, self.test, self.columns)

    def names(self, trials: Array) -> str:
        shown = [f"'{self.enroll_ids[self.enroll[k]]} {self.test_ids[self.test[k]]}'" for k in trials[:3]]
        return first_few(shown) + (f" and {len(trials) - 3:,} more" if len(trials) > 3 else "")

    def subset(self, chosen: Array | slice) -> "Trials":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return replace(self, enroll=self.enroll[chosen], test=self.test[chosen], columns=columns)

    def with_scores(self, scores: Array, maker: dict[str, Any]) -> "Trials":
        return replace(self, columns=self.columns | {"score": scores}, maker=maker)

    def named_like(self, known: Container[str]) -> "Trials":
        """Name the sides of NIST's segments as the vectors or scores with these ids do."""
        return replace(self, test_ids=ids_of_sides(self.sides, known)) if self.sides else self

    def with_ids_of(self, key: "Trials") -> "Trials":
        """Scores without ids stand in the order of the key's lines. Others stay as they are."""
        if self.enroll_ids != [NO_ID]:
            return self
        if not key.has_lines:
            raise SpkrecError(
                f"{self.path} has no ids, and the matrix in {key.path} has no order. Give scores with ids."
            )
        if len(self) != len(key):
            raise SpkrecError(
                f"{self.path} has no ids, so it needs one line for each of the {len(key):,} trials in {key.path}. "
                f"It has {len(self):,}. Give the key that it was made for."
            )
        return replace(key, columns=self.columns, maker=self.maker, path=self.path)

    def count_self_trials(self) -> int:
        """How many trials compare an utterance with itself."""
        return int(np.count_nonzero(_places(self.test_ids, self.enroll_ids).astype(np.int32)[self.enroll] == self.test))

    def keys(self) -> Array:
        """One integer for each distinct pair."""
        keys = self.enroll.astype(np.int64)
        keys *= len(self.test_ids)
        keys += self.test
        return keys

    def repeats(self, column: str) -> Array:
        """The trials that repeat an earlier one. A repeat with another value in `column` is refused."""
        keys = self.keys()
        keys.sort()
        if (keys[1:] != keys[:-1]).all():
            return np.empty(0, int)
        order = self.keys().argsort(kind="stable")
        places = np.flatnonzero(keys[1:] == keys[:-1])
        earlier, later = order[places], order[places + 1]
        if column in self.columns and (clash := self.columns[column][earlier] != self.columns[column][later]).any():
            raise SpkrecError(
                f"{self.path}: trial {self.names(later[clash])} is repeated with another {column}. Keep one."
            )
        return later

    def scores_from(self, scored: "Trials", skip_missing: bool = False) -> Array:
        """The score that `scored` gives to each of these trials, matched by id. With `skip_missing`, NaN for none."""
        scored.repeats("score")
        if self.sides and scored.sides:
            test = _places(scored.sides, self.sides)
        else:
            test = _places(
                scored.named_like(set(self.test_ids)).test_ids, self.named_like(set(scored.test_ids)).test_ids
            )
        enroll = _places(scored.enroll_ids, self.enroll_ids)
        parts = list(spans(len(self), BLOCK_TRIALS))
        if len(scored) == len(self) and all(
            np.array_equal(enroll[self.enroll[part]], scored.enroll[part])
            and np.array_equal(test[self.test[part]], scored.test[part])
            for part in parts
        ):
            self._require_same_labels(scored)
            return scored.scores

        keys = scored.keys()
        values = scored.scores[keys.argsort()]
        keys.sort()
        result = np.empty(len(self))
        for part in parts:
            rows, columns = enroll[self.enroll[part]], test[self.test[part]]
            wanted = np.where((rows < 0) | (columns < 0), -1, rows * len(scored.test_ids) + columns)
            order = wanted.argsort()  # searching in order stays within the cache
            places = np.searchsorted(keys, wanted[order]).clip(max=len(keys) - 1)
            result[part][order] = np.where(keys[places] == wanted[order], values[places], np.nan)
        if len(missing := np.flatnonzero(np.isnan(result))):
            problem = f"{scored.path} has no score for {len(missing):,} of the {len(self):,} trials in {self.path}"
            if not skip_missing:
                unknown = [name for name, code in zip(self.enroll_ids, enroll, strict=True) if code < 0]
                raise SpkrecError(
                    f"{problem}: {self.names(missing)}.{near_miss(unknown, scored.enroll_ids)} "
                    "Score them, or add `skip_missing` to go on without."
                )
            log.warning("%s; they are skipped", problem)
        return result

    def _require_same_labels(self, other: "Trials") -> None:
        """Files without ids are matched by line, so their labels are the only sign that they hold the same trials."""
        if "label" in self.columns.keys() & other.columns and not np.array_equal(self.is_target, other.is_target):
            raise SpkrecError(f"{other.path} and {self.path} give different labels to the same trials. Correct one.")


def _places(numbering: Iterable[object], ids: Iterable[object]) -> Array:
    """Where each id stands in `numbering`, or -1."""
    numbers = {name: number for number, name in enumerate(numbering)}
    return np.array([numbers.get(name, -1) for name in ids], np.int64)


class TrialBuilder:
    """Collects trials block by block, and numbers ids as they come."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[Any, int]] = {side: defaultdict(count().__next__) for side in ("enroll", "test")}
        # Growing bytes in place, unlike joining a list of arrays, never needs the memory twice.
        self._buffers: dict[str, bytearray] = defaultdict(bytearray)
        self._types: dict[str, np.dtype[Any]] = {}

    def encode(self, side: str, ids: Iterable[object]) -> Array:
        """A test id may be a pair of NIST's segment and side."""
        return np.fromiter(map(self._numbers[side].__getitem__, ids), np.int32)

    def add(self, columns: Mapping[str, Array]) -> None:
        for name, values in columns.items():
            self._types[name] = values.dtype
            self._buffers[name] += values.tobytes()

    def finish(self, path: Path | str) -> Trials:
        if not self._buffers:
            raise SpkrecError(f"{path} is empty. Check the step that was to write it.")
        columns = {name: np.frombuffer(buffer, self._types[name]) for name, buffer in self._buffers.items()}
        enroll_ids, test_ids = map(list, self._numbers.values())
        sides = test_ids if isinstance(test_ids[0], tuple) else []
        test_ids = ids_of_sides(sides) if sides else test_ids
        return Trials(enroll_ids, test_ids, columns.pop("enroll"), columns.pop("test"), columns, sides, path=path)
