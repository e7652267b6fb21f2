"""Loading an extractor of either kind, and writing the vectors that it makes."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import tee
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from spkrec.data.directory import DataDirectory
from spkrec.data.ids import fingerprint
from spkrec.data.lineage import SIGNATURE, Lineage, signature
from spkrec.data.vectors import Vectors
from spkrec.errors import SpkrecError, errors_about
from spkrec.frontend.rhythm import Listener
from spkrec.frontend.streams import Embedding, Extractor, Stream
from spkrec.io.data_dir import read_data
from spkrec.io.pretrained import PUBLISHED, SPEECH_DETECTOR, find_model, read_model
from spkrec.io.specifiers import Specifier
from spkrec.io.vectors import write_vectors
from spkrec.neural.embeddings import NeuralExtractor
from spkrec.neural.network import Network
from spkrec.neural.speech import SpeechDetector
from spkrec.resources import require_memory
from spkrec.speakers.copies import Sounds
from spkrec.store.archive import Stamp
from spkrec.store.files import is_hdf5
from spkrec.store.models import load_tvm
from spkrec.store.shards import Job
from spkrec.store.utterances import UtteranceWriter, load_vectors, write_utterances
from spkrec.workflows.inputs import File
from spkrec.workflows.recordings import AudioRun

log = logging.getLogger(__name__)


class LoadedExtractor(NamedTuple):
    extractor: Extractor
    lineage: Lineage


def load_detector(is_job: bool = False) -> SpeechDetector:
    path = find_model(SPEECH_DETECTOR, is_job)
    with errors_about(path):
        return SpeechDetector(Network(read_model(path)))


def load_extractor(
    name: File, vad: bool = True, family: str | None = None, exact: bool = False, is_job: bool = False
) -> LoadedExtractor:
    """A pretrained network by name or path, or an i-vector extractor by path."""
    path = find_model(name := os.fspath(name), is_job)
    if is_hdf5(path):
        return _load_ivector_extractor(path, exact, is_job)
    require_memory(4 * path.stat().st_size, str(path), "Check that it is a model.")
    with errors_about(path):
        extractor = NeuralExtractor(
            Network(read_model(path)), family or (PUBLISHED[name].family if name in PUBLISHED else None)
        )
        lineage = {
            "extractor": fingerprint(extractor.network.sha256, extractor.family),
            SIGNATURE: signature(extractor.family, extractor.probe_vector),
        }
    extractor.detector = load_detector(is_job) if vad else None
    return LoadedExtractor(extractor, lineage)


def _load_ivector_extractor(path: Path, exact: bool, is_job: bool) -> LoadedExtractor:
    from spkrec.frontend.features import FeatureMaker
    from spkrec.ivector.extractor import IvectorExtractor
    from spkrec.ivector.tvm import memory_to_extract

    stored = load_tvm(path)
    if not (front_end := stored.front_end):
        raise SpkrecError(
            f"{path} does not hold its front end's settings, because its UBM is of format 1. Run extract-mfcc with the "
            "settings that it was trained on, and give the features."
        )
    require_memory(memory_to_extract(stored.model), str(path), "Ask for more memory.")
    features = FeatureMaker(front_end, load_detector(is_job) if front_end.speech_detector else None)
    return LoadedExtractor(IvectorExtractor(stored.model, features, exact), stored.lineage)


def embed_data(loaded: LoadedExtractor, data: DataDirectory, skip_unreadable: bool = False) -> tuple[Vectors, int]:
    """The vectors, and the lowest sample rate of the audio as the extractor heard it."""
    run = AudioRun[Embedding](data, loaded.extractor.rate, skip_unreadable)
    run.check_headers()
    found = dict(run.results(loaded.extractor.embed))
    values, seconds = map(np.array, zip(*found.values(), strict=True))
    lowest_rate = min(run.rate.hertz, *run.rates.values())
    return Vectors(list(found), values, seconds, run.left_out, loaded.lineage, data.path), lowest_rate


def embed_and_listen(
    loaded: LoadedExtractor, data: DataDirectory, skip_unreadable: bool
) -> tuple[Vectors, Sounds, int]:
    """As `embed_data`, and also what tells copies of a recording apart."""
    rate = loaded.extractor.rate

    def embed(streams: Iterable[Stream]) -> Iterator[tuple[Embedding, Listener] | str]:
        to_embed, listeners = tee(Listener(stream, rate.hertz) for stream in streams)
        for outcome, listener in zip(loaded.extractor.embed(to_embed), listeners, strict=True):
            yield outcome if isinstance(outcome, str) else (outcome, listener)

    run = AudioRun[tuple[Embedding, Listener]](data, rate, skip_unreadable)
    run.check_headers()
    found = dict(run.results(embed))
    embeddings, listeners = zip(*found.values(), strict=True)
    values, seconds = map(np.array, zip(*embeddings, strict=True))
    sounds = Sounds(np.array([one.rhythm for one in listeners]), np.array([one.seconds for one in listeners]))
    lowest_rate = min(run.rate.hertz, *run.rates.values())
    return Vectors(list(found), values, seconds, run.left_out, loaded.lineage, data.path), sounds, lowest_rate


def extract_embeddings(
    extractor: File,
    data: File,
    vad: bool = True,
    family: str | None = None,
    channel: int = -1,
    skip_unreadable: bool = False,
) -> Vectors:
    """A vector for each utterance of `data`: a data directory, a manifest, a folder of audio, or one audio file.

    `extractor` is the name or the path of a pretrained network, or the path of an i-vector extractor. `vad` cuts out
    what is not speech. `channel` counts from 0, and -1 demands mono.
    """
    utterances = read_data(Path(data), channel, with_labels=False)
    vectors, _ = embed_data(load_extractor(extractor, vad, family), utterances, skip_unreadable)
    return vectors


def extract_to_file(
    extractor: Path,
    data: Path,
    output: Path,
    vad: bool = True,
    family: str | None = None,
    exact: bool = False,
    channel: int = -1,
    skip_unreadable: bool = False,
    check: bool = False,
    job: Job | None = None,
    force: bool = False,
) -> None:
    """With `check`, only read the audio's headers."""
    utterances = read_data(data, channel, with_labels=False)
    loaded = load_extractor(extractor, vad, family, exact, bool(job))
    run = AudioRun[Embedding](utterances, loaded.extractor.rate, skip_unreadable, job)
    run.check_headers()
    if check:
        return
    settings = {"vad": vad} if isinstance(loaded.extractor, NeuralExtractor) else {"exact": exact}
    stamp = Stamp("vectors", settings, loaded.lineage, data_run(utterances, job, skip_unreadable))
    with vector_writer(output, stamp, loaded.extractor.dim, job, force=force) as writer:
        for name, (vector, seconds) in run.results(loaded.extractor.embed):
            writer.add([name], vector[None], [seconds])
        writer.left_out |= run.left_out
    log.info("wrote %d vectors of %d dimensions; left out %d", len(writer.ids), loaded.extractor.dim, len(run.left_out))


def data_run(data: DataDirectory, job: Job | None, *settings: object) -> str:
    """What all the shards of one pass over `data` have in common."""
    return fingerprint([list(vars(utterance).values()) for utterance in data.utterances], settings) if job else ""


@contextmanager
def vector_writer(
    output: Path, stamp: Stamp, dim: int, job: Job | None, left_out: Mapping[str, str] = {}, force: bool = False
) -> Iterator[UtteranceWriter]:
    """The output is HDF5, unless its name asks for another program's format."""
    if not Specifier.parse(output).is_foreign:
        with write_utterances(output, stamp, [dim], job, left_out, force=force) as writer:
            yield writer
        return
    if job:
        raise SpkrecError(
            f"{output}: `job` writes a folder of shards. Name a folder, and convert it with 'spkrec copy'."
        )
    with TemporaryDirectory() as folder:
        with write_utterances(
            archive := Path(folder, "vectors.h5"), stamp, [dim], None, left_out, force=force
        ) as writer:
            yield writer
        write_vectors(output, load_vectors(archive), force=force)
