"""Building a system from recordings or vectors."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.data.directory import DataDirectory
from spkrec.data.labels import Labels
from spkrec.data.lineage import common_lineage
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError, errors_about, first_few
from spkrec.frontend.streams import Embedding, Stream
from spkrec.io.data_dir import holds_audio, read_data
from spkrec.logs import quietly
from spkrec.reporting.files import write_page
from spkrec.reporting.findings import system_text
from spkrec.speakers.copies import Sounds, find_copies
from spkrec.store.archive import is_archive, open_archive
from spkrec.store.files import together
from spkrec.store.models import Model
from spkrec.system import building
from spkrec.system.building import Built, Excerpts
from spkrec.system.system import ENOUGH_SECONDS, System
from spkrec.workflows.datasets.labelling import label_findings
from spkrec.workflows.extraction.embeddings import LoadedExtractor, embed_and_listen, load_extractor
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_labels, as_model, as_vectors
from spkrec.workflows.recordings import AudioRun

log = logging.getLogger(__name__)

DEFAULT_EXTRACTOR = "campplus"
MAX_EXCERPTS = 1500
EXCERPT_SECONDS = (1, 4)
USELESS_EER = 0.33  # guessing gives 0.5, and labels that name words or moods give over 0.4
ONE_VOICE = 0.75  # the length of the mean unit vector. Pretrained networks give about 0.85 for one voice.


@dataclass(frozen=True)
class Outcome:
    system: System
    built: Built
    audit: list[dict[str, Any]]  # it names people, so the system does not keep it

    @property
    def text(self) -> list[str]:
        return system_text(self.system.findings, self.audit)

    def save(self, path: Path, report: Path | None = None, force: bool = False) -> None:
        with together():
            self.system.save(path, force)
            if report:
                from spkrec.reporting.pages import system_page

                held_out = self.built.trained.held_out
                curves = {"system": held_out.system, "plain cosine": held_out.cosine} if held_out else {}
                write_page(report, system_page(self.text, self.audit, curves), force=force)


def build_system(
    data: AnyVectors,
    utt2spk: AnyLabels | None = None,
    utt2session: AnyLabels | None = None,
    *,
    extractor: File | None = None,
    start: File | Model | None = None,
    vad: bool = True,
    family: str | None = None,
    channel: int = -1,
    skip_unreadable: bool = False,
    seed: int = 0,
) -> System:
    """Build a calibrated system on recordings or vectors, with labels for all, some or none of them.

    The settings are those of build-system. What that command prints is logged to the logger "spkrec".
    """
    outcome = build(data, utt2spk, utt2session, extractor, start, vad, family, channel, skip_unreadable, seed)
    log.info("%s", "\n".join(outcome.text))
    return outcome.system


def build(
    data: AnyVectors,
    utt2spk: AnyLabels | None,
    utt2session: AnyLabels | None,
    extractor: File | None,
    start: File | Model | None,
    vad: bool,
    family: str | None,
    channel: int,
    skip_unreadable: bool,
    seed: int,
) -> Outcome:
    old = None if start is None else as_model(start)
    loaded, audio, excerpts, sounds = None, None, None, None
    if isinstance(data, str | os.PathLike) and holds_audio(Path(data)):
        audio = read_data(Path(data), channel, with_labels=True)
        if len(audio.utterances) < building.MIN_UTTERANCES:  # before any model is downloaded
            raise SpkrecError(f"{data} has {len(audio.utterances)} utterances, which is too few. {building.NEEDED}")
        loaded = load_extractor(extractor or DEFAULT_EXTRACTOR, vad, family)
        vectors, sounds, lowest_rate = embed_and_listen(loaded, audio, skip_unreadable)
    else:
        vectors = as_vectors(data)
        if extractor:
            loaded = load_extractor(extractor, vad and _had_detector(vectors), family)
            vectors = _from_extractor(vectors, loaded)
    if old:
        vectors.require_like(old)
    labels = _labels(utt2spk, utt2session, vectors, audio)
    vectors, num_copies = _without_copies_and_zeros(vectors, labels, sounds)
    labels = replace(labels, speakers={k: v for k, v in labels.speakers.items() if k not in vectors.left_out})
    if labels.speakers:
        labelled, names = labels.join(vectors)
    else:
        labels.require_sessions_of(vectors.ids, vectors.path)
        labelled, names = (
            Labelled(vectors.values, np.full(len(vectors), UNLABELLED), labels.all_sessions(vectors.ids)),
            [],
        )
    if audio and loaded:
        excerpts = _excerpts(loaded, audio, vectors, seed)

    with errors_about(f"{vectors.path} with {labels.path}" if utt2spk is not None else vectors.path):
        built = building.build(
            labelled, vectors.durations, excerpts, old.for_dim(vectors.dim).backend if old else None, seed
        )
        if (held_out := built.trained.held_out) and held_out.system.eer > USELESS_EER:
            raise SpkrecError(
                f"a system built on this would be wrong {held_out.system.eer:.0%} of the time on held-out speakers, "
                "which is close to guessing. Check that the folders or labels name speakers, and not words, rooms or "
                "days. 'spkrec make-data' with --speaker-level can take other folders, or none."
            )
        is_unknown_set = not built.trained.held_out and not names and "extractor" in vectors.lineage
        if is_unknown_set and np.linalg.norm(unit_length(vectors.values).mean(axis=0)) > ONE_VOICE:
            raise SpkrecError(f"all its utterances seem to come from one person. {building.NEEDED}")
    audit = label_findings(labelled, vectors, labels, names) if built.trained.held_out and len(names) > 1 else []
    findings = _findings(vectors, labelled, labels, built, audit) | {"seed": seed, "started_from_old_model": bool(old)}
    findings |= {"copies": num_copies, "left_out": len(vectors.left_out) - num_copies}
    if audio:
        # A pipe may resample, which hides the recording's own rate.
        findings["lowest_sample_rate"] = None if any(u.is_pipe for u in audio.utterances) else lowest_rate
    trained = built.trained
    system = System(trained.fusion, trained.thresholds, findings, vectors.lineage, loaded.extractor if loaded else None)
    return Outcome(system, built, audit)


def _without_copies_and_zeros(vectors: Vectors, labels: Labels, sounds: Sounds | None) -> tuple[Vectors, int]:
    """The vectors that a system can learn from, and how many copies were among the others."""
    is_zero = ~vectors.values.any(axis=1)
    left_out = {vectors.ids[row]: "all zero" for row in np.flatnonzero(is_zero)}
    recordings = find_copies(vectors.values, vectors.durations, sounds)
    originals: dict[int, str] = {}  # by recording
    copies: dict[str, str] = {}
    # Of several copies, one with a label is kept. What augment-data has changed is a copy on purpose, and stays.
    for row in sorted(np.flatnonzero(~is_zero), key=lambda row: vectors.ids[row] not in labels.speakers):
        name = vectors.ids[row]
        if labels.original(name) == name and (original := originals.setdefault(recordings[row], name)) != name:
            copies[name] = f"a copy of {original}"
    if copies:
        shown = first_few([f"{name} is {reason}" for name, reason in copies.items()])
        log.warning("%s holds %d copies of its own recordings, which count once: %s", vectors.path, len(copies), shown)
    left_out |= copies
    if not left_out:
        return vectors, 0
    kept = vectors.subset([row for row, name in enumerate(vectors.ids) if name not in left_out])
    return replace(kept, left_out=vectors.left_out | left_out), len(copies)


def _had_detector(vectors: Vectors) -> bool:
    """Queries must be treated as the training vectors were."""
    return not is_archive(Path(vectors.path)) or open_archive(Path(vectors.path)).stamp.settings.get("vad", True)


def _from_extractor(vectors: Vectors, loaded: LoadedExtractor) -> Vectors:
    expected = Vectors(["any"], np.ones((1, loaded.extractor.dim)), lineage=loaded.lineage, path="`extractor`")
    vectors.require_like(expected)
    return replace(vectors, lineage=common_lineage(vectors, expected))


def _labels(
    utt2spk: AnyLabels | None, utt2session: AnyLabels | None, vectors: Vectors, audio: DataDirectory | None
) -> Labels:
    """What is given beats what the data directory says."""
    given, own = as_labels(utt2spk, utt2session, vectors), audio.labels if audio else Labels()
    speakers = own.speakers if utt2spk is None else given.without_placeholders().speakers
    path = own.path if utt2spk is None else given.path
    return Labels(speakers, given.sessions or own.sessions, given.originals or own.originals, path)


def _excerpts(loaded: LoadedExtractor, audio: DataDirectory, vectors: Vectors, seed: int) -> Excerpts | None:
    """Queries are often shorter than the training recordings, so the system also learns from short parts of those."""
    assert vectors.durations is not None
    random, rate = np.random.default_rng(seed), loaded.extractor.rate
    rows = np.flatnonzero(vectors.durations > 2 * EXCERPT_SECONDS[0])
    rows = random.permutation(rows)[: min(len(rows) // 2, MAX_EXCERPTS)]
    if len(rows) < len(vectors) // 10 and len(rows) < MAX_EXCERPTS:
        return None

    def cut(stream: Stream) -> Iterator[Array]:
        samples = next(iter(blocks := iter(stream)), np.empty(0, np.float32))  # the first block is about a minute
        for _ in blocks:
            pass
        chance = np.random.default_rng([seed, len(samples), int(np.abs(samples).sum())])  # the same on any thread
        size = int(min(len(samples) / 2, rate.hertz * np.exp(chance.uniform(*np.log(EXCERPT_SECONDS)))))
        yield samples[chance.integers(len(samples) - size + 1) :][:size]

    def embed(streams: Iterable[Stream]) -> Iterator[Embedding | str]:
        return loaded.extractor.embed(map(cut, streams))

    with quietly():
        run = AudioRun[Embedding](
            audio.subset({vectors.ids[row] for row in rows}), rate, skip_unreadable=True, may_be_empty=True
        )
        found = dict(run.results(embed))
    if not found:
        return None
    values, seconds = map(np.array, zip(*found.values(), strict=True))
    return Excerpts(np.array([vectors.rows[name] for name in found]), values, seconds)


def _findings(
    vectors: Vectors, data: Labelled, labels: Labels, built: Built, audit: list[dict[str, Any]]
) -> dict[str, Any]:
    held_out = built.trained.held_out
    median_seconds = None if vectors.durations is None else float(np.median(vectors.durations))
    findings = {
        "utterances": len(vectors),
        "left_out": len(vectors.left_out),
        "labelled_utterances": int(np.count_nonzero(data.speakers != UNLABELLED)),
        "labelled_speakers": len(data.speaker_numbers),
        "clusters": built.num_clusters,
        "across_sessions": bool(labels.sessions) and (not labels.speakers or labels.has_several_sessions(vectors.ids)),
        "calibrated": held_out is not None,
        "median_seconds": median_seconds,
        "min_seconds": min(ENOUGH_SECONDS, median_seconds / 3) if median_seconds else ENOUGH_SECONDS,
        "lowest_measured_rate": built.trained.thresholds.lowest_measured_rate,
        "lowest_target": built.trained.lowest_target if held_out else None,
        "doubtful_labels": len(audit),
        "vector_scale": vectors.scale,
    }
    if not held_out:
        return findings
    rates = {"eer": lambda detection: detection.eer}
    rates["missed_at_1_percent"] = lambda detection: float(detection.rates_at(detection.false_alarm_threshold(0.01))[0])
    findings |= {
        f"{prefix}_{name}": rate(detection)
        for prefix, detection in (("held_out", held_out.system), ("cosine", held_out.cosine))
        for name, rate in rates.items()
    }
    return findings | {
        "held_out_cllr": held_out.system.cllr,
        "held_out_speakers": held_out.num_speakers,
        "more_labels_help": held_out.more_labels_help,
    }
