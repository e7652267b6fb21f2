"""The file of a system. It holds the extractor too, so a colleague needs nothing else."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.frontend.streams import Extractor
from spkrec.neural.embeddings import NeuralExtractor
from spkrec.neural.network import Network
from spkrec.neural.speech import SpeechDetector
from spkrec.store.archive import Stamp
from spkrec.store.contents import Contents, save_checked
from spkrec.store.models import backend_parts, read_backend, read_front_end, read_tvm
from spkrec.system.fusion import Describer, Fusion
from spkrec.system.space import Space
from spkrec.system.thresholds import Thresholds

STEERING_SETTINGS = {
    "calibrated": bool,
    "median_seconds": float | None,
    "min_seconds": int | float,
    "vector_scale": list | None,
}


def save_system(
    path: Path,
    fusion: Fusion,
    thresholds: Thresholds,
    extractor: Extractor | None,
    settings: Mapping[str, Any],
    lineage: Lineage,
    force: bool,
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
    save_checked(path, Stamp("system", {**settings, **own}, lineage), arrays, read_scoring, force)


def _prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{prefix}_{name}": values for name, values in arrays.items()}


def read_scoring(contents: Contents) -> tuple[Fusion, Thresholds]:
    for name, kind in STEERING_SETTINGS.items():
        contents.setting(name, kind)
    old_settings = contents.setting("old_model", dict | None)
    old_model = read_backend(contents.part("old_", old_settings)) if old_settings else None
    matrices = (contents.array(f"space_{field.name}", "D D") for field in fields(Space)[1:])
    describe = Describer(
        Space(contents.array("space_mean", "D"), *matrices), contents.array("limits", "3 2"), old_model
    )
    fusion = Fusion(describe, contents.array("fusion_weights", "16"), contents.array("count_calibration", "K 3"))
    shapes = {"counts": "E", "seconds": "E S", "rates": "Q", "scores": "E S Q", "tail_scales": "E S"}
    return fusion, Thresholds(**{name: contents.array(f"thresholds_{name}", shape) for name, shape in shapes.items()})


def read_extractor(contents: Contents) -> Extractor | None:
    def network(name: str) -> Network:
        return Network(contents.array(name, f"{name}_bytes").tobytes())

    detector = SpeechDetector(network("speech_detector")) if "speech_detector" in contents.arrays else None
    if family := contents.setting("family", str | None):
        return NeuralExtractor(network("network"), family, detector)
    if not (front_end := read_front_end(contents)):
        return None
    from spkrec.frontend.features import FeatureMaker
    from spkrec.ivector.extractor import IvectorExtractor

    return IvectorExtractor(read_tvm(contents), FeatureMaker(front_end, detector))
