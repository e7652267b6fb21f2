"""Building a system from recordings or vectors."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.backend.model import Backend
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.decisions import building
from spkrec.decisions.building import Built
from spkrec.decisions.domain import Domain
from spkrec.decisions.judge import Judge
from spkrec.decisions.training import Trained
from spkrec.decisions.weighting import HeldOut
from spkrec.errors import errors_about
from spkrec.evaluation.metrics import Detection
from spkrec.io.data_dir import holds_audio
from spkrec.reporting.files import write_page
from spkrec.reporting.findings import system_text
from spkrec.store.files import together
from spkrec.store.models import Model
from spkrec.system import ready_made
from spkrec.system.decision import FALSE_ALARM_RATE
from spkrec.system.storage import Inherited
from spkrec.system.system import System
from spkrec.workflows.datasets.labelling import label_findings
from spkrec.workflows.decisions import material as materials
from spkrec.workflows.decisions.material import Extraction, Material
from spkrec.workflows.inputs import AnyLabels, AnyVectors, File, as_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    system: System
    held_out: HeldOut | None
    audit: list[dict[str, Any]]  # it names people, so the system does not keep it

    @property
    def text(self) -> list[str]:
        return system_text(self.system.findings, self.audit)

    def save(self, path: Path, report: Path | None = None, force: bool = False) -> None:
        with together():
            self.system.save(path, force)
            if report:
                write_page(report, self._page(), force)

    def _page(self) -> str:
        from spkrec.reporting.pages import system_page

        curves = {}
        if self.held_out:
            curves = {"system": self.held_out.system, "plain cosine": self.held_out.cosine}
        return system_page(self.text, self.audit, curves)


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
    exact: bool = False,
    seed: int = 0,
) -> System:
    """Build a calibrated system on recordings or vectors, with labels for all, some or none of them.

    The settings are those of build-system. What that command prints is logged to the logger "spkrec".
    """
    extraction = Extraction(extractor, vad, family, channel, skip_unreadable, exact)
    outcome = build(data, extraction, utt2spk, utt2session, start, seed)
    log.info("%s", "\n".join(outcome.text))
    return outcome.system


def build(
    data: AnyVectors,
    extraction: Extraction,
    utt2spk: AnyLabels | None,
    utt2session: AnyLabels | None,
    start: File | Model | None,
    seed: int,
) -> Outcome:
    old_model = None if start is None else as_model(start)  # now, and not after hours of extraction
    material = _load(data, extraction)
    old_backend = _suitable_backend(old_model, material)
    material = materials.with_labels(material, utt2spk, utt2session)
    material = materials.without_copies_and_zeros(material)
    labelled, names = material.labelled()
    excerpts = materials.excerpts(material, seed)

    vectors = material.vectors
    with errors_about(vectors.path if utt2spk is None else f"{vectors.path} with {material.labels.path}"):
        built = building.build(labelled, vectors.embeddings, excerpts, old_backend, seed)
    held_out = built.trained.held_out
    audit = []
    if held_out and len(names) > 1:
        audit = label_findings(labelled, vectors, material.labels, names)

    inherited = ready_made.share_for(built.trained.fusion.describer.space, vectors.lineage)
    judge = _judge(material, built.trained, inherited)
    voice_model = inherited.voice_model.adapted(built.data)
    findings = _data_findings(material, labelled, built) | _system_findings(judge, built.trained)
    findings |= {"doubtful_labels": len(audit), "seed": seed, "started_from_old_model": old_model is not None}
    extractor = material.extractor
    return Outcome(System(judge, voice_model, vectors.lineage, lambda: extractor, findings), held_out, audit)


def _load(data: AnyVectors, extraction: Extraction) -> Material:
    if isinstance(data, str | os.PathLike) and holds_audio(Path(data)):
        return materials.from_audio(Path(data), extraction)
    return materials.from_vectors(data, extraction)


def _suitable_backend(model: Model | None, material: Material) -> Backend | None:
    if model is None:
        return None
    material.vectors.require_like(model)
    return model.for_dim(material.vectors.dim).backend


def _judge(material: Material, trained: Trained, inherited: Inherited) -> Judge:
    domain = Domain.of(trained.held_out is not None, material.vectors.seconds, material.vectors.scale)
    model, second_opinion, _ = inherited
    return Judge(trained.fusion, domain, model, second_opinion, trained.thresholds, trained.familiarity)


def _data_findings(material: Material, data: Labelled, built: Built) -> dict[str, Any]:
    vectors = material.vectors
    labels = material.labels
    sessions_tell = not labels.speakers or labels.has_several_sessions(vectors.ids)
    return {
        "utterances": len(vectors),
        "left_out": len(vectors.left_out) - material.num_copies,
        "copies": material.num_copies,
        "labelled_utterances": int(np.count_nonzero(data.speakers != UNLABELLED)),
        "labelled_speakers": len(data.speaker_numbers),
        "clusters": built.num_clusters,
        "across_sessions": bool(labels.sessions) and sessions_tell,
    }


def _system_findings(judge: Judge, trained: Trained) -> dict[str, Any]:
    findings: dict[str, Any] = {
        "calibrated": judge.domain.calibrated,
        "median_seconds": judge.domain.median_seconds,
        "min_seconds": judge.domain.min_seconds,
        "lowest_measured_rate": trained.lowest_measured_rate,
    }
    held_out = trained.held_out
    if held_out is None:
        return findings
    return findings | {
        "held_out_eer": held_out.system.eer,
        "held_out_missed_at_1_percent": _missed_at_the_usual_rate(held_out.system),
        "cosine_eer": held_out.cosine.eer,
        "cosine_missed_at_1_percent": _missed_at_the_usual_rate(held_out.cosine),
        "held_out_cllr": held_out.system.cllr,
        "held_out_speakers": held_out.num_speakers,
        "more_labels_help": trained.more_labels_help,
        "gallery": trained.gallery and trained.gallery._asdict(),
    }


def _missed_at_the_usual_rate(detection: Detection) -> float:
    threshold = detection.false_alarm_threshold(FALSE_ALARM_RATE)
    missed, _ = detection.rates_at(threshold)
    return float(missed)
