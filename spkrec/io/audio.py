"""Reading one channel of a recording, in blocks. Every sample must arrive, or the file is refused."""

import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.data.directory import Utterance
from spkrec.errors import SpkrecError
from spkrec.frontend.channels import only_sound
from spkrec.io import containers
from spkrec.io.decoding import UNKNOWN_LENGTH, AudioFile, Track, open_tracks
from spkrec.io.timeline import BLOCK_SAMPLES
from spkrec.temporary import TemporaryFile, TemporaryFolderError

OVERSHOOT_SECONDS = 0.5  # a segment may end this far past its recording, as in Kaldi
MAX_AMPLITUDE = 256  # full scale is 1
SIGPIPE_STATUS = 141
# Telephone systems store one channel at 8,000 Hz without a header, and name the coding in the suffix.
HEADERLESS = {".ulaw": "ULAW", ".mulaw": "ULAW", ".ul": "ULAW", ".alaw": "ALAW", ".al": "ALAW", ".sln": "PCM_16"}
HEADERLESS_RATE = 8000
UNKNOWN_CODING = (".raw", ".pcm")


@dataclass(frozen=True)
class Recording:
    """The channels of all its sound tracks are numbered together, from 0."""

    tracks: list[Track]

    @property
    def rate(self) -> int:
        return self.tracks[0].rate

    @property
    def channels(self) -> int:
        return sum(track.channels for track in self.tracks)

    @property
    def has_length(self) -> bool:
        """False if only the header was read, and it does not give the length."""
        return self.tracks[0].file is not None

    @cached_property
    def only_channel(self) -> int | None:
        """The channel to take if there is nobody to choose between, and otherwise None."""
        if len(self.tracks) > 1:
            return None
        audio = self.tracks[0].file
        if self.channels == 1 or audio is None:  # a header cannot tell, so the question waits for the sound
            return 0
        return only_sound(map(checked_samples, exact_blocks(audio, range(audio.frames))))

    def samples(self, utterance: Utterance) -> range:
        """The samples of `utterance`, after every check that the header allows."""
        track, _ = self._place(utterance.channel)
        length = UNKNOWN_LENGTH if track.file is None else track.file.frames
        scale = 1 if utterance.in_samples else self.rate
        start = utterance.start * scale
        stop = length if utterance.end is None else utterance.end * scale
        if start > length or stop > length + OVERSHOOT_SECONDS * self.rate:
            raise SpkrecError(
                f"the segment runs past the recording's end at {length / self.rate:.2f} s. "
                "Correct its start and end times."
            )
        return range(int(start + 0.5), min(length, int(stop + 0.5)))

    def blocks(self, utterance: Utterance) -> Iterator[Array]:
        """The utterance's channel as float32, with full scale 1."""
        track, column = self._place(utterance.channel)
        assert track.file is not None
        may_hold_anything = track.file.subtype in ("FLOAT", "DOUBLE")
        for block in exact_blocks(track.file, self.samples(utterance)):
            samples = np.ascontiguousarray(block[:, column])
            yield checked_samples(samples) if may_hold_anything else samples

    def _place(self, channel: int | None) -> tuple[Track, int]:
        """The track that holds a channel, and its column there."""
        column = self.only_channel if channel is None else channel
        if column is None:
            tracks = f" in {len(self.tracks)} sound tracks" if len(self.tracks) > 1 else ""
            raise SpkrecError(
                f"it has {self.channels} channels{tracks}, which may be different people. Choose one with `channel` "
                "(from 0), or take both with 'spkrec make-data --both-channels'."
            )
        for track in self.tracks:
            if column < track.channels:
                return track, column
            column -= track.channels
        raise SpkrecError(
            f"it has no channel {channel}. Channels count from 0, and its last one is {self.channels - 1}. "
            "Choose another."
        )


def exact_blocks(audio: soundfile.SoundFile, samples: range) -> Iterator[Array]:
    """These samples as float32 blocks of shape (samples, channels), with full scale 1."""
    as_integers = audio.subtype in ("PCM_16", "ULAW", "ALAW")  # numpy converts these faster than libsndfile
    try:
        for start in samples[::BLOCK_SAMPLES]:
            if start != audio.tell():
                audio.seek(start)
            count = min(BLOCK_SAMPLES, samples.stop - start)
            block = audio.read(count, "int16" if as_integers else "float32", always_2d=True)
            if len(block) < count:
                raise SpkrecError(containers.TRUNCATED)
            yield np.multiply(block, np.float32(2**-15), dtype=np.float32) if as_integers else block
    except soundfile.LibsndfileError as error:
        raise SpkrecError(f"the file is truncated or damaged ({error.error_string}). Copy it again.") from None


