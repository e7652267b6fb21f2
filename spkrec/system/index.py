"""A gallery's people, ready to be scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array
from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.fusion import Enrolments, Fusion
from spkrec.system.people import People


def _enrol(fusion: Fusion, people: Sequence[Embeddings]) -> Enrolments:
    """One enrolment for each person. In float32, a large gallery is searched twice as fast."""
    everybody = Embeddings.joined(*people)
    ends = np.cumsum([len(person) for person in people])
    groups = [np.arange(end - len(person), end) for person, end in zip(people, ends, strict=True)]
    return fusion.enrol(everybody.vectors, everybody.seconds, groups, np.float32)


@dataclass(frozen=True)
class Index:
    """It never changes. A new index replaces it, so queries that are running are not disturbed."""

    names: list[str]
    people: list[Embeddings]
    enrolments: Enrolments
    num_changes: int  # of the people, when it was made

    @classmethod
    def of(cls, people: People, fusion: Fusion, earlier: "Index | None") -> "Index":
        """There must be somebody. Those who have not changed since the `earlier` index are not computed again."""
        if earlier is None:
            everybody = list(people.by_name.values())
            return cls(list(people.by_name), everybody, _enrol(fusion, everybody), people.num_changes)
        if earlier.num_changes == people.num_changes:
            return earlier

        kept_rows = [row for row, name in enumerate(earlier.names) if people.by_name.get(name) is earlier.people[row]]
        kept_names = dict.fromkeys(earlier.names[row] for row in kept_rows)
        new_names = [name for name in people.by_name if name not in kept_names]
        enrolments = earlier.enrolments.rows(kept_rows)
        if new_names:
            enrolments = enrolments.joined(_enrol(fusion, [people.by_name[name] for name in new_names]))
        names = [*kept_names, *new_names]
        return cls(names, [people.by_name[name] for name in names], enrolments, people.num_changes)

    def scores(self, fusion: Fusion, test: Embeddings) -> Array:
        """(people,): of one recording against each."""
        return fusion.table(self.enrolments, test.vectors, test.seconds).matrix().ravel()
