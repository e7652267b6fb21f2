"""I-vectors straight from samples."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from typing import Self

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.extraction.interface import Embedding, Extractor, restore_detector, stored_detector
from spkrec.frontend.features import FeatureMaker
from spkrec.frontend.settings import FrontEnd
from spkrec.frontend.streams import SampleRate, Stream
from spkrec.ivector.model import Tvm
from spkrec.ivector.posteriors import Aligner
from spkrec.ivector.tvm import Solver
from spkrec.neural.speech import SpeechDetector
from spkrec.store.contents import Contents, Damaged
from spkrec.store.models import read_front_end, read_tvm

BATCH_UTTERANCES = 32  # solved together, which turns the work into matrix products


class IvectorExtractor(Extractor):
    def __init__(
        self, tvm: Tvm, front_end: FrontEnd, lineage: Lineage, detector: SpeechDetector | None, exact: bool = False
    ) -> None:
        self.tvm = tvm
        self.front_end = front_end
        self.lineage = lineage
        self.detector = detector
        self.rate = SampleRate(front_end.rate)
        self.dim = tvm.rank
        self._features = FeatureMaker(front_end, detector.kept_samples if detector else None)
        self._aligner = Aligner(tvm.ubm, exact)
        self._solver = Solver(tvm)

    @property
    def options(self) -> dict[str, object]:
        return {"exact": self._aligner.exact}

    def stored(self) -> Contents:
        arrays = self.tvm.ubm.arrays | {"loadings": self.tvm.loadings} | stored_detector(self.detector)
        return Contents({"front_end": asdict(self.front_end)}, arrays)

    @classmethod
    def restore(cls, contents: Contents, lineage: Lineage) -> Self:
        front_end = read_front_end(contents)
        if front_end is None:
            raise Damaged("its front end is missing")
        return cls(read_tvm(contents), front_end, lineage, restore_detector(contents))

    def embed(self, utterances: Iterable[Stream]) -> Iterator[Embedding | str]:
        outcomes = map(self._statistics, self._features(utterances))
        while batch := list(islice(outcomes, BATCH_UTTERANCES)):
            usable = [statistics for statistics in batch if not isinstance(statistics, str)]
            vectors = iter(self._solver.ivectors(np.stack(usable)) if usable else ())
            for outcome in batch:
                if isinstance(outcome, str):
                    yield outcome
                else:
                    counts = outcome[:, 0]
                    yield Embedding(next(vectors), self.front_end.seconds(counts.sum()))

    def _statistics(self, features: Array | str) -> Array | str:
        return features if isinstance(features, str) else self._aligner.statistics(features)
