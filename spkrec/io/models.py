"""Model files. They hold parameters and settings, and never a speaker's or an utterance's vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from spkrec.arrays import Array
from spkrec.backend.model import Backend, Chain
from spkrec.evaluation.calibration import Calibration
from spkrec.io.archive import Archive, Lineage, Stamp, create, open_archive
from spkrec.ivector.model import Tvm, Ubm

Model = TypeVar("Model")
BACKEND_SETTINGS = ("rank", "across_shrink", "within_shrink", "scoring")


@dataclass(frozen=True)
class Stored(Generic[Model]):
    """A model, and the file that vouches for it."""

    model: Model
    archive: Archive

    @property
    def path(self) -> Path:
        return self.archive.path

    @property
    def lineage(self) -> Lineage:
        return self.archive.lineage


def _save(path: Path, stamp: Stamp, parameters: Mapping[str, Array]) -> None:
    with create(path, stamp) as writer:
        for name, values in parameters.items():
            writer.put(name, values)


def _ubm(archive: Archive) -> Ubm:
    return Ubm(*map(archive.parameter, ("weights", "means", "variances")))


def save_ubm(path: Path, ubm: Ubm, stamp: Stamp) -> None:
    _save(path, stamp, vars(ubm))


def load_ubm(path: Path) -> Stored[Ubm]:
    archive = open_archive(path, "ubm")
    return Stored(_ubm(archive), archive)


def save_tvm(path: Path, tvm: Tvm, stamp: Stamp) -> None:
    """The UBM goes in too, so that one file turns features into i-vectors."""
    _save(path, stamp, vars(tvm.ubm) | {"loadings": tvm.loadings})


def load_tvm(path: Path) -> Stored[Tvm]:
    archive = open_archive(path, "tvm")
    return Stored(Tvm(_ubm(archive), archive.parameter("loadings")), archive)


def save_backend(path: Path, model: Backend, history: Mapping[str, Any], lineage: Lineage) -> None:
    """`history` says how the model was made; scoring does not depend on it."""
    settings = {name: getattr(model, name) for name in BACKEND_SETTINGS} | {"length_norm": model.chain.length_norm}
    parameters = {name: getattr(model, name) for name in ("mean", "across_cov", "within_cov")}
    parameters |= {"center": model.chain.center, "projection": model.chain.projection}
    vector_lineage = {stage: value for stage, value in lineage.items() if stage != "backend"}
    _save(path, Stamp("backend", {**history, **settings}, vector_lineage), parameters)


def load_backend(path: Path) -> Stored[Backend]:
    archive = open_archive(path, "backend")
    settings, read = archive.stamp.settings, archive.parameter
    chain = Chain(read("center"), read("projection"), settings["length_norm"])
    options = {name: settings[name] for name in BACKEND_SETTINGS}
    return Stored(Backend(chain, read("mean"), read("across_cov"), read("within_cov"), **options), archive)


def save_calibration(path: Path, calibration: Calibration, settings: dict[str, Any]) -> None:
    _save(path, Stamp("calibration", settings), vars(calibration))


def load_calibration(path: Path) -> Stored[Calibration]:
    archive = open_archive(path, "calibration")
    return Stored(Calibration(archive.parameter("weights"), archive.parameter("offset")), archive)
