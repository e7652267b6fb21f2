"""What the bytes of an audio file say about where it ends. Decoders believe or ignore this without a word."""

import mmap
import re
import shlex
from typing import NamedTuple

from spkrec.errors import SpkrecError

Content = bytes | mmap.mmap

TRUNCATED = "the file is truncated: it holds less audio than its header says. Copy it again."

WAV = re.compile(rb"RIFF....WAVE", re.DOTALL)
MP3 = re.compile(rb"ID3|\xff[\xe0-\xff]")  # a tag, or the start of a frame
OGG_STREAM = re.compile(rb"OggS\0\x02\0{8}")
ASF = re.compile(re.escape(bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")))
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
AVI = re.compile(rb"RIFF....AVI ", re.DOTALL)
# How a file of each kind begins. Each pattern fixes about eight bytes, so sound never matches one by chance.
OPENINGS = (
    WAV,
    OGG_STREAM,
    ASF,
    AVI,
    re.compile(rb"RF64\xff{4}WAVE"),
    re.compile(rb"riff\x2e\x91\xcf\x11"),  # Wave64
    re.compile(rb"FORM....AIF[FC]", re.DOTALL),
    re.compile(rb"\.snd\0\0..{5}\0\0\0[\x01-\x1b]", re.DOTALL),
    re.compile(rb"caff\0\x01\0\0"),
    re.compile(rb"NIST_1A\n"),
    re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    re.compile(rb"\0\0\0.ftyp[ -~]{4}", re.DOTALL),  # MP4 and its relatives
    re.compile(rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86", re.DOTALL),  # Matroska and WebM
)

# Programs that cannot know a WAV's length write one of these in its place.
UNKNOWN_SIZES = (range(1), range(0x7FFFE000, 0x80000001), range(0xFFFFF000, 0x100000000))
PIPE_ESTIMATE = 0.99  # a program that changes the speed in a pipe can only estimate the length
TAG_BYTES = 1024  # this much may follow a WAV's last chunk without being sound
XING_HAS_FRAMES = 1  # a flag
OGG_HEADER_BYTES = 27


class WavData(NamedTuple):
    """The chunk that holds a WAV's samples."""

    start: int
    size: int  # as the header gives it

    @property
    def has_size(self) -> bool:
        return not any(self.size in sizes for sizes in UNKNOWN_SIZES)


def parts(content: Content) -> list[slice]:
    """A file may be several whole files end to end, as browsers and radio streams make them. These are their places."""
    opening = next((pattern for pattern in OPENINGS if pattern.match(content)), None)
    starts = [0]
    while opening and (start := _next_start(content, opening, starts[-1])):
        starts.append(start)
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(content)], strict=True)]


def _next_start(content: Content, opening: re.Pattern[bytes], start: int) -> int | None:
    searched_from = start + 1
    if opening is WAV and (data := wav_data(content, start)).has_size:
        searched_from += data.size - 1  # so the samples are not searched. The size may count the header too.
    if opening is OGG_STREAM:
        searched_from = _last_opening_page(content, start) + 1
    found = opening.search(content, searched_from)
    return found.start() if found else None


def _last_opening_page(content: Content, start: int) -> int:
    """Ogg streams that play at the same time all begin on neighbouring pages."""
    while (following := content.find(b"OggS", start + 1)) > 0 and OGG_STREAM.match(content, following):
        start = following
    return start


def has_several_streams(content: Content) -> bool:
    return bool(OGG_STREAM.match(content)) and _last_opening_page(content, 0) > 0


def _number(content: Content, place: int, size: int = 4) -> int:
    return int.from_bytes(content[place : place + size], "little")


def _after_chunk(content: Content, place: int) -> int:
    size = _number(content, place + 4)
    return place + 8 + size + size % 2


def wav_data(content: Content, start: int = 0) -> WavData:
    place = start + len(b"RIFF....WAVE")
    while place + 8 <= len(content):
        if content[place : place + 4] == b"data":
            return WavData(place + 8, _number(content, place + 4))
        place = _after_chunk(content, place)
    raise SpkrecError(TRUNCATED)


