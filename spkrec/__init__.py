"""Speaker recognition in the Kaldi recipe style: i-vectors, neural embeddings, PLDA and domain adaptation.

Each name below is loaded when it is first used, so importing spkrec is instant.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from spkrec.home import ensure_home

__version__ = "0.4.0"

# ONNX Runtime keeps a device id and reports to its makers, unless this is set before anybody imports it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ensure_home()

_HOMES = {
    "workflows.decisions.building": ["build_system"],
    "system.system": ["System"],
    "system.decision": ["Decision"],
    "system.gallery": ["Gallery"],
    "diarization.turns": ["Turn", "Voice"],
    "extraction.queries": ["Query"],
    "workflows.datasets.labelling": ["cluster", "audit_labels"],
    "workflows.extraction.embeddings": ["extract_embeddings"],
    "data.vectors": ["Vectors"],
    "workflows.inputs": ["load_vectors", "save_vectors", "using_columns"],
    "workflows.backends.training": ["train", "adapt"],
    "backend.own_methods": ["Adaptation"],
    "store.models": ["Model"],
    "workflows.backends.scoring": ["score", "save_scores"],
    "data.trials": ["Trials"],
    "workflows.experiments.evaluating": ["evaluate", "Evaluation"],
    "errors": ["SpkrecError"],
}
__all__ = [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:
    from spkrec.backend.own_methods import Adaptation as Adaptation
    from spkrec.data.trials import Trials as Trials
    from spkrec.data.vectors import Vectors as Vectors
    from spkrec.diarization.turns import Turn as Turn
    from spkrec.diarization.turns import Voice as Voice
    from spkrec.errors import SpkrecError as SpkrecError
    from spkrec.extraction.queries import Query as Query
    from spkrec.store.models import Model as Model
    from spkrec.system.decision import Decision as Decision
    from spkrec.system.gallery import Gallery as Gallery
    from spkrec.system.system import System as System
    from spkrec.workflows.backends.scoring import save_scores as save_scores
    from spkrec.workflows.backends.scoring import score as score
    from spkrec.workflows.backends.training import adapt as adapt
    from spkrec.workflows.backends.training import train as train
    from spkrec.workflows.datasets.labelling import audit_labels as audit_labels
    from spkrec.workflows.datasets.labelling import cluster as cluster
    from spkrec.workflows.decisions.building import build_system as build_system
    from spkrec.workflows.experiments.evaluating import Evaluation as Evaluation
    from spkrec.workflows.experiments.evaluating import evaluate as evaluate
    from spkrec.workflows.extraction.embeddings import extract_embeddings as extract_embeddings
    from spkrec.workflows.inputs import load_vectors as load_vectors
    from spkrec.workflows.inputs import save_vectors as save_vectors
    from spkrec.workflows.inputs import using_columns as using_columns
else:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"spkrec.{home}"), name)
        raise AttributeError(f"module 'spkrec' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
