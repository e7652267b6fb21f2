"""From vectors that are labelled, partly labelled or not at all, to a trained score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import MIN_SPEAKERS
from spkrec.errors import SpkrecError
from spkrec.logs import quietly
from spkrec.system.audit import same_people
from spkrec.system.clustering import find_speakers, neighbourhoods
from spkrec.system.held_out import TrainingSet
from spkrec.system.space import Space
from spkrec.system.training import Trained, train, train_on_strangers

MIN_STRANGERS = 20
MIN_UTTERANCES = 2 * MIN_SPEAKERS
MIN_CLUSTERED = 20  # among fewer vectors, strangers can look like pairs
NEEDED = (
    f"A system needs {MIN_SPEAKERS} speakers with two utterances each, from two sessions if sessions are known. "
    f"Or it needs {MIN_STRANGERS} different people. "
    "It gets much better with 40 speakers who have several sessions. If the speakers' folders are deeper, "
    "run 'spkrec make-data' with --speaker-level first."
)


class Excerpts(NamedTuple):
    """Vectors of short parts of the training utterances."""

    rows: Array  # the utterance that each is a part of
    vectors: Array
    seconds: Array


class Built(NamedTuple):
    trained: Trained
    num_clusters: int  # of the speakers, those who were found by clustering


def build(
    data: Labelled, seconds: Array | None, excerpts: Excerpts | None = None, start: Backend | None = None, seed: int = 0
) -> Built:
    speakers = _with_clusters(data, start, seed)
    is_guess = speakers != data.speakers
    can_calibrate = np.count_nonzero(replace(data, speakers=speakers).sessions_per_speaker() > 1) >= MIN_SPEAKERS
    if not can_calibrate:
        speakers = _as_strangers(speakers, data.session_numbers)
    rows, vectors = np.arange(len(speakers)), data.vectors
    if excerpts and seconds is not None:
        rows, vectors = np.append(rows, excerpts.rows), np.vstack([vectors, excerpts.vectors])
        seconds = np.append(seconds, excerpts.seconds)
    is_excerpt = np.arange(len(rows)) >= len(speakers)
    training = TrainingSet(
        Labelled(vectors, speakers[rows], data.session_numbers[rows]), seconds, is_excerpt, is_guess[rows]
    )
    if can_calibrate:
        return Built(train(training, start, seed), len(np.unique(speakers[is_guess])))
    return Built(train_on_strangers(training, seed), 0)


def _with_clusters(data: Labelled, start: Backend | None, seed: int) -> Array:
    """The speakers' numbers, with new numbers for the clusters among the unlabelled vectors."""
    speakers, unlabelled = data.speakers.copy(), np.flatnonzero(data.speakers == UNLABELLED)
    if len(unlabelled) < MIN_CLUSTERED:
        return speakers
    unit = unit_length(data.vectors).astype(np.float32)
    rows = unlabelled[neighbourhoods(unit[unlabelled], seed)]
    space = Space.fit(replace(data, vectors=unit)) if len(data.speaker_numbers) >= MIN_SPEAKERS else None
    view = space.directions(unit[rows]) if space else None
    if start and not space:
        with quietly():
            view = unit_length(Scorer(recenter(start, data)).view(data.vectors[rows])).astype(np.float32)
    clusters = find_speakers(unit[rows], data.session_numbers[rows], view)
    if clusters is None:
        return speakers
    speakers[rows] = data.speakers.max() + 1 + clusters
    return _without_known_people(replace(data, vectors=unit, speakers=speakers), data.speakers.max() + 1)


def _without_known_people(data: Labelled, first_cluster: int) -> Array:
    """A cluster may be more of somebody who has a label. It must not be taken for another person, so it is not used."""
    if not first_cluster:
        return data.speakers
    pairs = same_people(Space.fit(data).directions(data.vectors), data)
    repeats = [second for first, second, _ in pairs if first < first_cluster <= second]
    return np.where(np.isin(data.speakers, repeats), UNLABELLED, data.speakers)


def _as_strangers(speakers: Array, sessions: Array) -> Array:
    """Each vector that is in no cluster, and has no label, is taken for a person of its own."""
    alone = speakers == UNLABELLED
    # Vectors of one session, such as a recording and its changed copy, are never compared. So they count once.
    if (count := len(np.unique(speakers[~alone])) + len(np.unique(sessions[alone]))) < MIN_STRANGERS:
        raise SpkrecError(
            f"its {len(speakers):,} utterances seem to come from {count} people, which is too few. {NEEDED}"
        )
    return np.where(alone, speakers.max() + alone.cumsum(), speakers)
