"""The vectors of a whole data set, in memory."""

from collections.abc import Mapping

import numpy as np

from spkrec.data.directory import DataDirectory
from spkrec.data.vectors import Vectors
from spkrec.decisions.embeddings import Embedding
from spkrec.extraction.interface import Extractor
from spkrec.extraction.recordings import AudioRun


def embed_data(extractor: Extractor, data: DataDirectory, skip_unreadable: bool = False) -> Vectors:
    run = AudioRun[Embedding](data, extractor.rate, skip_unreadable)
    run.check_headers()
    embeddings = dict(run.results(extractor.embed))
    return gathered(embeddings, run.left_out, extractor, data)


def gathered(
    embeddings: Mapping[str, Embedding], left_out: dict[str, str], extractor: Extractor, data: DataDirectory
) -> Vectors:
    """Both dictionaries are by utterance id."""
    values = np.array([embedding.vector for embedding in embeddings.values()])
    seconds = np.array([embedding.seconds for embedding in embeddings.values()])
    sounds = np.array([embedding.sound for embedding in embeddings.values()])
    return Vectors(list(embeddings), values, seconds, left_out, extractor.lineage, data.path, sounds)
