"""Guessing speaker labels, and checking those that are given."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import unit_length
from spkrec.backend.space import Space
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.training import require_speakers
from spkrec.data.labels import Labels
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError, errors_about
from spkrec.speakers import clustering
from spkrec.speakers.audit import audit
from spkrec.speakers.bounds import Bounds
from spkrec.speakers.clustering import Unlabelled
from spkrec.speakers.copies import find_copies
from spkrec.store.files import write_lines
from spkrec.system.system import System
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_labels, as_vectors

log = logging.getLogger(__name__)


def _with_space(vectors: AnyVectors, system: File | System | None) -> tuple[Vectors, Space | None]:
    loaded = system if system is None or isinstance(system, System) else System.load_lazily(Path(system))
    return as_vectors(vectors, like=loaded), loaded.fusion.describer.space if loaded else None


def cluster(
    vectors: AnyVectors,
    system: File | System | None = None,
    seed: int = 0,
    *,
    min_speakers: int = 1,
    max_speakers: int | None = None,
) -> dict[str, str]:
    """Guess each utterance's speaker. If nobody seems to speak twice, every utterance gets a speaker of its own."""
    bounds = Bounds(min_speakers, max_speakers)
    loaded, space = _with_space(vectors, system)
    _, originals, recordings = np.unique(find_copies(loaded.values, loaded.durations), True, True)
    if num_copies := len(loaded) - len(originals):
        log.warning("%s holds %d copies of its own vectors, which count once", loaded.path, num_copies)
    if len(originals) < min_speakers:
        raise SpkrecError(f"{loaded.path} has {len(originals)} vectors. Give more, or lower `min_speakers`.")

    unit_vectors = unit_length(loaded.values[originals]).astype(np.float32)
    view = space.directions(unit_vectors) if space else None
    data = Unlabelled(unit_vectors, np.arange(len(originals)), loaded.seconds[originals], view)
    with errors_about(loaded.path):
        numbers = clustering.cluster(data, bounds, seed)
    num_speakers = numbers.max() + 1
    if num_speakers == len(originals):
        log.warning("nobody in %s seems to speak twice, so every utterance is a speaker of its own", loaded.path)
    log.info("found %d speakers in %d utterances", num_speakers, len(loaded))
    names = [f"cluster{number + 1:0{len(str(num_speakers))}}" for number in numbers[recordings].tolist()]
    return dict(zip(loaded.ids, names, strict=True))


def write_clusters(vectors: Path, output: Path, force: bool = False, **settings: Any) -> None:
    speakers = cluster(vectors, **settings)
    write_lines(output, (f"{name} {speaker}" for name, speaker in sorted(speakers.items())), force=force)


def audit_labels(vectors: AnyVectors, utt2spk: AnyLabels, system: File | System | None = None) -> list[dict[str, Any]]:
    """The labels that seem wrong, as in the JSON of the command audit-labels. The clearest of each kind comes first."""
    loaded, space = _with_space(vectors, system)
    labels = as_labels(utt2spk, {}, loaded)
    data, names = labels.join(loaded)
    with errors_about(labels.path):
        require_speakers(data)
    return label_findings(data, loaded, labels, names, space)


def label_findings(
    data: Labelled, vectors: Vectors, labels: Labels, names: Sequence[str], space: Space | None = None
) -> list[dict[str, Any]]:
    """A changed copy has the label of its original, and sounds different on purpose, so it is not checked."""
    ids = vectors.ids
    is_copy = [labels.original(name) != name and labels.original(name) in vectors.rows for name in ids]
    found = audit(replace(data, speakers=np.where(is_copy, UNLABELLED, data.speakers)), space)
    findings: list[dict[str, Any]] = [
        {
            "kind": "mislabelled",
            "utterance": ids[row],
            "speaker": names[data.speakers[row]],
            "sounds_like": None if better == UNLABELLED else names[better],
            "strength": round(strength, 3),
        }
        for row, better, strength in found.mislabelled
    ]
    findings += [
        {"kind": "one person", "speakers": [names[first], names[second]], "strength": round(likeness, 3)}
        for first, second, likeness in found.same_people
    ]
    return findings + [
        {
            "kind": "two people",
            "speaker": names[speaker],
            "utterances": [ids[row] for row in rows],
            "strength": round(gap, 3),
        }
        for speaker, rows, gap in found.two_people
    ]
