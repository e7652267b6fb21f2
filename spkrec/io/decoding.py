"""From the bytes of an audio file to its sound tracks.

The rule: a file is first cut into the whole files that it is made of. libsndfile reads each one for which it knows the
exact length, and FFmpeg reads the others. What is decoded goes to a temporary file, so that memory stays bounded.
"""

import logging
import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.resampling import resample
from spkrec.io import containers
from spkrec.io.containers import TRUNCATED, Content

log = logging.getLogger(__name__)

BLOCK_SAMPLES = 1 << 20
UNKNOWN_LENGTH = 1 << 62
SMALL_FILE_BYTES = 1 << 18  # reading so little is quicker than mapping it into memory
# FFmpeg also knows playlists, which would make it open other files or addresses.
FFMPEG_CONTAINERS = (
    "aac,ac3,aiff,amr,amrnb,amrwb,asf,au,avi,caf,flac,flv,g722,g723_1,gsm,matroska,mov,mp3,mpeg,mpegts,nistsphere,"
    "ogg,w64,wav,wv"
)
# Only these state their true duration. For the others, FFmpeg estimates it.
TIMED_CONTAINERS = ("mov", "matroska", "nistsphere", "flac", "flv", "wv")
CODEC_SLACK_SECONDS = 0.2  # codecs add or hold back less than this at the end
DAMAGED_SHARE = 0.05  # of the packets. A file that loses more is refused, and in one that loses fewer they are silence.


class Track(NamedTuple):
    rate: int
    channels: int
    file: soundfile.SoundFile | None  # None if only the header was read, and the length is not known


@dataclass(frozen=True)
class Source:
    """An open file, and what is known about it from outside."""

    file: IO[bytes]
    name: str
    is_piped: bool = False  # its writer could not go back to correct the header


@dataclass
class _Run:
    """A stretch of a track at one sample rate."""

    rate: int
    length: int


class _Spool:
    """One track as it is being decoded. Its rate may change on the way."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._raw = _temporary(stack)
        self._channels = 0
        self.runs: list[_Run] = []

    @property
    def seconds(self) -> float:
        return sum(run.length / run.rate for run in self.runs)

    def add(self, samples: Array, rate: int) -> None:
        """`samples` is float32 of shape (samples, channels)."""
        if self._channels not in (0, samples.shape[1]):
            raise SpkrecError(
                f"it changes from {self._channels} to {samples.shape[1]} channels after {self.seconds:.1f} s. "
                "Split it there, or convert it to WAV."
            )
        self._channels = samples.shape[1]
        if not self.runs or self.runs[-1].rate != rate:
            self.runs.append(_Run(rate, 0))
        self.runs[-1].length += len(samples)
        self._raw.write(samples.tobytes())

    def add_silence(self, seconds: float) -> None:
        if self.runs:
            rate = self.runs[-1].rate
            self.add(np.zeros((round(seconds * rate), self._channels), np.float32), rate)

    def drop_end(self, seconds: float) -> None:
        count = min(round(seconds * self.runs[-1].rate), self.runs[-1].length)
        self.runs[-1].length -= count
        self._raw.truncate(self._raw.seek(-4 * self._channels * count, 1))

    def track(self, rate: int) -> Track:
        """All that was added, at one rate."""
        self._raw.seek(0)
        raw = self._raw
        if any(run.rate != rate for run in self.runs):
            raw = _temporary(self._stack)
            for run in self.runs:
                for block in resample(self._blocks(run.length), run.rate, rate, self._channels):
                    raw.write(block.tobytes())
            raw.seek(0)
        audio = soundfile.SoundFile(raw.fileno(), "r", rate, self._channels, "FLOAT", format="RAW", closefd=False)
        return Track(rate, self._channels, self._stack.enter_context(audio))

    def _blocks(self, length: int) -> Iterator[Array]:
        for start in range(0, length, BLOCK_SAMPLES):
            count = min(BLOCK_SAMPLES, length - start)
            yield np.fromfile(self._raw, np.float32, count * self._channels).reshape(count, self._channels)


def _temporary(stack: ExitStack) -> IO[bytes]:
    return stack.enter_context(tempfile.TemporaryFile(buffering=0))


def _mapped(file: IO[bytes], stack: ExitStack) -> Content:
    size = file.seek(0, os.SEEK_END)
    if not size:
        raise SpkrecError("not readable audio: it is empty. Make or copy it again.")
    if size <= SMALL_FILE_BYTES:
        return os.pread(file.fileno(), size, 0)
    return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _copy(content: Content, part: slice, stack: ExitStack) -> IO[bytes]:
    file = _temporary(stack)
    for start in range(part.start, part.stop, BLOCK_SAMPLES):
        file.write(content[start : min(start + BLOCK_SAMPLES, part.stop)])
    return file


def open_tracks(source: Source, stack: ExitStack, header_only: bool = False) -> list[Track]:
    """The file's sound tracks, all at one rate. They stay open as long as `stack` does."""
    content = _mapped(source.file, stack)
    parts = containers.parts(content)
    spools: list[_Spool] = []
    if len(parts) == 1:
        if audio := _open_exactly(source, content, stack):
            return [Track(audio.samplerate, audio.channels, audio)]
        if header_only:
            return _headers(source)
        _decode(source, content, spools, stack)
    else:
        for part in parts:
            with ExitStack() as part_stack:
                piece = Source(_copy(content, part, part_stack), source.name, source.is_piped)
                _append_piece(piece, spools, stack, part_stack)
    spools = [spool for spool in spools if spool.runs]
    if not spools:
        raise SpkrecError("not readable audio: it has no sound. Make or copy it again.")
    rate = max(run.rate for spool in spools for run in spool.runs)
    return [spool.track(rate) for spool in spools]


