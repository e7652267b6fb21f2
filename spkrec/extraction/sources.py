"""Opening audio in any form in which a user gives it: a path, samples, bytes, an open file, or a data set."""

import io
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np

from spkrec.arrays import Array
from spkrec.data.directory import Utterance, by_recording
from spkrec.errors import SpkrecError, errors_about
from spkrec.frontend.channels import only_sound
from spkrec.frontend.resampling import resample
from spkrec.frontend.streams import SampleRate, Stream
from spkrec.io.audio import Recording, checked_samples, open_recording
from spkrec.resources import parallel_map
from spkrec.temporary import in_temporary_folder

log = logging.getLogger(__name__)

LOWEST_RATE, HIGHEST_RATE = 1000, 768_000  # Hz. A number beyond these is in kHz, or is no rate at all.
COPIED_BYTES = 1 << 20  # at a time

Sound = str | os.PathLike[str] | tuple[Any, float] | bytes | IO[bytes]
Result = TypeVar("Result")


class Source(NamedTuple):
    """Open audio. Its sides are the channels that may hold different people, or only the chosen one, or None."""

    name: str
    rate: int
    sides: Mapping[int | None, Stream]  # each can be read once, and only one at a time

    def streams(self, rate: SampleRate) -> dict[int | None, Stream]:
        rate.require(self.rate)
        return {side: resample(stream, self.rate, rate.hertz) for side, stream in self.sides.items()}


def is_samples(audio: object) -> bool:
    if not (isinstance(audio, tuple) and len(audio) == 2):
        return False
    _, rate = audio
    return isinstance(rate, int | float | np.number)


def is_content(audio: object) -> bool:
    """Whether it is an audio file's bytes, or an open file."""
    return isinstance(audio, bytes | bytearray | memoryview) or hasattr(audio, "read")


@contextmanager
def opened(audio: Any, channel: int | None) -> Iterator[Source]:
    """`audio` is a `Sound`. A mono recording needs no `channel`, and ignores it."""
    if is_samples(audio):
        samples, rate = audio
        yield _of_samples(samples, rate, channel)
        return
    with ExitStack() as stack:
        if is_content(audio):
            name, path = "audio", stack.enter_context(_as_file(audio))
        elif isinstance(audio, str | os.PathLike):
            name = path = str(Path(audio))
        else:
            raise SpkrecError(f"got {type(audio).__name__}. Give a path, (samples, rate), bytes or an open file.")
        if name.endswith("|"):
            raise SpkrecError(f"{name} looks like a command, and only a wav.scp may run one. Give an audio file.")
        utterance = Utterance(name, path, channel)
        with errors_about(name), open_recording(utterance) as recording:
            yield _of_recording(recording, utterance if recording.channels > 1 else replace(utterance, channel=None))


def each_source(
    utterances: Sequence[Utterance], work: Callable[[Source], Result], skip_unreadable: bool | None = None
) -> Iterator[Result | None]:
    """The result of each utterance as soon as it is ready, in order. It is None for one that is left out.

    `skip_unreadable` is None where the user has no such choice.
    """

    def of_recording(group: list[Utterance]) -> list[Result | SpkrecError]:
        try:
            with open_recording(group[0]) as recording:
                return [of_utterance(recording, utterance) for utterance in group]
        except SpkrecError as error:
            return [error] * len(group)

    def of_utterance(recording: Recording, utterance: Utterance) -> Result | SpkrecError:
        try:
            return work(_of_recording(recording, utterance))
        except SpkrecError as error:
            return error

    groups = by_recording(utterances)
    # The work on a single recording can then use all the threads itself.
    spread = parallel_map if len(groups) > 1 else map
    outcomes = (outcome for own in spread(of_recording, groups) for outcome in own)
    for utterance, outcome in zip(utterances, outcomes, strict=True):
        if not isinstance(outcome, SpkrecError):
            yield outcome
        elif skip_unreadable:
            log.warning("left out %s: %s", utterance.id, outcome)
            yield None
        else:
            advice = "" if skip_unreadable is None else " To go on without it, add `skip_unreadable`."
            raise SpkrecError(f"{utterance.source}: {outcome}{advice}")


def _of_recording(recording: Recording, utterance: Utterance) -> Source:
    if utterance.channel is not None or recording.only_channel is not None:
        return Source(utterance.id, recording.rate, {utterance.channel: recording.blocks(utterance)})
    channels: Iterable[int | None] = range(recording.channels)
    sides = {side: recording.blocks(replace(utterance, channel=side)) for side in channels}
    return Source(utterance.id, recording.rate, sides)


@contextmanager
def _as_file(audio: Any) -> Iterator[str]:
    """The path of a private copy, so that content is read and checked exactly as a file is."""
    if isinstance(audio, io.TextIOBase):
        raise SpkrecError('the file is open as text. Open it with the mode "rb".')
    with NamedTemporaryFile() as copy:
        content = audio if hasattr(audio, "read") else io.BytesIO(audio)
        while block := content.read(COPIED_BYTES):
            with in_temporary_folder():
                copy.write(block)
                copy.flush()
        yield copy.name


def _of_samples(samples: Any, rate: float, channel: int | None) -> Source:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise SpkrecError(f"the sample rate is {rate}. Give (samples, rate), with the rate in Hz.")
    columns = _columns(np.asarray(samples), channel)
    return Source("samples", round(rate), {side: [np.ascontiguousarray(own)] for side, own in columns.items()})


def _columns(samples: Array, channel: int | None) -> dict[int | None, Array]:
    """(samples,) or (samples, channels) to each side's samples in float32, with full scale 1."""
    refusal = SpkrecError(
        f"the samples are {samples.dtype} of shape {samples.shape}. "
        "Give a column for each channel, as floats from -1 to 1 or as int16. A `channel` must be one of them."
    )
    if samples.dtype in (np.int16, np.int32):
        samples = samples / -float(np.iinfo(samples.dtype).min)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise refusal
    samples = checked_samples(samples.astype(np.float32))
    if samples.ndim == 1 or 1 in samples.shape:
        return {None: samples.ravel()}

    length, num_channels = samples.shape
    if length <= num_channels or (channel or 0) >= num_channels:  # the channels are probably in the rows
        raise refusal
    column = only_sound([samples]) if channel is None else channel
    return dict(enumerate(samples.T)) if column is None else {channel: samples[:, column]}