def require_whole(content: Content, is_piped: bool) -> None:
    """Refuse a file whose headers give it another size than it has."""
    stated = 0
    if WAV.match(content) and (data := wav_data(content)).has_size:
        # The header is not added, because some recorders count it in the size of the data.
        stated = int(data.size * PIPE_ESTIMATE) if is_piped else data.size
        if not is_piped:
            _require_nothing_beyond(content, data)
    elif AVI.match(content) and not is_piped:
        stated = _number(content, 4)
    elif ASF.match(content) and (place := content.find(ASF_PROPERTIES, 0, 1 << 16)) > 0:
        stated = _number(content, place + 40, 8)
    elif OGG_STREAM.match(content):  # many recorders never mark the last page as such, but it must be whole
        stated = _end_of_ogg_page(content, content.rfind(b"OggS\0"))
    if stated > len(content):
        raise SpkrecError(TRUNCATED)


def _end_of_ogg_page(content: Content, start: int) -> int:
    """A page's header ends with the number of its segments. Their sizes follow, and then the segments."""
    sizes_start = start + OGG_HEADER_BYTES
    sizes_end = sizes_start + _number(content, sizes_start - 1, 1)
    return sizes_end + sum(content[sizes_start:sizes_end])


def require_stated_samples(content: Content, num_samples: int, libsndfile_log: str, is_piped: bool) -> None:
    """libsndfile reads a truncated file without an error, but the header or its log tells."""
    promised = re.match(rb"NIST_1A.*\nsample_count -i (\d+)", content[:1024], re.DOTALL)
    if promised and num_samples < int(promised[1]):
        raise SpkrecError(TRUNCATED)
    is_checked = is_piped or WAV.match(content)  # by `require_whole`, as far as it can be
    if not is_checked and re.search(r"(SSND|data|Data Size) *: \d+ \(should be", libsndfile_log):
        raise SpkrecError(TRUNCATED)


def _require_nothing_beyond(content: Content, data: WavData) -> None:
    """A recorder that is stopped suddenly leaves a header that covers only the start of its sound."""
    place = data.start + data.size
    if len(content) - place <= TAG_BYTES:
        return
    # Not every program pads a chunk to an even size.
    while chunk := re.match(rb"\0?([A-Za-z_][ -~]{3})", content[place : place + 5]):
        following = _after_chunk(content, place + chunk.start(1))
        if following > len(content) + 1:
            break
        place = following
    rest = len(content) - place
    is_tag = content[place : place + 9].lstrip(b"\0").startswith((b"ID3", b"APETAGEX"))
    if rest > TAG_BYTES and not is_tag and re.compile(rb"[^\0]").search(content, place):
        raise SpkrecError(
            f"{rest / len(content):.0%} of the file lies beyond what its header covers. If that is sound, "
            "mend the header with: sox --ignore-length THIS.wav whole.wav"
        )


def stated_mp3_frames(content: Content, first_frame: int) -> int:
    """How many frames the Xing or VBRI header promises, or 0. It stands in the frame before the first one of sound."""
    header = content[max(0, first_frame - 1500) : first_frame]  # no frame is longer
    if xing := re.search(rb"(?:Xing|Info)\0\0\0(.)(....)", header, re.DOTALL):
        return int.from_bytes(xing[2]) if xing[1][0] & XING_HAS_FRAMES else 0
    vbri = re.search(rb"VBRI\0\x01.{8}(....)", header, re.DOTALL)
    return int.from_bytes(vbri[1]) if vbri else 0


def needs_sph2pipe(head: bytes) -> bool:
    """Whether a file's first kilobyte is that of SPHERE in a compression that neither of our libraries decodes."""
    return head.startswith(b"NIST_1A") and bool(re.search(rb"law,\S*shorten", head))


def sph2pipe_advice(source: str, channel: int) -> str:
    return (
        "mu-law shorten SPHERE needs sph2pipe, which counts channels from 1. In wav.scp write: "
        f"sph2pipe -f wav -p -c {channel + 1} {shlex.quote(source)} |"
    )
