"""Reading audio in blocks, and refusing what libsndfile would quietly misread."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.io.data_dir import Cut

BLOCK_SAMPLES = 1 << 20
OVERSHOOT_SECONDS = 0.5  # a segment may end this far past its recording, as in Kaldi
MAX_AMPLITUDE = 256  # full scale is 1
TRUNCATED = "the file is truncated: it holds less audio than its header says. Copy it again."


def is_shortened(head: bytes) -> bool:
    """Whether a file's first kilobyte is that of compressed SPHERE, which libsndfile cannot decode."""
    return head.startswith(b"NIST_1A") and b"shorten" in head


@contextmanager
def open_audio(cut: Cut) -> Iterator[soundfile.SoundFile]:
    """The recording of `cut`. A pipe's output goes to a nameless temporary file, so memory stays bounded."""
    with ExitStack() as stack:
        try:
            if cut.is_pipe:
                file = stack.enter_context(_run(cut.source[:-1]))
            else:
                file = stack.enter_context(Path(cut.source).open("rb", buffering=0))
        except OSError as error:
            raise SpkrecError(f"{error.strerror}. A relative path starts from the working directory.") from None
        head = file.read(1024)
        if is_shortened(head):
            raise SpkrecError(
                "shorten-compressed SPHERE needs sph2pipe, which counts channels from 1. "
                f"In wav.scp write: sph2pipe -f wav -p -c {(cut.channel or 0) + 1} {shlex.quote(cut.source)} |"
            )
        if head[:4] == b"RIFF" and head[8:12] == b"WAVE":
            file = _whole_wav(file, stack)
        file.seek(0)
        try:
            audio = stack.enter_context(soundfile.SoundFile(file.fileno(), closefd=False))
        except soundfile.LibsndfileError as error:
            raise SpkrecError(f"not readable audio ({error.error_string.rstrip('.')}). Convert it to WAV.") from None
        promised = re.search(rb"\nsample_count -i (\d+)", head) if audio.format == "NIST" else None
        if promised and audio.frames < int(promised[1]):
            raise SpkrecError(TRUNCATED)
        if not (cut.is_pipe or head[:4] == b"RIFF") and re.search(
            r"(SSND|data|Data Size) *: \d+ \(should be|lacks an end-of-stream", audio.extra_info
        ):
            raise SpkrecError(TRUNCATED)
        yield audio


@contextmanager
def _run(command: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(buffering=0) as output:
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
            raise SpkrecError(
                f"the pipe failed with status {done.returncode} ({said or 'no message'}). Try it by hand."
            )
        output.seek(0)
        yield output


def _whole_wav(file: IO[bytes], stack: ExitStack) -> IO[bytes]:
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
    # sox rounds its mark for "unknown" down to a whole number of samples.
    if place + 8 + size > end and not (size == 0xFFFFFFFF or 0x7FFFE000 <= size <= 0x80000000):
        raise SpkrecError(TRUNCATED)
    return file


def sample_range(audio: soundfile.SoundFile, cut: Cut, rate: int) -> range:
    """The samples of `cut`, after every check that the header allows. `rate` is the front end's."""
    if audio.samplerate < rate:
        raise SpkrecError(
            f"its rate, {audio.samplerate} Hz, is below the front end's {rate} Hz. "
            f"Use --sample-frequency={audio.samplerate} for all your data."
        )
    if cut.channel is None and audio.channels > 1:
        raise SpkrecError(
            f"it has {audio.channels} channels, which may be different people. "
            "Choose one with --channel (from 0) or a fifth field in segments."
        )
    if (cut.channel or 0) >= audio.channels:
        raise SpkrecError(f"it has no channel {cut.channel}: its {audio.channels} count from 0. Choose another.")
    seconds = audio.frames / audio.samplerate
    if cut.start > seconds or (cut.end or 0) > seconds + OVERSHOOT_SECONDS:
        raise SpkrecError(f"the segment runs past the recording's end at {seconds:.2f} s. Mend its times.")
    stop = audio.frames if cut.end is None else min(audio.frames, int(cut.end * audio.samplerate + 0.5))
    return range(int(cut.start * audio.samplerate + 0.5), stop)


def read_blocks(audio: soundfile.SoundFile, samples: range, channel: int | None) -> Iterator[Array]:
    """One channel as float32, with full scale 1."""
    as_integers = audio.subtype in ("PCM_16", "ULAW", "ALAW")  # numpy converts these faster than libsndfile
    try:
        if samples.start != audio.tell():
            audio.seek(samples.start)
        for start in samples[::BLOCK_SAMPLES]:
            count = min(BLOCK_SAMPLES, samples.stop - start)
            block = audio.read(count, "int16" if as_integers else "float32", always_2d=True)[:, channel or 0]
            if len(block) < count and audio.format != "MP3":  # whose length is only an estimate
                raise SpkrecError(TRUNCATED)
            if as_integers:
                block = block * np.float32(2**-15)
            elif not np.isfinite(block).all():
                raise SpkrecError("the audio holds NaN or infinity. Make it again.")
            elif np.abs(block).max(initial=0) > MAX_AMPLITUDE:
                raise SpkrecError("its float samples go far beyond full scale. Scale them to lie within -1 and 1.")
            yield block
    except soundfile.LibsndfileError as error:
        raise SpkrecError(f"the file is truncated or damaged ({error.error_string}). Copy it again.") from None
