"""Decoded sound, each piece at its own time.

It lies in temporary files. A gap is a hole in such a file, which reads as silence and takes neither memory nor space.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.resampling import resample
from spkrec.temporary import TemporaryFile, in_temporary_folder

BLOCK_SAMPLES = 1 << 20
SAMPLE_BYTES = np.dtype(np.float32).itemsize
JITTER_SECONDS = 0.1  # a time stamp may be this far off before the sound is moved, as in FFmpeg's resampler
RESTART_SECONDS = 1  # a time stamp that goes further back begins a new clock, as where two streams were joined
LONGEST_GAP_HOURS = 24  # after a longer one, the time stamp is surely damaged


class StraightFile(soundfile.SoundFile):  # type: ignore[misc]
    """It is read from its start to its end, and never seeks.

    soundfile seeks after each read. In an Ogg file with a gap, that goes back, and the same sound would come twice.
    """

    def seekable(self) -> bool:
        return False


class Form(NamedTuple):
    rate: int
    channels: int

    def place(self, seconds: float) -> int:
        """In bytes."""
        return round(seconds * self.rate) * self.channels * SAMPLE_BYTES


class TrackWriter:
    """One sound track. Its rate and its channels may change on the way, so each form has a file of its own."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.files: dict[Form, TemporaryFile] = defaultdict(lambda: stack.enter_context(TemporaryFile()))
        self.seconds = 0.0  # where the next samples go
        self.stamp = 0.0  # the same moment, on the file's own clock

    def add(self, samples: Array, rate: int) -> None:
        """`samples` is float32 of shape (samples, channels)."""
        form = Form(rate, samples.shape[1])
        self.files[form].seek(form.place(self.seconds))
        self.files[form].write(samples.tobytes())
        self.skip(len(samples) / rate)

    def skip(self, seconds: float) -> None:
        self.seconds = max(self.seconds + seconds, 0)
        self.stamp += seconds

    def go_to(self, stamp: float | None) -> None:
        """Move to a time stamp, unless the next samples simply follow the last."""
        gap = 0 if stamp is None else stamp - self.stamp
        if gap > LONGEST_GAP_HOURS * 3600:
            raise SpkrecError(
                f"after {self.seconds:.1f} s, its time stamps jump by over {LONGEST_GAP_HOURS} hours. "
                "To ignore them, run: ffmpeg -i THIS whole.wav"
            )
        if gap < -RESTART_SECONDS:
            self.stamp += gap
        elif abs(gap) > JITTER_SECONDS:
            self.skip(gap)

    def cut(self) -> None:
        """Let every file end where the track does."""
        with in_temporary_folder():
            for form, file in self.files.items():
                file.truncate(form.place(self.seconds))

    def opened(self, rate: int) -> soundfile.SoundFile:
        """The whole track at this rate, with the most channels that it ever has."""
        self.cut()
        form = Form(rate, max(own.channels for own in self.files))
        for other in self.files.keys() - {form}:
            self._mix_in(other, form)
        file = self.files[form]
        file.seek(0)
        audio = soundfile.SoundFile(file.fileno(), "r", *form, "FLOAT", format="RAW", closefd=False)
        return self._stack.enter_context(audio)

    def _mix_in(self, other: Form, form: Form) -> None:
        """At any moment, only one form has sound. A lone channel sounds in all, and further channels stay silent."""
        columns = slice(None) if other.channels == 1 else slice(other.channels)
        file, position = self.files[form], 0
        for block in resample(self._blocks(other), other.rate, form.rate, other.channels):
            mixed = np.zeros((len(block), form.channels), np.float32)
            file.seek(position)
            file.readinto(mixed.data)
            mixed[:, columns] += block
            file.seek(position)
            position += file.write(mixed.tobytes())

    def _blocks(self, form: Form) -> Iterator[Array]:
        file = self.files[form]
        file.seek(0)
        while content := file.read(BLOCK_SAMPLES * form.channels * SAMPLE_BYTES):
            yield np.frombuffer(content, np.float32).reshape(-1, form.channels)


class Timeline:
    """All the sound tracks of a recording."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._writers: list[TrackWriter] = []

    @property
    def seconds(self) -> float:
        return max((writer.seconds for writer in self._writers), default=0)

    def continued(self, num_tracks: int, first_stamp: float = 0) -> list[TrackWriter]:
        """The first tracks, ready for a file that begins at the end of all that is there."""
        end = self.seconds
        self._writers += [TrackWriter(self._stack) for _ in range(num_tracks - len(self._writers))]
        for writer in self._writers[:num_tracks]:
            writer.seconds, writer.stamp = end, first_stamp
        return self._writers[:num_tracks]

    def add_all(self, audio: soundfile.SoundFile) -> bool:
        """Whether it had all the samples that it promised. In Ogg, fewer mean gaps that only time stamps can place."""
        (writer,) = self.continued(1)
        count = 0
        with suppress(soundfile.LibsndfileError):
            while len(block := audio.read(BLOCK_SAMPLES, "float32", always_2d=True)):
                writer.add(block, audio.samplerate)
                count += len(block)
        return bool(count == audio.frames)

    def cut(self, seconds: float) -> None:
        """Forget all that comes later."""
        for writer in self._writers:
            writer.seconds = min(writer.seconds, seconds)
            writer.cut()
            if not writer.seconds:
                writer.files.clear()

    def tracks(self) -> list[soundfile.SoundFile]:
        """All at the highest rate that any of them has."""
        writers = [writer for writer in self._writers if writer.files]
        if not writers:
            raise SpkrecError("not readable audio: it has no sound. Make or copy it again.")
        rate = max(form.rate for writer in writers for form in writer.files)
        return [writer.opened(rate) for writer in writers]
