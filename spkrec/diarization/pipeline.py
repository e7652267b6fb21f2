"""Who speaks when in one channel: all the stages, in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spkrec.arrays import Array, spans
from spkrec.decisions.embeddings import Embedding
from spkrec.diarization.activity import Activity
from spkrec.diarization.clustering import centres, speaker_labels
from spkrec.diarization.music import music_times
from spkrec.diarization.resegmentation import speaker_times
from spkrec.diarization.turns import Voice, alone, first_seconds, numbered_voices
from spkrec.diarization.windows import are_mixtures, find_windows, window_times, window_weights
from spkrec.errors import SpkrecError
from spkrec.frontend.tape import Tape
from spkrec.neural.segmentation import Segmenter
from spkrec.neural.speaker_network import SpeakerNetwork
from spkrec.resources import parallel_map
from spkrec.speakers.bounds import UNKNOWN, Bounds
from spkrec.speakers.voice_model import WINDOW_SECONDS, VoiceModel

ENOUGH_SECONDS = 30  # of a voice. More hardly improves its vector.
BATCH_WINDOWS = 12  # go through the network together. More are no faster.

Embedder = Callable[[Array], Embedding | None]  # of samples that are all speech


@dataclass(frozen=True)
class Diarizer:
    network: SpeakerNetwork
    model: VoiceModel
    segmenter: Segmenter | None  # without it, overlap is not heard, and changes of speaker are less exact

    def voices(self, tape: Tape, speech: Array, bounds: Bounds = UNKNOWN, embed: Embedder | None = None) -> list[Voice]:
        """They are in the order in which they first speak. `speech` (stretches, 2) is what the detector heard."""
        # 1. Where is speech, and where may the speaker change?
        activity = self._activity(tape, speech)

        # 2. A vector for each short window of the speech.
        windows = find_windows(activity)
        if not windows:
            return []
        points = self.model.points(self._vectors(tape, windows), np.full(len(windows), WINDOW_SECONDS))

        # 3. Which windows are one person's?
        weights = window_weights(windows)
        labels = speaker_labels(points, weights, bounds)
        speakers = centres(points, weights, labels)
        is_speaker = ~are_mixtures(windows, labels)
        if bounds.allow(int(is_speaker.sum())):
            speakers = speakers.rows(is_speaker)

        # 4. Who speaks in each frame?
        scores = points.directions @ speakers.directions.T
        each = speaker_times(activity, windows, scores, bounds.fewest)
        voices = numbered_voices(Voice("", times) for times in each)

        # 5. A vector for each voice, if it is wanted.
        return with_vectors(voices, tape, embed) if embed else voices

    def _activity(self, tape: Tape, speech: Array) -> Activity:
        if self.segmenter is None:
            return Activity.of_times(speech)
        return Activity.of_segmentation(self.segmenter.segment(tape)).without(music_times(speech, tape.levels))

    def _vectors(self, tape: Tape, windows: Sequence[Array]) -> Array:
        def of_batch(batch: slice) -> Array:
            return self.network.vectors([tape.read(window_times(window)) for window in windows[batch]])

        vectors = np.concatenate(list(parallel_map(of_batch, list(spans(len(windows), BATCH_WINDOWS)))))
        if not np.isfinite(vectors).all():
            raise SpkrecError("the network gave NaN or infinity. Check the audio.")
        return vectors


def with_vectors(voices: Sequence[Voice], tape: Tape, embed: Embedder) -> list[Voice]:
    """Each is embedded from what it says alone."""

    def of_turns(times: Array) -> Embedding | None:
        return embed(tape.read(first_seconds(times, ENOUGH_SECONDS)))

    embeddings = parallel_map(of_turns, alone([voice.times for voice in voices]))
    return [voice._replace(embedding=embedding) for voice, embedding in zip(voices, embeddings, strict=True)]
