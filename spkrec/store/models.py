"""Model files. They hold parameters and settings, and never a speaker's or an utterance's vector."""

from collections.abc import Callable, Mapping, Sequence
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
from spkrec.logs import setting
from spkrec.store.archive import Archive, Stamp, create, open_archive
from spkrec.store.files import forced

Parameters = TypeVar("Parameters")
BACKEND_SETTINGS = ("rank", "across_shrink", "within_shrink", "scoring")
CHAIN_SETTINGS = ("length_norm", "length_norm_first")


@dataclass(frozen=True)
class Stored(Generic[Parameters]):
    """A UBM, an i-vector extractor or a calibration, and the file that it came from."""

    model: Parameters
    archive: Archive

    @property
    def path(self) -> Path:
        return self.archive.path

    @property
    def lineage(self) -> Lineage:
        return self.archive.lineage

    @property
    def front_end(self) -> FrontEnd | None:
        """None for a file of format 1, which holds only the front end's fingerprint."""
        settings = self.archive.stamp.settings.get("front_end")
        return FrontEnd(**settings) if settings else None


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
        archive = open_archive(Path(path), "backend")
        return cls(
            read_backend(archive.stamp.settings, archive.parameter),
            archive.stamp.settings,
            archive.lineage,
            archive.path,
        )

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write the model. A file that is not a model is replaced only with `force`."""
        settings, parameters = backend_parts(self.backend)
        lineage = {stage: value for stage, value in self.lineage.items() if stage != "backend"}
        with setting(forced, force or forced.get()):
            _save(Path(path), Stamp("backend", self.history | settings, lineage), parameters)


def backend_parts(backend: Backend) -> tuple[dict[str, Any], dict[str, Array]]:
    """Its settings and its arrays."""
    settings = {name: getattr(backend, name) for name in BACKEND_SETTINGS}
    settings |= {name: getattr(backend.chain, name) for name in CHAIN_SETTINGS}
    arrays = {name: getattr(backend, name) for name in ("mean", "across_cov", "within_cov")}
    return settings, arrays | {"center": backend.chain.center, "projection": backend.chain.projection}


def read_backend(settings: Mapping[str, Any], read: Callable[[str], Array]) -> Backend:
    chain = Chain(read("center"), read("projection"), *(settings.get(name, False) for name in CHAIN_SETTINGS))
    options = {name: settings[name] for name in BACKEND_SETTINGS}
    return Backend(chain, read("mean"), read("across_cov"), read("within_cov"), **options)


def _save(path: Path, stamp: Stamp, parameters: Mapping[str, Array]) -> None:
    with create(path, stamp) as writer:
        for name, values in parameters.items():
            writer.put(name, values)


def read_ubm(archive: Archive) -> Ubm:
    names = ["weights", "means", "variances", *({"correlations"} & archive.shapes().keys())]
    return Ubm(*map(archive.parameter, names))


def save_ubm(path: Path, ubm: Ubm, stamp: Stamp) -> None:
    _save(path, stamp, ubm.arrays)


def load_ubm(path: Path) -> Stored[Ubm]:
    archive = open_archive(path, "ubm")
    return Stored(read_ubm(archive), archive)


def save_tvm(path: Path, tvm: Tvm, stamp: Stamp) -> None:
    """The UBM goes in too, so that one file turns features into i-vectors."""
    _save(path, stamp, tvm.ubm.arrays | {"loadings": tvm.loadings})


def load_tvm(path: Path) -> Stored[Tvm]:
    archive = open_archive(path, "tvm")
    return Stored(Tvm(read_ubm(archive), archive.parameter("loadings")), archive)


def save_calibration(path: Path, calibration: Calibration, settings: dict[str, Any]) -> None:
    _save(path, Stamp("calibration", settings), vars(calibration))


def load_calibration(path: Path) -> Stored[Calibration]:
    archive = open_archive(path, "calibration")
    return Stored(Calibration(archive.parameter("weights"), archive.parameter("offset")), archive)


def name_hashes(calibration: Stored[Calibration]) -> list[str]:
    """The hash of each score file's name, in the order of training. Format 1 stored the names themselves."""
    settings = calibration.archive.stamp.settings
    return list(map(fingerprint, settings["names"])) if calibration.archive.version == 1 else settings["name_hashes"]
