"""What a system is built from: the user's recordings or vectors, with their labels, and without copies."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.data.directory import DataDirectory
from spkrec.data.labels import Labels
from spkrec.data.lineage import common_lineage
from spkrec.data.vectors import Vectors
from spkrec.decisions.building import MIN_UTTERANCES, NEEDED
from spkrec.decisions.embeddings import Embedding
from spkrec.decisions.training_set import Excerpts
from spkrec.errors import SpkrecError, first_few
from spkrec.extraction.datasets import gathered
from spkrec.extraction.interface import Extractor
from spkrec.extraction.loading import load_extractor
from spkrec.extraction.recordings import AudioRun
from spkrec.frontend.rhythm import Listener
from spkrec.frontend.streams import Stream
from spkrec.io.recordings import read_recordings
from spkrec.logs import quietly
from spkrec.speakers.copies import Rhythms, find_copies
from spkrec.store.archive import is_archive, open_archive
from spkrec.system import ready_made
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_labels, as_vectors

log = logging.getLogger(__name__)

SHORTEST_EXCERPT, LONGEST_EXCERPT = 1, 4  # seconds. Beyond four, more speech changes a score little.
MAX_EXCERPTS = 1500  # enough to learn two weights, and each one costs a run of the network
LEAST_EXCERPT_SHARE = 0.1  # of the utterances. If fewer can be cut, the domain's own speech is short already.


@dataclass(frozen=True)
class Extraction:
    """The user's choices about how audio becomes vectors."""

    extractor: File | None = None
    vad: bool = True
    family: str | None = None
    channel: int = -1
    skip_unreadable: bool = False
    exact: bool = False


@dataclass(frozen=True)
class Material:
    vectors: Vectors
    extractor: Extractor | None = None
    audio: DataDirectory | None = None  # None if the user gave vectors
    rhythms: Rhythms | None = None  # for each vector, until the copies are gone
    labels: Labels = Labels()  # noqa: RUF009
    num_copies: int = 0

    def labelled(self) -> tuple[Labelled, list[str]]:
        """The vectors with their speakers' numbers, and the speakers' names."""
        if self.labels.speakers:
            return self.labels.join(self.vectors)
        ids = self.vectors.ids
        self.labels.require_sessions_of(ids, self.vectors.path)
        return Labelled(self.vectors.values, np.full(len(ids), UNLABELLED), self.labels.all_sessions(ids)), []


class _Heard(NamedTuple):
    embedding: Embedding
    listener: Listener


def from_audio(path: Path, choices: Extraction) -> Material:
    audio = read_recordings(path, choices.channel, with_labels=True)
    if len(audio.utterances) < MIN_UTTERANCES:  # before any model is downloaded
        raise SpkrecError(f"{path} has {len(audio.utterances)} utterances, which is too few. {NEEDED}")
    extractor = load_extractor(choices.extractor or ready_made.NETWORK, choices.vad, choices.family, choices.exact)

    def hear(streams: Iterable[Stream]) -> Iterator[_Heard | str]:
        to_embed, listeners = tee(Listener(stream, extractor.rate.hertz) for stream in streams)
        for outcome, listener in zip(extractor.embed(to_embed), listeners, strict=True):
            yield outcome if isinstance(outcome, str) else _Heard(outcome, listener)

    run = AudioRun[_Heard](audio, extractor.rate, choices.skip_unreadable)
    run.check_headers()
    heard = dict(run.results(hear))
    vectors = gathered({name: one.embedding for name, one in heard.items()}, run.left_out, extractor, audio)
    rhythms = np.array([one.listener.rhythm for one in heard.values()])
    seconds = np.array([one.listener.seconds for one in heard.values()])
    return Material(vectors, extractor, audio, Rhythms(rhythms, seconds), audio.labels)


def from_vectors(data: AnyVectors, choices: Extraction) -> Material:
    """If the user names the extractor that made them, the system can take audio too."""
    vectors = as_vectors(data)
    if not choices.extractor:
        return Material(vectors)
    # Queries must be treated as the training vectors were. Only our own archives say how that was.
    made_with = open_archive(Path(vectors.path)).stamp.settings if is_archive(Path(vectors.path)) else {}
    vad = choices.vad and made_with.get("vad", True)
    exact = choices.exact or made_with.get("fast_form") is False
    extractor = load_extractor(choices.extractor, vad, choices.family, exact)
    expected = Vectors(["any"], np.ones((1, extractor.dim)), lineage=extractor.lineage, path="`extractor`")
    vectors.require_like(expected)
    return Material(replace(vectors, lineage=common_lineage(expected, vectors)), extractor)


