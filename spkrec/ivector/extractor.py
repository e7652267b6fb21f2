"""I-vectors straight from samples."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from spkrec.frontend.features import FeatureMaker
from spkrec.frontend.streams import Embedding, SampleRate, Stream
from spkrec.ivector.model import Tvm
from spkrec.ivector.posteriors import Aligner
from spkrec.ivector.tvm import Solver

BATCH_UTTERANCES = 32


class IvectorExtractor:
    def __init__(self, tvm: Tvm, features: FeatureMaker, exact: bool = False) -> None:
        self.tvm, self.features = tvm, features
        self.rate, self.dim = SampleRate(features.settings.rate), tvm.rank
        self._aligner, self._solver = Aligner(tvm.ubm, exact), Solver(tvm)

    def embed(self, utterances: Iterable[Stream]) -> Iterator[Embedding | str]:
        outcomes = (f if isinstance(f, str) else self._aligner.statistics(f) for f in self.features(utterances))
        while batch := list(islice(outcomes, BATCH_UTTERANCES)):
            usable = [statistics for statistics in batch if not isinstance(statistics, str)]
            vectors = iter(self._solver.ivectors(np.stack(usable)) if usable else ())
            for outcome in batch:
                if isinstance(outcome, str):
                    yield outcome
                else:
                    yield Embedding(next(vectors), self.features.settings.seconds(outcome[:, 0].sum()))
