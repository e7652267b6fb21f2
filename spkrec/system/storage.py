"""The file of a system. It holds the extractor too, so a colleague needs nothing else."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.errors import errors_about
from spkrec.frontend.extraction import Extractor
from spkrec.frontend.settings import FrontEnd
from spkrec.ivector.model import Tvm
from spkrec.neural.embeddings import NeuralExtractor
from spkrec.neural.network import Network
from spkrec.neural.speech import SpeechDetector
from spkrec.store.archive import Archive, Stamp, create
from spkrec.store.models import backend_parts, read_backend, read_ubm
from spkrec.system.fusion import Describer, Fusion
from spkrec.system.space import Space
from spkrec.system.thresholds import Thresholds


def save_system(
    path: Path,
    fusion: Fusion,
    thresholds: Thresholds,
    extractor: Extractor | None,
    settings: Mapping[str, Any],
    lineage: Lineage,
) -> None:
    arrays = _prefixed("space", vars(fusion.describe.space)) | _prefixed("thresholds", vars(thresholds))
    arrays |= {
        "limits": fusion.describe.limits,
        "fusion_weights": fusion.weights,
        "count_calibration": fusion.count_calibration,
    }
    own: dict[str, Any] = {"old_model": None, "family": None, "front_end": None}
    if old_model := fusion.describe.old_model:
        own["old_model"], parameters = backend_parts(old_model)
        arrays |= _prefixed("old", parameters)
    detector: object = None
    if isinstance(extractor, NeuralExtractor):
        own["family"], detector = extractor.family, extractor.detector
        arrays["network"] = np.frombuffer(extractor.network.content, np.uint8)
    elif extractor:
        from spkrec.ivector.extractor import IvectorExtractor

        assert isinstance(extractor, IvectorExtractor)
        own["front_end"], detector = asdict(extractor.features.settings), extractor.features.detector
        arrays |= extractor.tvm.ubm.arrays | {"loadings": extractor.tvm.loadings}
    if isinstance(detector, SpeechDetector):
        arrays["speech_detector"] = np.frombuffer(detector.network.content, np.uint8)
    lineage = {stage: mark for stage, mark in lineage.items() if stage not in ("backend", "system")}
    with create(path, Stamp("system", {**settings, **own}, lineage)) as writer:
        for name, values in arrays.items():
            writer.put(name, values)


def _prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}_{name}": values for name, values in arrays.items()}


def _read_fields(archive: Archive, prefix: str, kind: Any) -> Any:
    return kind(*(archive.parameter(f"{prefix}_{field.name}") for field in fields(kind)))


def read_scoring(archive: Archive) -> tuple[Fusion, Thresholds]:
    read, old_settings = archive.parameter, archive.stamp.settings["old_model"]
    old_model = read_backend(old_settings, lambda name: read(f"old_{name}")) if old_settings else None
    describe = Describer(_read_fields(archive, "space", Space), read("limits"), old_model)
    return Fusion(describe, read("fusion_weights"), read("count_calibration")), _read_fields(
        archive, "thresholds", Thresholds
    )


def read_extractor(archive: Archive) -> Extractor | None:
    settings = archive.stamp.settings
    with errors_about(archive.path):
        has_detector = "speech_detector" in archive.shapes()
        detector = SpeechDetector(Network(archive.read("speech_detector").tobytes())) if has_detector else None
        if settings["family"]:
            return NeuralExtractor(Network(archive.read("network").tobytes()), settings["family"], detector)
    if not settings["front_end"]:
        return None
    from spkrec.frontend.features import FeatureMaker
    from spkrec.ivector.extractor import IvectorExtractor

    tvm = Tvm(read_ubm(archive), archive.parameter("loadings"))
    return IvectorExtractor(tvm, FeatureMaker(FrontEnd(**settings["front_end"]), detector))