def _append_piece(piece: Source, spools: list[_Spool], stack: ExitStack, piece_stack: ExitStack) -> None:
    content = _mapped(piece.file, piece_stack)
    audio = _open_exactly(piece, content, piece_stack)
    if audio is None:
        _decode(piece, content, spools, stack)
        return
    if not spools:
        spools.append(_Spool(stack))
    for block in exact_blocks(audio, range(audio.frames)):
        spools[0].add(block, audio.samplerate)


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
                raise SpkrecError(TRUNCATED)
            yield np.multiply(block, np.float32(2**-15), dtype=np.float32) if as_integers else block
    except soundfile.LibsndfileError as error:
        raise SpkrecError(f"the file is truncated or damaged ({error.error_string}). Copy it again.") from None


def _open_exactly(source: Source, content: Content, stack: ExitStack) -> soundfile.SoundFile | None:
    """The file in libsndfile, if that knows its exact length and can seek in it."""
    containers.require_stated_size(content, source.is_piped)
    if containers.has_several_streams(content):
        return None
    file = source.file
    is_wav = bool(containers.WAV.match(content))
    if is_wav and (data := containers.wav_data(content)).size == 0:  # libsndfile would believe it
        file = _copy(content, slice(0, len(content)), stack)
        file.seek(data.start - 4)
        file.write(b"\xff\xff\xff\xff")
    file.seek(0)
    try:
        audio = stack.enter_context(soundfile.SoundFile(file.fileno(), closefd=False))
    except soundfile.LibsndfileError:
        return None
    if not audio.seekable() or audio.frames >= UNKNOWN_LENGTH or audio.subtype.startswith("MPEG"):
        return None
    if not is_wav:  # its size is checked already
        _require_whole(audio, content, source.is_piped)
    return audio


def _require_whole(audio: soundfile.SoundFile, content: Content, is_piped: bool) -> None:
    """libsndfile reads a truncated file without an error, but its log tells."""
    promised = re.search(rb"\nsample_count -i (\d+)", content[:1024]) if audio.format == "NIST" else None
    if promised and audio.frames < int(promised[1]):
        raise SpkrecError(TRUNCATED)
    if not is_piped and re.search(r"(SSND|data|Data Size) *: \d+ \(should be|lacks an end-of-stream", audio.extra_info):
        raise SpkrecError(TRUNCATED)


def _container(source: Source) -> Any:
    import av

    source.file.seek(0)
    try:
        # Titles come in many encodings, and we do not use them.
        return av.open(
            source.file, "r", container_options={"format_whitelist": FFMPEG_CONTAINERS}, metadata_errors="ignore"
        )
    except (av.FFmpegError, OSError) as error:
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> SpkrecError:
    reason = getattr(error, "strerror", None) or error
    return SpkrecError(f"not readable audio, or damaged ({reason}). Copy it again, or convert it to WAV.")


