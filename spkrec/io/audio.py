"""Reading audio in blocks. Every sample must arrive, or the file is refused."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.data.directory import Utterance
from spkrec.errors import SpkrecError

BLOCK_SAMPLES = 1 << 20
OVERSHOOT_SECONDS = 0.5  # a segment may end this far past its recording, as in Kaldi
MAX_AMPLITUDE = 256  # full scale is 1
UNKNOWN_LENGTH = 1 << 62
SIGPIPE_STATUS = 141
TRUNCATED = "the file is truncated: it holds less audio than its header says. Copy it again."
# FFmpeg also knows playlists, which would make it open other files or addresses.
FFMPEG_CONTAINERS = "aac,aiff,amr,amrnb,amrwb,asf,avi,caf,flac,g722,g723_1,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"


@dataclass(frozen=True)
class Recording:
    rate: int
    channels: int
    file: soundfile.SoundFile | None  # None if only the header was read, and the length is not known

    def samples(self, utterance: Utterance) -> range:
        """The samples of `utterance`, after every check that the header allows."""
        if utterance.channel is None and self.channels > 1:
            raise SpkrecError(
                f"it has {self.channels} channels, which may be different people. Choose one with `channel` (from 0), "
                "or take both with 'spkrec make-data --both-channels'."
            )
        if (utterance.channel or 0) >= self.channels:
            raise SpkrecError(
                f"it has no channel {utterance.channel}. "
                f"Channels count from 0, and its last one is {self.channels - 1}. Choose another."
            )
        length = UNKNOWN_LENGTH if self.file is None else self.file.frames
        scale = 1 if utterance.in_samples else self.rate
        start, stop = utterance.start * scale, length if utterance.end is None else utterance.end * scale
        if start > length or stop > length + OVERSHOOT_SECONDS * self.rate:
            raise SpkrecError(
                f"the segment runs past the recording's end at {length / self.rate:.2f} s. "
                "Correct its start and end times."
            )
        return range(int(start + 0.5), min(length, int(stop + 0.5)))

    def blocks(self, utterance: Utterance) -> Iterator[Array]:
        """The utterance's channel as float32, with full scale 1."""
        samples, audio = self.samples(utterance), self.file
        assert audio is not None
        as_integers = audio.subtype in ("PCM_16", "ULAW", "ALAW")  # numpy converts these faster than libsndfile
        try:
            if samples.start != audio.tell():
                audio.seek(samples.start)
            for start in samples[::BLOCK_SAMPLES]:
                count = min(BLOCK_SAMPLES, samples.stop - start)
                block = audio.read(count, "int16" if as_integers else "float32", always_2d=True)[
                    :, utterance.channel or 0
                ]
                if len(block) < count:
                    raise SpkrecError(TRUNCATED)
                yield (
                    np.multiply(block, np.float32(2**-15), dtype=np.float32) if as_integers else checked_samples(block)
                )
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
    """The recording that holds `utterance`. Piped and decoded audio goes to a temporary file, to bound the memory."""
    with ExitStack() as stack:
        try:
            if utterance.is_pipe:
                file = stack.enter_context(_output_of(utterance.source[:-1]))
            else:
                file = stack.enter_context(Path(utterance.source).open("rb", buffering=0))
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise SpkrecError(f"{reason}. A relative path starts from the working directory.") from None
        head = file.read(1024)
        if needs_sph2pipe(head):
            raise SpkrecError(
                "mu-law shorten SPHERE needs sph2pipe, which counts channels from 1. In wav.scp write: "
                f"sph2pipe -f wav -p -c {(utterance.channel or 0) + 1} {shlex.quote(utterance.source)} |"
            )
        if head[:4] == b"RIFF" and head[8:12] == b"WAVE":
            file = _whole_wav(file, stack, utterance.is_pipe)
        if (audio := _open_exactly(file, stack)) is None:
            yield _decoded(file, stack, header_only)
            return
        promised = re.search(rb"\nsample_count -i (\d+)", head) if audio.format == "NIST" else None
        if promised and audio.frames < int(promised[1]):
            raise SpkrecError(TRUNCATED)
        if not (utterance.is_pipe or head[:4] == b"RIFF") and re.search(
            r"(SSND|data|Data Size) *: \d+ \(should be|lacks an end-of-stream", audio.extra_info
        ):
            raise SpkrecError(TRUNCATED)
        yield Recording(audio.samplerate, audio.channels, audio)


