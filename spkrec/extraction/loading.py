"""Getting an extractor of either kind: from the user's name for it, or from a system's file."""

import os
from pathlib import Path

from spkrec.data.lineage import Lineage
from spkrec.errors import SpkrecError, errors_about
from spkrec.extraction.interface import Extractor
from spkrec.extraction.ivectors import IvectorExtractor
from spkrec.extraction.neural import NeuralExtractor
from spkrec.io.pretrained import PUBLISHED, SEGMENTER, SPEECH_DETECTOR, find_model, read_model
from spkrec.ivector.tvm import memory_to_extract
from spkrec.neural.fast_form import fast_network
from spkrec.neural.network import Network
from spkrec.neural.segmentation import Segmenter
from spkrec.neural.speaker_network import SpeakerNetwork
from spkrec.neural.speech import SpeechDetector
from spkrec.resources import require_memory
from spkrec.store.contents import Contents
from spkrec.store.files import is_hdf5
from spkrec.store.models import load_tvm

MODEL_COPIES = 4  # of a network's file are in memory while it loads


def load_detector(is_job: bool = False) -> SpeechDetector:
    path = find_model(SPEECH_DETECTOR, is_job)
    with errors_about(path):
        return SpeechDetector(read_model(path))


def load_segmenter() -> Segmenter:
    path = find_model(SEGMENTER)
    with errors_about(path):
        return Segmenter(Network(read_model(path)))


def load_extractor(
    name: str | os.PathLike[str], vad: bool = True, family: str | None = None, exact: bool = False, is_job: bool = False
) -> Extractor:
    """A pretrained network by name or path, or an i-vector extractor by path. A job never downloads."""
    name = os.fspath(name)
    path = find_model(name, is_job)
    if is_hdf5(path):
        return _load_ivector_extractor(path, exact, is_job)
    if family is None and name in PUBLISHED:
        family = PUBLISHED[name].family
    return _load_neural_extractor(path, vad, family, exact, is_job)


def restore_extractor(contents: Contents, lineage: Lineage) -> Extractor | None:
    """The extractor in a system's file. None if the system was built on vectors alone."""
    if "network" in contents.arrays:
        return NeuralExtractor.restore(contents, lineage)
    if "loadings" in contents.arrays:
        return IvectorExtractor.restore(contents, lineage)
    return None


def _load_neural_extractor(path: Path, vad: bool, family: str | None, exact: bool, is_job: bool) -> Extractor:
    require_memory(MODEL_COPIES * path.stat().st_size, str(path), "Check that it is a model.")
    with errors_about(path):
        content = read_model(path)
        extractor = NeuralExtractor(SpeakerNetwork(Network(content) if exact else fast_network(content), family))
    if vad:  # only now, so that a wrong model is refused before anything is downloaded
        extractor.detector = load_detector(is_job)
    return extractor


def _load_ivector_extractor(path: Path, exact: bool, is_job: bool) -> Extractor:
    stored = load_tvm(path)
    if stored.front_end is None:
        raise SpkrecError(
            f"{path} does not hold its front end's settings, because its UBM is of format 1. Run extract-mfcc with the "
            "settings that it was trained on, and give the features."
        )
    require_memory(memory_to_extract(stored.model), str(path), "Ask for more memory.")
    detector = load_detector(is_job) if stored.front_end.speech_detector else None
    return IvectorExtractor(stored.model, stored.front_end, stored.lineage, detector, exact)