def _sound_streams(container: Any) -> list[Any]:
    streams = [stream for stream in container.streams.audio if stream.codec_context and stream.rate and stream.channels]
    if not streams:
        raise SpkrecError("not readable audio: it has no sound that FFmpeg can decode. Convert it to WAV.")
    return streams


def _headers(source: Source) -> list[Track]:
    with _container(source) as container:
        streams = _sound_streams(container)
        rate = max(stream.rate for stream in streams)
        return [Track(rate, stream.channels, None) for stream in streams]


class _StreamDecoder:
    """Decodes the packets of one of FFmpeg's streams into a spool."""

    def __init__(self, stream: Any, spool: _Spool) -> None:
        self._stream = stream
        self._spool = spool
        self._seconds_before = spool.seconds
        self._converters: dict[tuple[int, str, str], Any] = {}
        self.packets = 0
        self.damaged = 0

    @property
    def seconds(self) -> float:
        return self._spool.seconds - self._seconds_before

    def add(self, packet: Any) -> None:
        import av

        self.packets += bool(packet.size)
        try:
            frames = packet.decode()
        except av.FFmpegError:
            self.damaged += 1
            self._spool.add_silence(min(_seconds(packet, packet.duration), 1))  # so that later times stay right
            return
        for frame in frames:
            kind = (frame.sample_rate, frame.layout.name, frame.format.name)
            if kind not in self._converters:
                self._converters[kind] = av.AudioResampler("flt")
            for converted in self._converters[kind].resample(frame):
                samples = converted.to_ndarray().reshape(converted.samples, -1)
                self._spool.add(samples, converted.sample_rate)

    def drop_padding(self) -> None:
        """AAC fills up its last frame, and MP4 says where the sound really ends."""
        excess = self.seconds - _seconds(self._stream, self._stream.duration)
        if 0 < excess < CODEC_SLACK_SECONDS:
            self._spool.drop_end(excess)


def _seconds(holder: Any, ticks: int | None) -> float:
    return float((ticks or 0) * (holder.time_base or 0))


def _decode(source: Source, content: Content, spools: list[_Spool], stack: ExitStack) -> None:
    """Add each of the file's tracks to its spool."""
    import av

    with _container(source) as container:
        streams = _sound_streams(container)
        spools += [_Spool(stack) for _ in range(len(streams) - len(spools))]
        decoders = {stream.index: _StreamDecoder(stream, spool) for stream, spool in zip(streams, spools, strict=False)}
        first_place, reached_seconds = None, 0.0
        try:
            for packet in container.demux():  # the pictures too, because they may go on after the sound
                reached_seconds = max(reached_seconds, _seconds(packet, (packet.pts or 0) + (packet.duration or 0)))
                if decoder := decoders.get(packet.stream.index):
                    first_place = packet.pos if first_place is None else first_place
                    decoder.add(packet)
        except (av.FFmpegError, IndexError) as error:
            raise _unreadable(error) from None

        kind = container.format.name
        reached_seconds = max(reached_seconds, *(decoder.seconds for decoder in decoders.values()))
        packets = sum(decoder.packets for decoder in decoders.values())
        if kind.startswith(TIMED_CONTAINERS) and not source.is_piped:
            _require_duration(reached_seconds, (container.duration or 0) / av.time_base)
        # Some encoders count the header's own frame too.
        if kind == "mp3" and packets + 1 < containers.stated_mp3_frames(content, first_place or 0):
            raise SpkrecError(TRUNCATED)
        if kind.startswith(("mov", "nistsphere")):
            for decoder in decoders.values():
                decoder.drop_padding()
    _report_damage(source, sum(decoder.damaged for decoder in decoders.values()), packets)


def _require_duration(reached_seconds: float, stated_seconds: float) -> None:
    if reached_seconds < stated_seconds - CODEC_SLACK_SECONDS:
        raise SpkrecError(TRUNCATED)


def _report_damage(source: Source, damaged: int, packets: int) -> None:
    if damaged > max(1, DAMAGED_SHARE * packets):
        raise SpkrecError(f"the file is damaged: {damaged} of its {packets} packets cannot be decoded. Copy it again.")
    if damaged:
        log.warning(
            "%s: %d of its %d packets could not be decoded, and count as silence", source.name, damaged, packets
        )
