"""From the bytes of an audio file to its sound tracks, with the times that a player shows.

The rule: a file is first cut into the whole files that it is made of. libsndfile reads each one that is a plain run of
samples of a known length, and FFmpeg reads the others. What is decoded goes to a timeline, which needs no memory.
"""

import logging
import mmap
import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile

from spkrec.errors import SpkrecError
from spkrec.io import containers
from spkrec.io.containers import TRUNCATED, Content
from spkrec.io.timeline import BLOCK_SAMPLES, StraightFile, Timeline
from spkrec.temporary import TemporaryFile

log = logging.getLogger(__name__)

UNKNOWN_LENGTH = 1 << 62
SMALL_FILE_BYTES = 1 << 18  # reading so little is quicker than mapping it into memory
# FFmpeg also knows playlists, which would make it open other files or addresses.
FFMPEG_CONTAINERS = (
    "aac,ac3,aiff,amr,amrnb,amrwb,asf,au,avi,caf,flac,flv,g722,g723_1,gsm,matroska,mov,mp3,mpeg,mpegts,nistsphere,"
    "ogg,w64,wav,wv"
)
# Only these state their true duration. For the others, FFmpeg estimates it.
TIMED_CONTAINERS = ("mov", "matroska", "nistsphere", "flac", "flv", "wv")
UNSTAMPED_CONTAINERS = ("aac", "ac3")  # FFmpeg makes their time stamps up, and goes wrong if their rate changes
CODEC_SLACK_SECONDS = 0.2  # codecs add or hold back less than this at the end
DAMAGED_SHARE = 0.05  # of the packets. A file that loses more is refused, and in one that loses fewer they are silence.
PAUSE_BYTES = 6  # so small a packet only marks a pause, as in AMR. FFmpeg refuses it, but it is no damage.


class Track(NamedTuple):
    rate: int
    channels: int
    file: soundfile.SoundFile | None  # None if only the header was read, and the length is not known


@dataclass(frozen=True)
class AudioFile:
    """An open file, and what is known about it from outside."""

    file: IO[bytes]
    name: str
    is_piped: bool = False  # its writer could not go back to correct the header


def open_tracks(source: AudioFile, stack: ExitStack, header_only: bool = False) -> list[Track]:
    """The file's sound tracks, all at one rate. They stay open as long as `stack` does."""
    content = _mapped(source.file, stack)
    parts = containers.parts(content)
    if len(parts) == 1:
        audio = _in_libsndfile(source, content, stack)
        if audio and (header_only or audio.format != "OGG"):  # only decoding shows whether an Ogg file has gaps
            return [Track(audio.samplerate, audio.channels, audio)]
        if header_only:
            return _headers(source)

    timeline = Timeline(stack)
    for part in parts:
        with ExitStack() as part_stack:
            file = _copy(content, part, part_stack) if len(parts) > 1 else source.file
            _append(AudioFile(file, source.name, source.is_piped), timeline, part_stack)
    return [Track(audio.samplerate, audio.channels, audio) for audio in timeline.tracks()]