def checked_samples(samples: Array) -> Array:
    if not np.isfinite(samples).all():
        raise SpkrecError("the audio holds NaN or infinity. Make it again.")
    if np.abs(samples).max(initial=0) > MAX_AMPLITUDE:
        raise SpkrecError("its float samples go far beyond full scale. Scale them to lie within -1 and 1.")
    return samples


@contextmanager
def open_recording(utterance: Utterance, header_only: bool = False) -> Iterator[Recording]:
    """The recording that holds `utterance`."""
    with ExitStack() as stack:
        source = _open_source(utterance, stack, header_only)
        head = source.file.read(1024)
        if containers.needs_sph2pipe(head):
            raise SpkrecError(containers.sph2pipe_advice(utterance.source, utterance.channel or 0))
        suffix = "." + utterance.source.rpartition(".")[2].lower()
        may_lack_header = suffix in HEADERLESS or suffix in UNKNOWN_CODING
        if not may_lack_header or any(opening.match(head) for opening in containers.OPENINGS):
            yield Recording(open_tracks(source, stack, header_only))
        else:
            yield Recording([_headerless(source, suffix, stack)])


def _open_source(utterance: Utterance, stack: ExitStack, header_only: bool) -> AudioFile:
    """What cannot be read twice goes to a temporary file."""
    try:
        if utterance.is_pipe:
            return AudioFile(stack.enter_context(_output_of(utterance.source[:-1])), utterance.source, is_piped=True)
        path = utterance.source  # making a Path of it would take a fifth of the time that opening a file does
        if header_only and stat.S_ISFIFO(os.stat(path).st_mode):  # noqa: PTH116
            raise SpkrecError(
                f"it is a pipe, which can be read only once. Give a file, or write 'cat {path} |' in a wav.scp."
            )
        file = stack.enter_context(open(path, "rb", buffering=0))  # noqa: PTH123, SIM115
    except TemporaryFolderError:
        raise
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SpkrecError(f"{reason}. A relative path starts from the working directory.") from None
    if file.seekable():
        return AudioFile(file, utterance.source)
    copy = stack.enter_context(TemporaryFile())
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return AudioFile(copy, utterance.source, is_piped=True)


def _headerless(source: AudioFile, suffix: str, stack: ExitStack) -> Track:
    if suffix in UNKNOWN_CODING:
        raise SpkrecError(
            "it has no header, so its rate and coding are not known. Say them in a wav.scp, as in: "
            "sox -t raw -r 16000 -e signed -b 16 -c 1 THIS.raw -t wav - |"
        )
    source.file.seek(0)
    audio = soundfile.SoundFile(
        source.file.fileno(), "r", HEADERLESS_RATE, 1, HEADERLESS[suffix], "LITTLE", "RAW", closefd=False
    )
    return Track(HEADERLESS_RATE, 1, stack.enter_context(audio))


@contextmanager
def _output_of(command: str) -> Iterator[IO[bytes]]:
    shell = ["bash", "-o", "pipefail", "-c", command]
    with TemporaryFile() as output, TemporaryFile() as messages:
        # The output passes through us, so that a full temporary folder is not taken for a fault of the command.
        with subprocess.Popen(shell, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages) as process:
            assert process.stdout
            try:
                shutil.copyfileobj(process.stdout, output)
            except BaseException:  # otherwise an interrupt would wait for the command
                process.kill()
                raise
        messages.seek(0)
        said = messages.read().decode(errors="replace").strip()
        # A program is stopped in this way when the next one in the pipe has read all that it wants.
        stopped_early = process.returncode == SIGPIPE_STATUS or "Broken pipe" in said
        if process.returncode and not stopped_early:
            last_line = said.rpartition("\n")[2][:300] or "no message"
            raise SpkrecError(f"the pipe failed with status {process.returncode} ({last_line}). Try it by hand.")
        output.seek(0)
        yield output


def seconds_of(utterance: Utterance) -> tuple[float, float]:
    """The utterance's start and end in seconds, as the audio itself gives them."""
    with open_recording(utterance) as recording:
        samples = recording.samples(replace(utterance, channel=utterance.channel or 0))
        return samples.start / recording.rate, samples.stop / recording.rate
