"""A gallery's people are strangers to each other, in the very audio that matters. They show how strangers score."""

from collections.abc import Sequence

import numpy as np

from spkrec.decisions.fusion import Fusion, enrolment_weights
from spkrec.decisions.recordings import Recordings

LEAST_PEOPLE = 5  # they make ten pairs. Fewer say more about who they are than about their audio.
MOST_PEOPLE, MOST_RECORDINGS = 100, 3  # of each person. These measure it well, and quickly enough for every change.


def close_stranger_score(fusion: Fusion, people: Sequence[Recordings]) -> float | None:
    """One standard deviation above the mean score of a person against the others' recordings.

    It is on the scale of an enrolment of one utterance. None if there are too few people.
    """
    if len(people) < LEAST_PEOPLE:
        return None
    sample = [person.rows(slice(MOST_RECORDINGS)) for person in people]
    recordings = Recordings.joined(*sample)
    owners = np.repeat(np.arange(len(sample)), [len(person) for person in sample])
    enrolments = fusion.enrol(recordings.vectors, recordings.seconds)
    pair_scores = fusion.table(enrolments, recordings.vectors, recordings.seconds).matrix()

    scores = []
    for number, person in enumerate(sample):
        is_own = owners == number
        scores.append(enrolment_weights(person.seconds) @ pair_scores[np.ix_(is_own, ~is_own)])
    strangers = np.concatenate(scores)
    return float(strangers.mean() + strangers.std())