def _mapped(file: IO[bytes], stack: ExitStack) -> Content:
    size = file.seek(0, os.SEEK_END)
    if not size:
        raise SpkrecError("not readable audio: it is empty. Make or copy it again.")
    if size <= SMALL_FILE_BYTES:
        return os.pread(file.fileno(), size, 0)
    return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _copy(content: Content, part: slice, stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(TemporaryFile())
    for start in range(part.start, part.stop, BLOCK_SAMPLES):
        file.write(content[start : min(start + BLOCK_SAMPLES, part.stop)])
    return file


def _in_libsndfile(
    source: AudioFile, content: Content, stack: ExitStack, kind: type[soundfile.SoundFile] = soundfile.SoundFile
) -> soundfile.SoundFile | None:
    """None unless it knows the file's exact length, and can seek in it."""
    containers.require_whole(content, source.is_piped)
    if containers.has_several_streams(content) or containers.MP3.match(content):  # its MP3 decoder prints warnings
        return None
    file = source.file
    if containers.WAV.match(content) and (data := containers.wav_data(content)).size == 0:  # it would believe that
        file = _copy(content, slice(0, len(content)), stack)
        file.seek(data.start - 4)
        file.write(b"\xff\xff\xff\xff")
    file.seek(0)
    try:
        audio = stack.enter_context(kind(file.fileno(), closefd=False))
    except soundfile.LibsndfileError:
        return None
    if not soundfile.SoundFile.seekable(audio) or audio.frames >= UNKNOWN_LENGTH or audio.subtype.startswith("MPEG"):
        return None
    containers.require_stated_samples(content, audio.frames, audio.extra_info, source.is_piped)
    return audio


def _append(source: AudioFile, timeline: Timeline, stack: ExitStack) -> None:
    """Put one whole file after all that the timeline holds."""
    content = _mapped(source.file, stack)
    start = timeline.seconds
    audio = _in_libsndfile(source, content, stack, StraightFile)
    if audio is None or not timeline.add_all(audio):
        timeline.cut(start)
        with _container(source) as container:
            _decode(container, source, content, timeline)


def _container(source: AudioFile) -> Any:
    import av

    # Titles come in many encodings, and we do not use them. From version 19, PyAV lets them pass by itself.
    lenience: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    source.file.seek(0)
    try:
        return av.open(source.file, "r", container_options={"format_whitelist": FFMPEG_CONTAINERS}, **lenience)
    except (av.FFmpegError, OSError) as error:
        raise _unreadable(error) from None


def _unreadable(error: Exception) -> SpkrecError:
    reason = getattr(error, "strerror", None) or error
    return SpkrecError(f"not readable audio, or damaged ({reason}). Copy it again, or convert it to WAV.")


def _sound_streams(container: Any) -> list[Any]:
    known = (stream for stream in container.streams.audio if stream.codec_context)
    streams = [stream for stream in known if stream.codec_context.sample_rate and stream.codec_context.layout.channels]
    if not streams:
        raise SpkrecError("not readable audio: it has no sound that FFmpeg can decode. Convert it to WAV.")
    return streams


def _headers(source: AudioFile) -> list[Track]:
    with _container(source) as container:
        codecs = [stream.codec_context for stream in _sound_streams(container)]
        rate = max(codec.sample_rate for codec in codecs)
        return [Track(rate, len(codec.layout.channels), None) for codec in codecs]


def _seconds(holder: Any, ticks: int | None) -> float:
    return float((ticks or 0) * (holder.time_base or 0))


def _decode(container: Any, source: AudioFile, content: Content, timeline: Timeline) -> None:
    """Put each frame of each track at its time stamp."""
    import av

    kind, streams = container.format.name, _sound_streams(container)
    first_stamp = (container.start_time or 0) / av.time_base
    tracks = dict(zip((stream.index for stream in streams), timeline.continued(len(streams), first_stamp), strict=True))
    converters: dict[tuple[int, str, str], Any] = {}
    first_place, last_stamp, num_packets, num_damaged = None, 0.0, 0, 0
    try:
        for packet in container.demux():  # the pictures too, because they may go on after the sound
            last_stamp = max(last_stamp, _seconds(packet, (packet.pts or 0) + (packet.duration or 0)))
            if not (track := tracks.get(packet.stream.index)):
                continue
            first_place = packet.pos if first_place is None else first_place
            num_packets += bool(packet.size)
            try:
                frames = packet.decode()
            except av.FFmpegError:
                num_damaged += packet.size > PAUSE_BYTES
                track.skip(min(_seconds(packet, packet.duration), 1))
                continue
            for frame in frames:
                form = (frame.sample_rate, frame.layout.name, frame.format.name)
                if form not in converters:
                    converters[form] = av.AudioResampler("flt")
                track.go_to(None if kind in UNSTAMPED_CONTAINERS else frame.time)
                for converted in converters[form].resample(frame):
                    track.add(np.reshape(converted.to_ndarray(), (converted.samples, -1)), converted.sample_rate)
    except (av.FFmpegError, IndexError) as error:
        raise _unreadable(error) from None

    last_stamp = max(last_stamp, *(track.stamp for track in tracks.values()))
    is_timed = kind.startswith(TIMED_CONTAINERS) and not source.is_piped
    if is_timed and last_stamp < (container.duration or 0) / av.time_base - CODEC_SLACK_SECONDS:
        raise SpkrecError(TRUNCATED)
    # Some encoders count the header's own frame too.
    if kind == "mp3" and num_packets + 1 < containers.stated_mp3_frames(content, first_place or 0):
        raise SpkrecError(TRUNCATED)
    for stream in streams if kind.startswith(("mov", "nistsphere")) else ():
        # A codec fills up its last frame, and these containers say where the sound really ends.
        track = tracks[stream.index]
        padding = track.stamp - _seconds(stream, (stream.start_time or 0) + (stream.duration or 0))
        if 0 < padding < CODEC_SLACK_SECONDS:
            track.skip(-padding)
    _report_damage(source, num_damaged, num_packets)


def _report_damage(source: AudioFile, damaged: int, packets: int) -> None:
    if damaged > max(1, DAMAGED_SHARE * packets):
        raise SpkrecError(f"the file is damaged: {damaged} of its {packets} packets cannot be decoded. Copy it again.")
    if damaged:
        log.warning(
            "%s: %d of its %d packets could not be decoded, and count as silence", source.name, damaged, packets
        )