def needs_sph2pipe(head: bytes) -> bool:
    """Whether a file's first kilobyte is that of SPHERE in a compression that neither of our libraries decodes."""
    return head.startswith(b"NIST_1A") and bool(re.search(rb"law,\S*shorten", head))


def _open_exactly(file: IO[bytes], stack: ExitStack) -> soundfile.SoundFile | None:
    """The one place that chooses a decoder: soundfile if it knows the exact length and can seek, and otherwise PyAV."""
    file.seek(0)
    try:
        audio = stack.enter_context(soundfile.SoundFile(file.fileno(), closefd=False))
    except soundfile.LibsndfileError:
        return None
    is_exact = audio.seekable() and audio.frames < UNKNOWN_LENGTH and not audio.subtype.startswith("MPEG")
    return audio if is_exact else None


def _decoded(file: IO[bytes], stack: ExitStack, header_only: bool) -> Recording:
    import av

    file.seek(0)
    raw = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    try:
        with av.open(file, "r", container_options={"format_whitelist": FFMPEG_CONTAINERS}) as container:
            stream = container.streams.audio[0]
            rate, channels = stream.rate, stream.channels
            if not (rate and channels):
                raise SpkrecError("not readable audio: it has no sample rate. Convert it to WAV.")
            if header_only:
                return Recording(rate, channels, None)
            converter, count = av.AudioResampler("flt", rate=rate), 0
            for frame in container.decode(stream):
                for converted in converter.resample(frame):
                    count += converted.samples
                    rate, channels = converted.sample_rate, converted.layout.nb_channels
                    raw.write(converted.to_ndarray().tobytes())
            # Only these containers state the true length. AAC fills its last frame with padding.
            if container.format.name.startswith(("mov", "nistsphere")) and stream.duration and stream.time_base:
                promised = round(stream.duration * stream.time_base * rate)
                if count < promised - 0.2 * rate:
                    raise SpkrecError(TRUNCATED)
                raw.truncate(4 * channels * min(count, promised))
    except (av.FFmpegError, IndexError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it has no sound"
        raise SpkrecError(f"not readable audio, or damaged ({reason}). Copy it again, or convert it to WAV.") from None
    raw.flush()
    raw.seek(0)
    audio = soundfile.SoundFile(raw.fileno(), "r", rate, channels, "FLOAT", format="RAW", closefd=False)
    return Recording(rate, channels, stack.enter_context(audio))


@contextmanager
def _output_of(command: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(buffering=0) as output:
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False)
        # A program is stopped in this way when the next one in the pipe has read all that it wants.
        stopped_early = done.returncode == SIGPIPE_STATUS or b"Broken pipe" in done.stderr
        if done.returncode and not stopped_early:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
            raise SpkrecError(
                f"the pipe failed with status {done.returncode} ({said or 'no message'}). Try it by hand."
            )
        output.seek(0)
        yield output


def _whole_wav(file: IO[bytes], stack: ExitStack, is_piped: bool) -> IO[bytes]:
    """Check the data chunk's size against the file's. A streamed WAV, which could not know it, is read to its end."""
    end, place = file.seek(0, 2), 12
    while True:
        file.seek(place)
        if len(chunk := file.read(8)) < 8:
            raise SpkrecError(TRUNCATED)
        size = int.from_bytes(chunk[4:], "little")
        if chunk[:4] == b"data":
            break
        place += 8 + size + size % 2
    if size == 0:  # libsndfile would believe it
        copy = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.seek(place + 4)
        copy.write(b"\xff\xff\xff\xff")
        return copy
    # Programs mark an unknown size in several ways. One that changes the speed can only estimate it.
    is_unknown = size >= 0xFFFFF000 or 0x7FFFE000 <= size <= 0x80000000
    if place + 8 + size * (0.99 if is_piped else 1) > end and not is_unknown:
        raise SpkrecError(TRUNCATED)
    return file


def seconds_of(utterance: Utterance) -> tuple[float, float]:
    """The utterance's start and end in seconds, as the audio itself gives them."""
    with open_recording(utterance) as recording:
        samples = recording.samples(replace(utterance, channel=utterance.channel or 0))
        return samples.start / recording.rate, samples.stop / recording.rate
