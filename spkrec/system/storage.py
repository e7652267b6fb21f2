"""The file of a system. It holds the extractor too, so it needs no other file."""

from dataclasses import asdict
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.space import Space
from spkrec.decisions.crowding import NUM_MEASURES, Crowding
from spkrec.decisions.describing import Describer, Limits, RecordingLimits
from spkrec.decisions.domain import Domain
from spkrec.decisions.familiarity import Familiarity, Range
from spkrec.decisions.fusion import CountCalibration, Fusion
from spkrec.decisions.judge import Judge
from spkrec.decisions.terms import NUM_TERMS, Weights
from spkrec.decisions.thresholds import Thresholds
from spkrec.frontend.streams import SOUND_SIZE
from spkrec.store.contents import Contents
from spkrec.store.models import backend_parts, read_backend

SPACE_SHAPES = {"mean": "D", "projection": "D D", "total_cov": "D D", "within_cov": "D D", "across_cov": "D D"}
THRESHOLD_SHAPES = {"counts": "E", "seconds": "E S", "rates": "Q", "scores": "E S Q", "tail_scales": "E S"}
VECTOR_RANGE_SHAPES = {"mean": "D", "whitening": "D W", "middle": "", "spread": ""}
SOUND_RANGE_SHAPES = {"mean": f"{SOUND_SIZE}", "whitening": f"{SOUND_SIZE} {SOUND_SIZE}", "middle": "", "spread": ""}
CROWDING_SHAPES = {"usual": f"{NUM_MEASURES}", "weights": f"{NUM_MEASURES}", "offset": ""}
DOMAIN_TYPES = {
    "calibrated": bool,
    "median_seconds": float | None,
    "vector_scale": list | None,
}
OWN_SETTINGS = ("domain", "old_model", "family", "fast_form", "front_end")  # all the other settings are the report


def stored(judge: Judge) -> Contents:
    describer = judge.fusion.describer
    arrays = _prefixed("space_", vars(describer.space)) | _prefixed("thresholds_", vars(judge.thresholds))
    arrays["limits"] = np.column_stack(describer.limits)
    arrays["fusion_weights"] = judge.fusion.weights.as_array()
    arrays["count_calibration"] = np.column_stack(judge.fusion.count_calibration)
    if judge.familiarity:
        arrays |= _prefixed("familiar_vectors_", vars(judge.familiarity.vectors))
    if judge.familiarity and judge.familiarity.sounds:
        arrays |= _prefixed("familiar_sounds_", vars(judge.familiarity.sounds))
    if judge.crowding:
        arrays |= _prefixed("crowding_", vars(judge.crowding))
    settings: dict[str, Any] = {"domain": asdict(judge.domain), "old_model": None}
    if describer.old_model:
        settings["old_model"], old_arrays = backend_parts(describer.old_model)
        arrays |= _prefixed("old_", old_arrays)
    return Contents(settings, arrays)


def restore(contents: Contents) -> Judge:
    """The reverse of `stored`."""
    weights = Weights.of_array(contents.array("fusion_weights", str(NUM_TERMS + 1)))
    count_calibration = CountCalibration(*contents.array("count_calibration", "K 3").T)
    fusion = Fusion(_restore_describer(contents), weights, count_calibration)
    thresholds = Thresholds(**_fields(contents, "thresholds_", THRESHOLD_SHAPES))
    domain = _restore_domain(contents)
    if "crowding_weights" in contents.arrays:
        return Judge(fusion, thresholds, domain, None, Crowding(**_fields(contents, "crowding_", CROWDING_SHAPES)))
    return Judge(fusion, thresholds, domain, _restore_familiarity(contents, fusion.describer.space))


def findings(contents: Contents) -> dict[str, Any]:
    return {name: value for name, value in contents.settings.items() if name not in OWN_SETTINGS}


def _restore_describer(contents: Contents) -> Describer:
    space = Space(**_fields(contents, "space_", SPACE_SHAPES))
    shortness, log_length = contents.array("limits", "3 2").T
    limits = RecordingLimits(Limits(*shortness), Limits(*log_length))
    old_settings = contents.setting("old_model", dict | None)
    old_model = read_backend(contents.part("old_", old_settings)) if old_settings else None
    return Describer(space, limits, old_model)


def _restore_familiarity(contents: Contents, space: Space) -> Familiarity:
    if "domain" not in contents.settings:  # format 2
        return Familiarity.of_space(space)
    vectors = Range(**_fields(contents, "familiar_vectors_", VECTOR_RANGE_SHAPES))
    if "familiar_sounds_mean" not in contents.arrays:
        return Familiarity(vectors)
    return Familiarity(vectors, Range(**_fields(contents, "familiar_sounds_", SOUND_RANGE_SHAPES)))


def _restore_domain(contents: Contents) -> Domain:
    own = contents  # format 2 kept these facts in the report
    if "domain" in contents.settings:
        own = Contents(contents.setting("domain", dict), {})
    return Domain(**{name: own.setting(name, kind) for name, kind in DOMAIN_TYPES.items()})


def _prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {prefix + name: values for name, values in arrays.items()}


def _fields(contents: Contents, prefix: str, shapes: dict[str, str]) -> dict[str, Any]:
    return {name: contents.array(prefix + name, shape) for name, shape in shapes.items()}
