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
from spkrec.errors import SpkrecError, errors_about
from spkrec.frontend.extraction import Embedding, Stream
from spkrec.io.data_dir import holds_audio, read_data
from spkrec.logs import quietly
from spkrec.reporting.findings import system_text
from spkrec.store.archive import is_archive, open_archive
from spkrec.store.files import together
from spkrec.store.models import Model
from spkrec.system import building
from spkrec.system.building import Built, Excerpts
from spkrec.system.system import System
from spkrec.workflows.extractors import LoadedExtractor, embed_data, load_extractor
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_labels, as_model, as_vectors
from spkrec.workflows.labelling import label_findings
from spkrec.workflows.pictures import write_page
from spkrec.workflows.recordings import AudioRun

log = logging.getLogger(__name__)

DEFAULT_EXTRACTOR = "campplus"
ENOUGH_SECONDS = 0.6  # of speech, for a decision. A domain of single words needs less.
MAX_EXCERPTS = 1500
EXCERPT_SECONDS = (1, 4)
ONE_VOICE = 0.75  # the length of the mean unit vector. Pretrained networks give about 0.85 for one voice.


@dataclass(frozen=True)
class Outcome:
    system: System
    built: Built
    audit: list[dict[str, Any]]  # it names people, so the system does not keep it

    @property
    def text(self) -> list[str]:
        return system_text(self.system.findings, self.audit)

    def save(self, path: Path, report: Path | None = None) -> None:
        with together():
            self.system.save(path)
            if report:
                from spkrec.reporting.pages import system_page

                held_out = self.built.trained.held_out
                curves = {"system": held_out.system, "plain cosine": held_out.cosine} if held_out else {}
                write_page(report, system_page(self.text, self.audit, curves))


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
    loaded, audio, excerpts = None, None, None
    if isinstance(data, str | os.PathLike) and holds_audio(Path(data)):
        audio = read_data(Path(data), channel, with_labels=True)
        if len(audio.utterances) < building.MIN_UTTERANCES:  # before any model is downloaded
            raise SpkrecError(f"{data} has {len(audio.utterances)} utterances, which is too few. {building.NEEDED}")
        loaded = load_extractor(extractor or DEFAULT_EXTRACTOR, vad, family)
        vectors, lowest_rate = embed_data(loaded, audio, skip_unreadable)
    else:
        vectors = as_vectors(data)
        if extractor:
            loaded = load_extractor(extractor, vad and _had_detector(vectors), family)
            vectors = _from_extractor(vectors, loaded)
    if old:
        vectors.require_like(old)
    if not vectors.values.any(axis=1).all():
        zeros = dict.fromkeys((vectors.ids[row] for row in np.flatnonzero(~vectors.values.any(axis=1))), "all zero")
        vectors = replace(vectors.subset(np.flatnonzero(vectors.values.any(axis=1))), left_out=vectors.left_out | zeros)
    labels = _labels(utt2spk, utt2session, vectors, audio)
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
        is_unknown_set = not built.trained.held_out and not names and "extractor" in vectors.lineage
        if is_unknown_set and np.linalg.norm(unit_length(vectors.values).mean(axis=0)) > ONE_VOICE:
            raise SpkrecError(f"all its utterances seem to come from one person. {building.NEEDED}")
    audit = label_findings(labelled, vectors, labels, names) if built.trained.held_out and len(names) > 1 else []
    findings = _findings(vectors, labelled, labels, built, audit) | {"seed": seed, "started_from_old_model": bool(old)}
    if audio:
        # A pipe may resample, which hides the recording's own rate.
        findings["lowest_sample_rate"] = None if any(u.is_pipe for u in audio.utterances) else lowest_rate
    trained = built.trained
    system = System(trained.fusion, trained.thresholds, findings, vectors.lineage, loaded.extractor if loaded else None)
    return Outcome(system, built, audit)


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
        "min_seconds": min(ENOUGH_SECONDS, (median_seconds or 0) / 3),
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
