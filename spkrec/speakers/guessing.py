"""Giving guessed speakers to the unlabelled vectors of a set."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.model import Backend
from spkrec.backend.recentering import recenter
from spkrec.backend.scoring import Scorer
from spkrec.backend.space import Space
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import MIN_SPEAKERS
from spkrec.errors import SpkrecError
from spkrec.logs import QuietableLog, quietly
from spkrec.speakers.audit import same_people
from spkrec.speakers.clustering import LEAST_CROWD, Unlabelled, cluster, neighbourhoods
from spkrec.speakers.regulars import are_regulars

log = QuietableLog(__name__)

LONG_SECONDS = 10  # of speech


class Guessed(NamedTuple):
    data: Labelled  # the clusters among the unlabelled vectors have new speaker numbers
    is_regular: Array  # (N,) a voice that is in many conversations. It stays unlabelled, and must not be used.


def with_clusters(data: Labelled, start: Backend | None = None, seed: int = 0) -> Guessed:
    """Of very many vectors, only a part is clustered. `start` is an old domain's model, which helps with few labels."""
    unit = replace(data, vectors=unit_length(data.vectors).astype(np.float32))
    is_regular = np.zeros(len(data.speakers), bool)
    while True:
        unlabelled = np.flatnonzero((data.speakers == UNLABELLED) & ~is_regular)
        if len(unlabelled) < LEAST_CROWD:
            return Guessed(data, is_regular)
        rows = unlabelled[neighbourhoods(unit.vectors[unlabelled], seed)]
        sessions = data.session_numbers[rows]
        # Taking strangers for a few voices would cost the user a system, so voices must be as plain as in long speech.
        seconds = np.full(len(rows), LONG_SECONDS)
        clusters = cluster(Unlabelled(unit.vectors[rows], sessions, seconds, _known_view(data, unit, rows, start)))
        found = are_regulars(unit.vectors[rows], sessions, clusters)
        if not found.any():
            break
        log.info("left out %d utterances of voices that are in many conversations, such as an agent's", found.sum())
        is_regular[rows[found]] = True
    if clusters.max() + 1 == len(rows):  # nobody speaks twice
        return Guessed(data, is_regular)

    first_cluster = data.speakers.max() + 1
    speakers = data.speakers.copy()
    speakers[rows] = first_cluster + clusters
    if first_cluster > 0:
        speakers = _without_known_people(replace(unit, speakers=speakers), first_cluster)
    return Guessed(replace(data, speakers=speakers), is_regular)


def _known_view(data: Labelled, unit: Labelled, rows: Array, start: Backend | None) -> Array | None:
    """These rows as unit vectors in the best space that is known before clustering, if there is one."""
    if len(data.speaker_numbers) >= MIN_SPEAKERS:
        return Space.fit(unit).directions(unit.vectors[rows])
    if start is None:
        return None
    with quietly():
        return _view_of(recenter(start, data), data.vectors[rows])


def _without_known_people(unit: Labelled, first_cluster: int) -> Array:
    """A cluster may be more of somebody who has a label. It must not be taken for another person, so it is not used."""
    points = Space.fit(unit).directions(unit.vectors)
    pairs = same_people(points, unit)
    repeats = [pair.second for pair in pairs if pair.first < first_cluster <= pair.second]
    return np.where(np.isin(unit.speakers, repeats), UNLABELLED, unit.speakers)


def clustered_by_model(model: Backend, vectors: Array, seed: int = 0) -> Labelled:
    """Guessed speakers for `vectors` (N, D), found in the space of a model that is centred on them."""
    unit_vectors = unit_length(vectors).astype(np.float32)
    view = _view_of(model, vectors)
    data = Unlabelled(unit_vectors, np.arange(len(vectors)), np.full(len(vectors), np.nan), view, has_repeats=True)
    clusters = cluster(data, seed=seed)
    num_clusters = clusters.max() + 1
    if num_clusters in (1, len(vectors)):
        raise SpkrecError("clustering found no groups of speakers. Label some speakers, or use `method` recenter.")
    log.info("found %d clusters in %d vectors", num_clusters, len(vectors))
    return Labelled(vectors, clusters)


def _view_of(model: Backend, vectors: Array) -> Array:
    return unit_length(Scorer(model).view(vectors)).astype(np.float32)
