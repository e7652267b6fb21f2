"""Finding wrong labels: an utterance of somebody else, one person under two names, and two people under one name.

All three rest on one measure, the likeness of two sets of unit vectors: the mean cosine between the sets, over the
mean cosine within them. It is near 1 for one person and near 0 for two, however noisy the vectors are.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, connected, spans, unit_length
from spkrec.backend.space import Space
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.speakers.groups import Groups, middle_and_spread

ROUNDS = 2  # the second round is not misled by the wrong labels that the first one found
BLOCK_ROWS = 1024  # compared with all the speakers at a time

# One person under two names.
SAMPLE_SPEAKERS = 1000  # they show how alike strangers are
CLOSE_STRANGERS = 2  # standard deviations above the usual likeness
CLOSEST_STRANGERS = 0.6  # a higher figure would come from speakers who are not strangers
SAME_PERSON = 0.65  # of the way from a close pair of strangers to 1

# An utterance of somebody else.
SUITS = 0.5  # a likeness halfway between a stranger's and the speaker's own
SUITS_NOBODY = 0.1  # about the likeness of a stranger
MARGIN = 0.25  # of likeness, by which another speaker must suit an utterance better than its own
LEAST_OTHERS = 2  # utterances of its speaker. With one, either of the two could be the wrong one.

# Two people under one name.
MAX_UTTERANCES = 500  # of one speaker, because all their pairs are compared
LEAST_PART = 3  # utterances. Fewer are reported one by one.
TWO_PEOPLE = 0.35  # two sessions of one person are more alike than this


class Mislabelled(NamedTuple):
    row: int
    better: int  # the speaker whom it suits best, or UNLABELLED if it suits nobody
    strength: float


class SamePerson(NamedTuple):
    first: int  # the lower of two speaker numbers
    second: int
    strength: float  # their likeness


class TwoPeople(NamedTuple):
    speaker: int
    rows: Array  # of the smaller part
    strength: float  # one less the parts' likeness


class Findings(NamedTuple):
    """Each list is ranked, with the clearest case first."""

    mislabelled: list[Mislabelled]
    same_people: list[SamePerson]
    two_people: list[TwoPeople]


def audit(data: Labelled, space: Space | None = None) -> Findings:
    """Without a `space`, one is learnt from the labels themselves."""
    unit = unit_length(data.vectors).astype(np.float32)
    points = (space or Space.fit(replace(data, vectors=unit))).directions(unit)
    num_speakers = data.speakers.max() + 1
    trusted = data.speakers
    for _ in range(ROUNDS):
        pairs = same_people(points, replace(data, speakers=trusted))
        persons = connected([pair.first for pair in pairs], [pair.second for pair in pairs], num_speakers)
        wrong = list(_mislabelled(points, data.speakers, trusted, persons))
        trusted = data.speakers.copy()
        trusted[[finding.row for finding in wrong]] = UNLABELLED

    # A space that was learnt from these labels would have learnt to ignore what separates two people under one name.
    unadapted = points if space else unit_length(unit - unit.mean(axis=0))
    split = list(_two_people(unadapted, trusted, num_speakers))
    wrong.sort(key=lambda finding: -finding.strength)
    split.sort(key=lambda finding: -finding.strength)
    return Findings(wrong, pairs, split)


def same_people(points: Array, data: Labelled) -> list[SamePerson]:
    """The pairs of speakers who seem to be one person. `points` (N, D) are the data's unit vectors in a good space."""
    speakers = Groups(points, data.speakers, data.speakers.max() + 1)
    centres = speakers.centres
    sample = centres[speakers.counts > 0][:SAMPLE_SPEAKERS]
    are_two = ~np.eye(len(sample), dtype=bool)
    middle, spread = middle_and_spread((sample @ sample.T)[are_two])
    close = min(middle + CLOSE_STRANGERS * spread, CLOSEST_STRANGERS)
    least_likeness = close + SAME_PERSON * (1 - close)

    # The mean of a few utterances is uncertain, so it must be closer.
    noise = (1 / speakers.usual_consistency - 1) / speakers.counts.clip(1)
    found: list[SamePerson] = []
    for block in spans(len(centres), BLOCK_ROWS):
        likeness = centres[block] @ centres.T
        doubt = spread * (np.sqrt(np.outer(1 + noise[block], 1 + noise)) - 1)
        are_one = np.triu(likeness > least_likeness + doubt, block.start + 1)
        for place, second in np.argwhere(are_one).tolist():
            found.append(SamePerson(block.start + place, second, float(likeness[place, second])))
    return sorted(found, key=lambda pair: -pair.strength)


def _mislabelled(points: Array, labels: Array, trusted: Array, persons: Array) -> Iterator[Mislabelled]:
    """Each labelled utterance is compared with every speaker's `trusted` utterances, apart from itself."""
    speakers = Groups(points, trusted, len(persons))
    scales = 1 / np.sqrt(speakers.consistency * speakers.usual_consistency)
    labelled_rows = np.flatnonzero(labels != UNLABELLED)
    for block in spans(len(labelled_rows), BLOCK_ROWS):
        rows = labelled_rows[block]
        own = labels[rows]
        likeness = points[rows] @ speakers.means.T * scales  # (rows, speakers)

        is_counted = trusted[rows] != UNLABELLED
        num_others = speakers.counts[own] - is_counted
        cosine_sums = np.vecdot(points[rows], speakers.sums[own]) - is_counted  # its cosine to itself is 1
        likeness[np.arange(len(rows)), own] = cosine_sums / num_others.clip(1) * scales[own]

        is_own_person = persons[own][:, None] == persons
        own_fit = np.where(is_own_person, likeness, -np.inf).max(axis=1)
        to_others = np.where(is_own_person, -np.inf, likeness)
        other_fit = to_others.max(axis=1)
        suits_another = (other_fit - own_fit > MARGIN) & (other_fit > SUITS) & (own_fit < SUITS)
        is_wrong = (num_others >= LEAST_OTHERS) & (suits_another | (own_fit < SUITS_NOBODY))
        for place in np.flatnonzero(is_wrong):
            better = int(to_others[place].argmax()) if suits_another[place] else UNLABELLED
            strength = max(other_fit[place], SUITS) - own_fit[place]
            yield Mislabelled(int(rows[place]), better, float(strength))


def _two_people(points: Array, speakers: Array, num_speakers: int) -> Iterator[TwoPeople]:
    """Each speaker is cut in two across the direction in which that speaker's utterances differ most."""
    order = np.argsort(speakers, kind="stable")
    edges = np.searchsorted(speakers[order], np.arange(num_speakers + 1))
    for speaker in range(num_speakers):
        rows = order[edges[speaker] : edges[speaker + 1]][:MAX_UTTERANCES]
        if len(rows) < 2 * LEAST_PART:
            continue
        is_first = _sides(points[rows])
        smaller = is_first if is_first.sum() < len(rows) / 2 else ~is_first
        if smaller.sum() < LEAST_PART:
            continue
        parts = Groups(points[rows], smaller.astype(int), 2)
        if parts.seen_consistency.min() <= 0:
            continue
        one_mean, other_mean = parts.means
        likeness = one_mean @ other_mean / np.sqrt(parts.seen_consistency.prod())
        if likeness < TWO_PEOPLE:
            yield TwoPeople(speaker, rows[smaller], float(1 - likeness))


def _sides(points: Array) -> Array:
    """On which side of the points' main direction each one lies."""
    centred = points - points.mean(axis=0)
    _, components = np.linalg.eigh(centred @ centred.T)
    main_component = components[:, -1]
    return main_component > 0
