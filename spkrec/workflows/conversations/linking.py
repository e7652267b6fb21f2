"""Giving each person one label in all the recordings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.speakers import UNLABELLED
from spkrec.data.ids import as_id
from spkrec.data.labels import numbered
from spkrec.diarization.turns import Voice
from spkrec.errors import SpkrecError, first_few
from spkrec.io.names import Correction, read_names
from spkrec.io.rttm import Rttm, require_replaceable, write_rttm
from spkrec.speakers.partitions import members
from spkrec.system.decision import FALSE_ALARM_RATE
from spkrec.system.gallery import Gallery
from spkrec.system.system import System
from spkrec.workflows.conversations.collection import PERSON, Appearance, Collection, linker_of

log = logging.getLogger(__name__)

ASKED_VOICES = 3  # of a person, the longest, are looked up in the gallery


def link_speakers(
    rttm: Path,
    audio: Path,
    output: Path,
    system: Path,
    gallery: Path | None = None,
    names: Path | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Return each person's label, seconds and recordings. Those who speak most come first."""
    require_replaceable(output, force)
    collection = Collection.read(rttm, audio)
    corrections = read_names(names) if names else []
    _require_recordings(corrections, collection)
    loaded = System.load_lazily(system)
    known = Gallery.load(loaded, gallery) if gallery else None

    appearances = collection.appearances(loaded, for_decisions=bool(known))
    linked = _linked_labels(appearances, collection.rttm, loaded, _new_names(appearances, corrections))
    earlier_names = set(collection.rttm.names.values())
    named = _with_gallery(appearances, linked, earlier_names, known, false_alarm_rate) if known else linked
    labels = _corrected(appearances, linked, named, corrections)

    new_labels = {(own.recording, own.label): label for own, label in zip(appearances, labels, strict=True)}
    speakers = {
        recording: [voice._replace(label=new_labels[recording, voice.label]) for voice in voices]
        for recording, voices in collection.rttm.speakers.items()
    }
    # What the user has said always holds, even if it is only a number.
    given = earlier_names | {correction.name for correction in corrections}
    spelt = {label for label in labels if label in given or not PERSON.fullmatch(label)}
    write_rttm(output, speakers, force=force, spelt=spelt)
    return _people(appearances, labels)


def _new_names(appearances: Sequence[Appearance], corrections: Sequence[Correction]) -> set[str]:
    """The names that a table about the input brings in. The page calls a voice that was taken out by a new number."""
    voices = {(own.recording, as_id(own.label)) for own in appearances}
    names = {own.name for own in corrections if (own.recording, as_id(own.label)) in voices}
    return names - {own.label for own in corrections}


def _linked_labels(appearances: Sequence[Appearance], rttm: Rttm, system: System, taken: Container[str]) -> list[str]:
    """The people of an earlier result keep their labels. No newcomer gets a label that is `taken`."""
    names = rttm.names
    earlier = [names.get(own.label, own.label if PERSON.fullmatch(own.label) else "") for own in appearances]
    people = np.arange(len(appearances))  # somebody who was hardly heard is a person of their own
    if heard := [row for row, own in enumerate(appearances) if own.embedding]:
        voices = [appearances[row] for row in heard]
        linker = linker_of(voices, system)
        place_of = {recording: place for place, recording in enumerate(rttm.speakers)}
        places = np.array([place_of[own.recording] for own in voices])
        if not linker.are_linked(_numbered_people(voices, names), places):
            log.warning("a label such as person1 is not one person in all these recordings, so they are linked anew")
            earlier = [names.get(own.label, "") for own in appearances]
        heard_labels = [earlier[row] for row in heard]
        fixed = np.where(list(map(bool, heard_labels)), numbered(heard_labels), UNLABELLED)
        people[heard] = len(appearances) + linker.people(fixed)
    return _labels_of(people, earlier, taken)


def _numbered_people(appearances: Sequence[Appearance], names: Container[str]) -> Array:
    """Voices with one label such as person1 share a number. Each other voice has its own."""
    return numbered(
        own.label if PERSON.fullmatch(own.label) and own.label not in names else str(row)
        for row, own in enumerate(appearances)
    )


