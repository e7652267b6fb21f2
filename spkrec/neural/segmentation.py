"""pyannote's segmentation model, which we ask how many people speak at each moment, and where the speaker changes.

It often takes two voices for one, so who speaks is left to the vectors of windows.
"""

from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.offset import without_offset
from spkrec.frontend.resampling import resampled
from spkrec.frontend.tape import Tape
from spkrec.neural.network import Network
from spkrec.resources import parallel_map

RATE = 16000
FRAME = 270  # samples from one frame to the next
CHUNK_FRAMES = 592  # it was trained on ten seconds
HOP_FRAMES = CHUNK_FRAMES // 2  # it is less sure near a chunk's ends, so every frame is in two
DELAY_FRAMES = 1  # a frame hears 991 samples, so its middle lies in the next step
# Its classes are nobody, each of three speakers, and each pair of them. A row says who speaks in one class.
CLASSES = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]])
CLASS_COUNTS = np.eye(3)[CLASSES.sum(axis=1)]  # (classes, 3): whether nobody speaks, one person, or two
TINY = 1e-9


class Segmentation(NamedTuple):
    counts: Array  # (frames, 3): the probabilities of nobody, of one speaker, and of two
    is_change: Array  # (frames,) another speaker may begin here


class Segmenter:
    def __init__(self, network: Network) -> None:
        takes_samples = [len(shape) for shape in network.inputs.values()] == [3]
        if not takes_samples or [shape[-1] for shape in network.outputs.values()] != [len(CLASSES)]:
            raise SpkrecError("this is not pyannote's segmentation model, version 3. Remove or rename it.")
        self.network = network

    def segment(self, tape: Tape) -> Segmentation:
        num_frames = int(tape.seconds * RATE / FRAME)
        starts = range(0, max(num_frames - HOP_FRAMES, 1), HOP_FRAMES)

        def of_chunk(start: int) -> Array:
            times = np.array([[start, start + CHUNK_FRAMES]]) * FRAME / RATE
            return self._classes(resampled(tape.read(times), tape.rate, RATE))

        sums = np.tile([TINY, 0, 0], (num_frames + 2 * CHUNK_FRAMES, 1))  # a frame that no chunk covers is silent
        is_change = np.zeros(len(sums), bool)
        for start, classes in zip(starts, parallel_map(of_chunk, starts), strict=True):
            first = start + DELAY_FRAMES
            sums[first : first + len(classes)] += np.hamming(len(classes))[:, None] * classes @ CLASS_COUNTS
            is_change[first + _changes(classes)] = True
        counts = sums / sums.sum(axis=1, keepdims=True)
        return Segmentation(counts[:num_frames], is_change[:num_frames])

    def _classes(self, samples: Array) -> Array:
        """(frames, classes): the probabilities in one chunk."""
        if not samples.any():  # a gap may last for hours
            return np.eye(1, len(CLASSES)).repeat(CHUNK_FRAMES, axis=0)
        chunk = np.zeros((1, 1, CHUNK_FRAMES * FRAME), np.float32)
        chunk[..., : len(samples)] = without_offset(samples)[: chunk.size]
        (log_probabilities,) = self.network.run(dict.fromkeys(self.network.inputs, chunk))
        return np.exp(log_probabilities.reshape(-1, len(CLASSES)))


def _changes(classes: Array) -> Array:
    """The frames of speech whose likeliest speaker is not that of the speech before."""
    nobody, _, _ = (classes @ CLASS_COUNTS).T
    frames = np.flatnonzero(nobody < 1 / 2)
    speakers = (classes[frames] @ CLASSES).argmax(axis=1)
    return frames[1:][np.diff(speakers) != 0]
