"""The file of a system. It holds the extractor too, so it needs no other file."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.space import Space
from spkrec.decisions.describing import Describer, Limits, RecordingLimits
from spkrec.decisions.domain import Domain
from spkrec.decisions.familiarity import Familiarity, Range
from spkrec.decisions.fusion import CountCalibration, Fusion
from spkrec.decisions.judge import Judge
from spkrec.decisions.regression import Regression
from spkrec.decisions.strangers import RATES, Knowledge, Signs, StrangerModel
from spkrec.decisions.terms import NUM_TERMS, Weights
from spkrec.decisions.thresholds import Thresholds
from spkrec.decisions.views import ReadyMadeView
from spkrec.frontend.streams import SOUND_SIZE
from spkrec.speakers.voice_model import VoiceModel
from spkrec.store.contents import Contents
from spkrec.store.models import backend_parts, read_backend

SPACE_SHAPES = {"mean": "D", "projection": "D D", "total_cov": "D D", "within_cov": "D D", "across_cov": "D D"}
THRESHOLD_SHAPES = {"counts": "E", "seconds": "E S", "rates": "Q", "scores": "E S Q", "tail_scales": "E S"}
VECTOR_RANGE_SHAPES = {"mean": "D", "whitening": "D W", "middle": "", "spread": ""}
SOUND_RANGE_SHAPES = {"mean": f"{SOUND_SIZE}", "whitening": f"{SOUND_SIZE} {SOUND_SIZE}", "middle": "", "spread": ""}
REGRESSIONS = ("strangers", "right_people")
REGRESSION_SHAPES = {"usual": "T", "scales": "T", "correlations": "T T", "mean_weights": "U", "spread_weights": "U"}
MODEL_SHAPES = {
    "tail": str(len(RATES)),
    "low_tail": "",
    "steady_share": "",
    "gallery_prior": "",
    "sign_weights": f"{len(Knowledge)} {1 + len(Signs._fields)}",
    "cautions": str(len(Knowledge)),
}
DOMAIN_TYPES = {
    "calibrated": bool,
    "median_seconds": float | None,
    "vector_scale": list | None,
}
OWN_SETTINGS = (
    "domain",
    "old_model",
    "voice_model",
    "family",
    "fast_form",
    "front_end",
)  # all the other settings are the report


class Inherited(NamedTuple):
    """What a system gets from the ready-made one."""

    model: StrangerModel
    second_opinion: ReadyMadeView | None
    voice_model: VoiceModel


def stored(judge: Judge, voice_model: VoiceModel) -> Contents:
    describer = judge.fusion.describer
    arrays = _prefixed("space_", vars(describer.space)) | stored_model("model_", judge.model)
    arrays["limits"] = np.column_stack(describer.limits)
    arrays["fusion_weights"] = judge.fusion.weights.as_array()
    arrays["count_calibration"] = np.column_stack(judge.fusion.count_calibration)
    if judge.thresholds and judge.familiarity:
        arrays |= _prefixed("thresholds_", vars(judge.thresholds))
        arrays |= _prefixed("familiar_vectors_", vars(judge.familiarity.vectors))
    if judge.familiarity and judge.familiarity.sounds:
        arrays |= _prefixed("familiar_sounds_", vars(judge.familiarity.sounds))
    if judge.second_opinion:
        arrays["second_log_length"] = np.array(judge.second_opinion.log_length)
    if judge.second_opinion and judge.second_opinion.space is not describer.space:
        arrays |= _prefixed("second_", vars(judge.second_opinion.space))
    settings: dict[str, Any] = {"domain": asdict(judge.domain), "old_model": None}
    if describer.old_model:
        settings["old_model"], old_arrays = backend_parts(describer.old_model)
        arrays |= _prefixed("old_", old_arrays)
    settings["voice_model"], voice_arrays = backend_parts(voice_model.backend)
    return Contents(settings, arrays | _prefixed("voices_", voice_arrays))


def restore(contents: Contents, inherit: Callable[[Space], Inherited] | None = None) -> tuple[Judge, VoiceModel]:
    """The reverse of `stored`. Before format 4, a system lacked some models, so `inherit` gives it those."""
    weights = Weights.of_array(contents.array("fusion_weights", str(NUM_TERMS + 1)))
    count_calibration = CountCalibration(*contents.array("count_calibration", "K 3").T)
    fusion = Fusion(_restore_describer(contents), weights, count_calibration)
    space = fusion.describer.space
    is_older = "model_tail" not in contents.arrays
    model, second_opinion, voice_model = inherit(space) if inherit and is_older else _restore_inherited(contents, space)
    domain = _restore_domain(contents)
    is_ready_made = "thresholds_scores" not in contents.arrays or "crowding_weights" in contents.arrays  # of format 3
    if is_ready_made and second_opinion:
        return Judge(fusion, domain, model, second_opinion, thresholds=None, familiarity=None), voice_model
    thresholds = Thresholds(**_fields(contents, "thresholds_", THRESHOLD_SHAPES))
    return Judge(fusion, domain, model, second_opinion, thresholds, _restore_familiarity(contents, space)), voice_model


def _restore_inherited(contents: Contents, space: Space) -> Inherited:
    voices = read_backend(contents.part("voices_", contents.setting("voice_model", dict)))
    return Inherited(restore_model("model_", contents), _restore_second_opinion(contents, space), VoiceModel(voices))


def stored_model(prefix: str, model: StrangerModel) -> dict[str, Array]:
    arrays = _prefixed(prefix, {name: getattr(model, name) for name in MODEL_SHAPES})
    for name in REGRESSIONS:
        arrays |= _prefixed(f"{prefix}{name}_", vars(getattr(model, name)))
    return arrays


def restore_model(prefix: str, contents: Contents) -> StrangerModel:
    own = contents.part(prefix, {})
    regressions: dict[str, Any] = {
        name: Regression(**_fields(own, f"{name}_", REGRESSION_SHAPES)) for name in REGRESSIONS
    }
    return StrangerModel(**regressions, **_fields(own, "", MODEL_SHAPES))


def _restore_second_opinion(contents: Contents, own_space: Space) -> ReadyMadeView | None:
    if "second_log_length" not in contents.arrays:
        return None
    space = Space(**_fields(contents, "second_", SPACE_SHAPES)) if "second_mean" in contents.arrays else own_space
    return ReadyMadeView(space, Limits(*contents.array("second_log_length", "3")))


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
