"""Model files: parameters and settings, which are checked when they are written and when they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from spkrec.arrays import Array
from spkrec.backend.kaldi_form import as_affine
from spkrec.backend.model import Backend, Chain
from spkrec.backend.scoring import Scorer, ScoreTable
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import Lineage
from spkrec.data.vectors import Vectors
from spkrec.evaluation.calibration import Calibration
from spkrec.frontend.settings import FrontEnd
from spkrec.ivector.model import Tvm, Ubm
from spkrec.store.archive import Archive, Stamp
from spkrec.store.contents import Contents, Damaged, loading, save_checked

Parameters = TypeVar("Parameters")
BACKEND_SETTINGS = {"rank": int, "across_shrink": int | float, "within_shrink": int | float, "scoring": str}
CHAIN_SETTINGS = ("length_norm", "length_norm_first")


@dataclass(frozen=True)
class Stored(Generic[Parameters]):
    """A UBM, an i-vector extractor or a calibration, and the file that it came from."""

    model: Parameters
    archive: Archive
    front_end: FrontEnd | None = None  # a file of format 1 holds only the front end's fingerprint

    @property
    def path(self) -> Path:
        return self.archive.path

    @property
    def lineage(self) -> Lineage:
        return self.archive.lineage


@dataclass(frozen=True)
class Model:
    """A back end, as `train` and `adapt` return it.

    `backend` holds its transforms and covariances. `history` says how it was made, and what its search chose.
    """

    backend: Backend
    history: dict[str, Any] = field(default_factory=dict)
    lineage: Lineage = field(default_factory=dict, repr=False)
    path: Path | str = field(default="the model", repr=False)  # how messages name it

    @property
    def dim(self) -> int:
        return len(self.backend.chain.center)

    @property
    def scale(self) -> list[float] | None:
        return self.history.get("vector_scale")

    @property
    def possible_dims(self) -> list[int]:
        """Kaldi's transform is affine if the vectors have one dimension less than it. Its file does not say."""
        return [self.dim, self.dim - 1] if self.history.get("may_be_affine") else [self.dim]

    def for_dim(self, dim: int) -> "Model":
        return self if dim == self.dim else replace(self, backend=as_affine(self.backend))

    def table(
        self, enroll: Vectors, test: Vectors, groups: Sequence[Array] | None = None, counts: Array | None = None
    ) -> ScoreTable:
        return Scorer(self.for_dim(enroll.dim).backend).table(enroll.values, test.values, groups, counts)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Read a file that `save`, train-plda, adapt-plda or import-kaldi wrote."""
        with loading(Path(path), "backend") as (archive, contents):
            return cls(read_backend(contents), archive.stamp.settings, archive.lineage, archive.path)

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write the model. A file that is not a model is replaced only with `force`."""
        settings, parameters = backend_parts(self.backend)
        lineage = {stage: value for stage, value in self.lineage.items() if stage != "backend"}
        save_checked(
            Path(path), Stamp("backend", self.history | settings, lineage), parameters, read_backend, force=force
        )


def backend_parts(backend: Backend) -> tuple[dict[str, Any], dict[str, Array]]:
    """Its settings and its arrays."""
    settings = {name: getattr(backend, name) for name in BACKEND_SETTINGS}
    settings |= {name: getattr(backend.chain, name) for name in CHAIN_SETTINGS}
    arrays = {name: getattr(backend, name) for name in ("mean", "across_cov", "within_cov")}
    return settings, arrays | {"center": backend.chain.center, "projection": backend.chain.projection}


def read_backend(contents: Contents) -> Backend:
    switches = {name: contents.settings.get(name, False) for name in CHAIN_SETTINGS}
    chain = Chain(contents.array("center", "D"), contents.array("projection", "d D"), **switches)
    options = {name: contents.setting(name, kind) for name, kind in BACKEND_SETTINGS.items()}
    across_cov = contents.array("across_cov", "d d")
    within_cov = contents.array("within_cov", "d d")
    return Backend(chain, contents.array("mean", "d"), across_cov, within_cov, **options)


def read_front_end(contents: Contents) -> FrontEnd | None:
    settings = contents.settings.get("front_end")
    try:
        return FrontEnd(**settings) if settings else None
    except TypeError:
        raise Damaged("its front end has an unknown setting") from None


def read_ubm(contents: Contents) -> Ubm:
    correlations = contents.array("correlations", "C F F") if "correlations" in contents.arrays else None
    weights = contents.array("weights", "C")
    return Ubm(weights, contents.array("means", "C F"), contents.array("variances", "C F"), correlations)


def save_ubm(path: Path, ubm: Ubm, stamp: Stamp, force: bool = False) -> None:
    save_checked(path, stamp, ubm.arrays, read_ubm, force=force)


def load_ubm(path: Path) -> Stored[Ubm]:
    with loading(path, "ubm") as (archive, contents):
        return Stored(read_ubm(contents), archive, read_front_end(contents))


def read_tvm(contents: Contents) -> Tvm:
    return Tvm(read_ubm(contents), contents.array("loadings", "C F R"))


def save_tvm(path: Path, tvm: Tvm, stamp: Stamp, force: bool = False) -> None:
    """The UBM goes in too, so that one file turns features into i-vectors."""
    save_checked(path, stamp, tvm.ubm.arrays | {"loadings": tvm.loadings}, read_tvm, force=force)


def load_tvm(path: Path) -> Stored[Tvm]:
    with loading(path, "tvm") as (archive, contents):
        return Stored(read_tvm(contents), archive, read_front_end(contents))


def _read_calibration(contents: Contents) -> Calibration:
    contents.setting("systems", list)
    return Calibration(contents.array("weights", "S"), contents.array("offset", ""))


def save_calibration(path: Path, calibration: Calibration, settings: dict[str, Any], force: bool = False) -> None:
    save_checked(path, Stamp("calibration", settings), vars(calibration), _read_calibration, force=force)


def load_calibration(path: Path) -> Stored[Calibration]:
    with loading(path, "calibration") as (archive, contents):
        contents.setting("names" if archive.version == 1 else "name_hashes", list)
        return Stored(_read_calibration(contents), archive)


def name_hashes(calibration: Stored[Calibration]) -> list[str]:
    """The hash of each score file's name, in the order of training. Format 1 stored the names themselves."""
    settings = calibration.archive.stamp.settings
    return list(map(fingerprint, settings["names"])) if calibration.archive.version == 1 else settings["name_hashes"]
