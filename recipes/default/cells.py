"""Cells: groups of people of one gender, from one population, who are all heard through one channel.

Those are the strangers who sound most alike, so the model of strangers learns from pairs within a cell.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np
from corpora import Recording

PEOPLE, UTTERANCES = 12, 3  # in a cell, and of each person
# The seconds of each kind of utterance. Long ones are joined from several recordings.
LENGTHS = {"short": (1.2, 2.5), "usual": (2.5, 6), "long": (7, 14)}
JOINED_RECORDINGS = 3
PHRASE_WORDS = (2, 3, 4)
LEAST_PEOPLE = 4  # must have said all the words of a phrase

Person = Sequence[Recording]
Item = TypeVar("Item")


class Utterance(NamedTuple):
    recordings: tuple[Recording, ...]  # of one person, one after the other
    seconds: float = np.inf  # at most
    channel: int = 0  # 0 is the audio as it is
    cell: int = -1  # none


def of_sentences(people: Sequence[Person], random: np.random.Generator) -> Iterator[Utterance]:
    """Most of a cell's utterances are of one kind of length."""
    usual_kind = random.choice(list(LENGTHS))
    for person in some(people, PEOPLE, random):
        recordings = sorted(some(person, UTTERANCES * JOINED_RECORDINGS, random), key=lambda own: own.session)
        for start in range(0, len(recordings), JOINED_RECORDINGS):
            kind = random.choice([usual_kind, usual_kind, *LENGTHS])
            count = JOINED_RECORDINGS if kind == "long" else 1
            yield Utterance(tuple(recordings[start : start + count]), random.uniform(*LENGTHS[kind]))


def of_words(people: Sequence[Person], random: np.random.Generator) -> Iterator[Utterance]:
    for person in some(people, PEOPLE, random):
        yield from (Utterance((word,)) for word in some(person, UTTERANCES, random))


def of_one_phrase(people: Sequence[Person], random: np.random.Generator) -> Iterator[Utterance]:
    """Everybody says the same words, as they would a password. In this corpus, a word stands for a session."""
    takes = [{word.session: word for word in person} for person in people]
    vocabulary = sorted({word for own in takes for word in own})
    phrases = list(combinations(vocabulary, random.choice(PHRASE_WORDS)))
    for phrase in some(phrases, len(phrases), random):
        speakers = [own for own in takes if own.keys() >= set(phrase)]
        if len(speakers) >= LEAST_PEOPLE:
            chosen = some(speakers, PEOPLE * 2, random)
            yield from (Utterance(tuple(own[word] for word in phrase)) for own in chosen)
            return


def some(items: Sequence[Item], count: int, random: np.random.Generator) -> list[Item]:
    return [items[place] for place in random.permutation(len(items))[:count]]
