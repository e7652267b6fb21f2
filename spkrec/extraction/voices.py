"""The voices in one channel of a recording: when each speaks, and its vector."""

from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array, unit_length
from spkrec.backend.space import Space
from spkrec.decisions.embeddings import Embedding
from spkrec.diarization.grouping import agreed_centres
from spkrec.diarization.music import music_times
from spkrec.diarization.resegmentation import speaker_times
from spkrec.diarization.windows import Activity, Windows
from spkrec.errors import SpkrecError
from spkrec.extraction.neural import NeuralExtractor
from spkrec.extraction.tape import Tape
from spkrec.frontend.resampling import resampled
from spkrec.neural import segmentation
from spkrec.neural.speech import SpeechDetector, all_as_speech
from spkrec.resources import parallel_map
from spkrec.speakers.clustering import UNKNOWN, Bounds

SERIES = 3  # of windows: the fewest among which two can outvote one
ENOUGH_SECONDS = 60  # of a voice. More hardly improves its vector.


@dataclass(frozen=True)
class VoiceFinder:
    extractor: NeuralExtractor
    space: Space

    def with_overlap(
        self, tape: Tape, segmenter: segmentation.Segmenter, detector: SpeechDetector, bounds: Bounds
    ) -> list[Array]:
        """For each speaker, (turns, 2) in seconds."""

        def read(start: float, end: float) -> Array:
            return resampled(tape.read([(start, end)]), tape.rate, segmentation.RATE)

        activity = Activity.of_probabilities(*segmenter.segment(read, tape.seconds))
        music = music_times(_speech_times(tape, detector), tape.levels)
        return self._speakers(tape, activity.without(music), bounds, SERIES)

    def without_overlap(self, tape: Tape) -> list[Array]:
        """The same more quickly, with only the models that a system holds."""
        return self._speakers(
            tape, Activity.of_times(_speech_times(tape, self.extractor.detector)), UNKNOWN, num_series=1
        )

    def embedding(self, tape: Tape, times: Array) -> Embedding | str:
        return self.extractor.of_query(tape.stream(_first_part(times)))

    def _speakers(self, tape: Tape, activity: Activity, bounds: Bounds, num_series: int) -> list[Array]:
        windows = Windows.of(activity, num_series)
        if not len(windows.starts):
            return []

        def vector(start: int) -> Array:
            return self.extractor.network.vector(tape.read(windows.times(start)))

        vectors = np.array(list(parallel_map(vector, windows.starts)), np.float64)
        if not np.isfinite(vectors).all():
            raise SpkrecError("the network gave NaN or infinity. Check the audio.")
        points = self.space.directions(unit_length(vectors))
        return speaker_times(activity, windows, points @ agreed_centres(points, num_series, bounds).T)


def _speech_times(tape: Tape, detector: SpeechDetector | None) -> Array:
    find_speech = detector.speech if detector else all_as_speech
    return np.concatenate([part.times for parts in find_speech([tape.stream()], tape.rate) for part in parts])


def _first_part(times: Array) -> Array:
    """The first ENOUGH_SECONDS of these turns."""
    starts, ends = times.T
    seconds_before = np.cumsum(ends - starts) - (ends - starts)
    cut_ends = np.minimum(ends, starts + ENOUGH_SECONDS - seconds_before)
    return np.column_stack([starts, cut_ends])[cut_ends > starts]