def with_labels(material: Material, utt2spk: AnyLabels | None, utt2session: AnyLabels | None) -> Material:
    """What is given beats what the data directory says."""
    given = as_labels(utt2spk, utt2session, material.vectors)
    own = material.labels
    source = own if utt2spk is None else given.without_placeholders()
    labels = Labels(source.speakers, given.sessions or own.sessions, given.originals or own.originals, source.path)
    return replace(material, labels=labels)


def without_copies_and_zeros(material: Material) -> Material:
    """Only the vectors that a system can learn from."""
    vectors = material.vectors
    zeros = {vectors.ids[row]: "all zero" for row in np.flatnonzero(~vectors.values.any(axis=1))}
    copies = {name: reason for name, reason in _copies(material).items() if name not in zeros}
    if copies:
        shown = first_few([f"{name} is {reason}" for name, reason in copies.items()])
        log.warning("%s holds %d copies of its own recordings, which count once: %s", vectors.path, len(copies), shown)

    left_out = vectors.left_out | zeros | copies
    kept = vectors.subset([row for row, name in enumerate(vectors.ids) if name not in left_out])
    speakers = {name: speaker for name, speaker in material.labels.speakers.items() if name not in left_out}
    return replace(
        material,
        vectors=replace(kept, left_out=left_out),
        labels=replace(material.labels, speakers=speakers),
        rhythms=None,
        num_copies=len(copies),
    )


def _copies(material: Material) -> dict[str, str]:
    """By id, what each copy is a copy of. Of several copies, one with a label is taken for the original."""
    vectors = material.vectors
    labels = material.labels
    recordings = find_copies(vectors.values, vectors.durations, material.rhythms)
    originals: dict[int, str] = {}  # by recording
    copies = {}
    for name in sorted(vectors.ids, key=lambda name: name not in labels.speakers):
        if labels.original(name) != name:  # augment-data made it on purpose, and it never meets its original
            continue
        original = originals.setdefault(recordings[vectors.rows[name]], name)
        if original != name:
            copies[name] = f"a copy of {original}"
    return copies


def excerpts(material: Material, seed: int) -> Excerpts | None:
    """Queries are often shorter than the training recordings, so the system also learns from short parts of those."""
    vectors, audio, extractor = material.vectors, material.audio, material.extractor
    if audio is None or extractor is None:
        return None
    rows = _rows_to_cut(vectors.seconds, seed)
    chosen = audio.subset({vectors.ids[row] for row in rows})

    def embed_excerpts(streams: Iterable[Stream]) -> Iterator[Embedding | str]:
        return extractor.embed(_excerpt(stream, extractor.rate.hertz, seed) for stream in streams)

    with quietly():
        run = AudioRun[Embedding](chosen, extractor.rate, skip_unreadable=True, may_be_empty=True)
        embeddings = dict(run.results(embed_excerpts))
    if not embeddings:
        return None
    found = gathered(embeddings, {}, extractor, audio)
    return Excerpts(np.array([vectors.rows[name] for name in found.ids]), found.embeddings)


def _rows_to_cut(seconds: Array, seed: int) -> Array:
    """Half of the utterances that are twice as long as the shortest excerpt."""
    long_rows = np.flatnonzero(seconds > 2 * SHORTEST_EXCERPT)
    count = min(len(long_rows) // 2, MAX_EXCERPTS)
    if count < min(int(LEAST_EXCERPT_SHARE * len(seconds)), MAX_EXCERPTS):
        count = 0
    return np.random.default_rng(seed).permutation(long_rows)[:count]


def _excerpt(stream: Stream, rate: int, seed: int) -> Iterator[Array]:
    """A random part of the stream's first block, which is about a minute long."""
    blocks = iter(stream)
    samples = next(blocks, np.empty(0, np.float32))
    for _ in blocks:  # an extractor must read each stream to its end
        pass
    # The audio itself seeds the choice, so it is the same on any thread.
    random = np.random.default_rng([seed, len(samples), int(np.abs(samples).sum())])
    seconds = np.exp(random.uniform(np.log(SHORTEST_EXCERPT), np.log(LONGEST_EXCERPT)))
    size = int(min(len(samples) / 2, rate * seconds))
    start = random.integers(len(samples) - size + 1)
    yield samples[start : start + size]