def _labels_of(people: Array, earlier: Sequence[str], taken: Container[str]) -> list[str]:
    """A person keeps the earlier label of any of their voices. Newcomers get the next free numbers."""
    next_number = 1 + max((int(found[1]) for label in earlier if (found := PERSON.fullmatch(label))), default=0)
    labels = {person: label for person, label in zip(people, earlier, strict=True) if label}
    newcomers = [person for person in dict.fromkeys(people) if person not in labels]
    free_labels = (label for number in count(next_number) if (label := f"person{number}") not in taken)
    labels.update(zip(newcomers, free_labels, strict=False))
    return [labels[person] for person in people]


def _with_gallery(
    appearances: Sequence[Appearance], labels: list[str], reviewed: set[str], gallery: Gallery, rate: float
) -> list[str]:
    """A person gets the name that most of their longest voices get.

    Two people of one recording never share it. Nor do two whose labels are `reviewed`: the user has kept them apart.
    """
    claims = []
    for rows in members(numbered(labels)):
        label, voices = labels[rows[0]], [appearances[row] for row in rows]
        asked = sorted((own for own in voices if own.embedding), key=lambda own: -own.seconds)[:ASKED_VOICES]
        if not (asked and PERSON.fullmatch(label)):
            continue
        answers = [gallery.identify(Voice(label, own.times, embedding=own.embedding), rate) for own in asked]
        ((name, votes),) = Counter(answer.name for answer in answers).most_common(1)
        if name and votes > len(asked) / 2:
            best_rate = min(answer.stranger_rate or 0 for answer in answers if answer.name == name)
            claims.append((best_rate, label, name, {own.recording for own in voices}))

    recordings: dict[str, set[str]] = defaultdict(set)  # by name
    for own, label in zip(appearances, labels, strict=True):
        recordings[label].add(own.recording)
    names = {}
    reviewed = reviewed.copy()
    for _, label, name, own_recordings in sorted(claims):
        if recordings[name].isdisjoint(own_recordings) and not {label, name} <= reviewed:
            recordings[name] |= own_recordings
            names[label] = name
            if label in reviewed:
                reviewed.add(name)
    return [names.get(label, label) for label in labels]


def _require_recordings(corrections: Sequence[Correction], collection: Collection) -> None:
    for correction in corrections:
        if correction.recording not in collection.rttm.speakers:
            raise SpkrecError(
                f"{correction.place}: {collection.path} has no recording {correction.recording!r}. "
                f"Its recordings are {first_few(list(collection.rttm.speakers))}. Correct or remove this line."
            )


def _corrected(
    appearances: Sequence[Appearance], linked: list[str], named: list[str], corrections: Sequence[Correction]
) -> list[str]:
    """Each correction holds for its voice. The name with the most lines, or else the first, spreads over its person.

    It does not spread over voices that came with a name, because an earlier correction holds too.
    """
    rows: dict[str, list[int]] = defaultdict(list)
    for row, own in enumerate(appearances):
        rows[own.recording].append(row)
    given: dict[int, str] = {}
    for place, recording, label, name in corrections:
        # The table may have been made from this command's result, and not from its input.
        found = [row for row in rows[recording] if as_id(appearances[row].label) == as_id(label)]
        found = found or [row for row in rows[recording] if as_id(label) in (as_id(linked[row]), as_id(named[row]))]
        found = found or [row for row in rows[recording] if linked[row] == name]  # it was applied before
        if not found:
            labels = first_few([appearances[row].label for row in rows[recording]], limit=10)
            raise SpkrecError(f"{place}: {recording} has no label {label!r}. Use one of {labels}.")
        for row in found:
            if given.setdefault(row, name) != name:
                raise SpkrecError(f"{place}: an earlier line calls this voice {given[row]!r}. Keep only one of them.")

    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for row, name in given.items():
        votes[named[row]][name] += 1
    spread = {label: max(counts, key=counts.__getitem__) for label, counts in votes.items()}
    usual = [
        spread.get(name, name) if PERSON.fullmatch(label) else name for label, name in zip(linked, named, strict=True)
    ]
    return [given.get(row, name) for row, name in enumerate(usual)]


def _people(appearances: Sequence[Appearance], labels: Sequence[str]) -> list[dict[str, Any]]:
    seconds: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for own, label in zip(appearances, labels, strict=True):
        seconds[label][own.recording] += own.seconds
    people: list[dict[str, Any]] = [
        {
            "label": label,
            "seconds": round(sum(own.values()), 3),
            "recordings": {recording: round(value, 3) for recording, value in own.items()},
        }
        for label, own in seconds.items()
    ]
    return sorted(people, key=lambda person: -person["seconds"])
