"""I-vectors straight from samples."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from spkrec.arrays import Array
from spkrec.data.lineage import Lineage
from spkrec.decisions.embeddings import Embedding
from spkrec.extraction.interface import Extractor, restore_detector, stored_detector
from spkrec.frontend.features import FeatureMaker
from spkrec.frontend.settings import FrontEnd
from spkrec.frontend.sound import SoundMeter, SoundOfPieces
from spkrec.frontend.streams import SampleRate, Stream, pieces
from spkrec.ivector.model import Tvm
from spkrec.ivector.posteriors import Aligner
from spkrec.ivector.tvm import Solver
from spkrec.neural.speech import SpeechDetector
from spkrec.store.contents import Contents, Damaged
from spkrec.store.models import read_front_end, read_tvm

BATCH_UTTERANCES = 32  # solved together, which turns the work into matrix products
SOUND_SECONDS = 30  # a long recording's sound is measured in pieces, to bound the memory


class _Analysed(NamedTuple):
    statistics: Array  # (C, 1 + F)
    sound: Array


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
        self._features = FeatureMaker(front_end)
        self._meter = SoundMeter(front_end.rate)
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
        if self.detector:
            utterances = self.detector.kept_samples(utterances, self.rate.hertz)
        outcomes = map(self._analyse, utterances)
        while batch := list(islice(outcomes, BATCH_UTTERANCES)):
            usable = [outcome.statistics for outcome in batch if not isinstance(outcome, str)]
            vectors = iter(self._solver.ivectors(np.stack(usable)) if usable else ())
            for outcome in batch:
                if isinstance(outcome, str):
                    yield outcome
                else:
                    counts = outcome.statistics[:, 0]
                    yield Embedding(next(vectors), self.front_end.seconds(counts.sum()), outcome.sound)

    def _analyse(self, stream: Stream) -> _Analysed | str:
        sound = SoundOfPieces(self._meter)

        def metered() -> Iterator[Array]:
            for piece in pieces(stream, SOUND_SECONDS * self.rate.hertz):
                sound.add(piece)
                yield piece

        features = self._features(metered())
        if isinstance(features, str):
            return features
        return _Analysed(self._aligner.statistics(features), sound.result())
