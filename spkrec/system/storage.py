"""The file of a system. It holds the extractor too, so it needs no other file."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.decisions.describing import Describer, Limits, RecordingLimits
from spkrec.decisions.domain import Domain
from spkrec.decisions.fusion import CountCalibration, Fusion
from spkrec.decisions.terms import NUM_TERMS, Weights
from spkrec.decisions.thresholds import Thresholds
from spkrec.speakers.space import Space
from spkrec.store.contents import Contents
from spkrec.store.models import backend_parts, read_backend

SPACE_SHAPES = {"mean": "D", "projection": "D D", "total_cov": "D D", "within_cov": "D D", "across_cov": "D D"}
THRESHOLD_SHAPES = {"counts": "E", "seconds": "E S", "rates": "Q", "scores": "E S Q", "tail_scales": "E S"}
DOMAIN_TYPES = {
    "calibrated": bool,
    "median_seconds": float | None,
    "vector_scale": list | None,
    "lowest_sample_rate": int | None,
}
OWN_SETTINGS = ("domain", "old_model", "family", "front_end")  # all the other settings are the report


class Parts(NamedTuple):
    """All of a system that its decisions depend on, apart from the extractor."""

    fusion: Fusion
    thresholds: Thresholds
    domain: Domain


def stored(parts: Parts) -> Contents:
    describer = parts.fusion.describer
    arrays = _prefixed("space_", vars(describer.space)) | _prefixed("thresholds_", vars(parts.thresholds))
    arrays["limits"] = np.column_stack(describer.limits)
    arrays["fusion_weights"] = parts.fusion.weights.as_array()
    arrays["count_calibration"] = np.column_stack(parts.fusion.count_calibration)
    settings: dict[str, Any] = {"domain": asdict(parts.domain), "old_model": None}
    if describer.old_model:
        settings["old_model"], old_arrays = backend_parts(describer.old_model)
        arrays |= _prefixed("old_", old_arrays)
    return Contents(settings, arrays)


def restore(contents: Contents) -> Parts:
    """The reverse of `stored`."""
    weights = Weights.of_array(contents.array("fusion_weights", str(NUM_TERMS + 1)))
    count_calibration = CountCalibration(*contents.array("count_calibration", "K 3").T)
    fusion = Fusion(_restore_describer(contents), weights, count_calibration)
    thresholds = Thresholds(**_fields(contents, "thresholds_", THRESHOLD_SHAPES))
    return Parts(fusion, thresholds, _restore_domain(contents))


def findings(contents: Contents) -> dict[str, Any]:
    return {name: value for name, value in contents.settings.items() if name not in OWN_SETTINGS}


def _restore_describer(contents: Contents) -> Describer:
    space = Space(**_fields(contents, "space_", SPACE_SHAPES))
    shortness, log_length = contents.array("limits", "3 2").T
    limits = RecordingLimits(Limits(*shortness), Limits(*log_length))
    old_settings = contents.setting("old_model", dict | None)
    old_model = read_backend(contents.part("old_", old_settings)) if old_settings else None
    return Describer(space, limits, old_model)


def _restore_domain(contents: Contents) -> Domain:
    if "domain" in contents.settings:
        own = Contents(contents.setting("domain", dict), {})
    else:  # format 2 kept these facts in the report
        own = Contents({"lowest_sample_rate": None, **contents.settings}, {})
    return Domain(**{name: own.setting(name, kind) for name, kind in DOMAIN_TYPES.items()})


def _prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + name: values for name, values in arrays.items()}


def _fields(contents: Contents, prefix: str, shapes: dict[str, str]) -> dict[str, Array]:
    return {name: contents.array(prefix + name, shape) for name, shape in shapes.items()}
