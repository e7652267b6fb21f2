"""Passing speech through the codecs of telephone networks."""

import io
from typing import NamedTuple

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.frontend.augmentation import TELEPHONE_RATE
from spkrec.frontend.resampling import resampled

CODECS = ("mu-law", "gsm", "opus", "g723.1")
G723_FRAME = 240  # samples. Its encoder takes only whole frames.


class Encoding(NamedTuple):
    encoder: str
    container: str
    bit_rate: int


def through_codec(samples: Array, codec: str) -> Array:
    """Encode and decode samples at the telephone's rate. The length stays the same."""
    if codec in ("opus", "g723.1"):
        encoding = Encoding("libopus", "ogg", 8000) if codec == "opus" else Encoding("g723_1", "g723_1", 6300)
        return through_ffmpeg(samples, TELEPHONE_RATE, encoding)
    file = io.BytesIO()
    soundfile.write(file, samples, TELEPHONE_RATE, "ULAW" if codec == "mu-law" else "GSM610", format="WAV")
    file.seek(0)
    return _as_long_as(samples, soundfile.read(file, dtype="float32")[0])


def through_ffmpeg(samples: Array, rate: int, encoding: Encoding) -> Array:
    """The same with any of FFmpeg's encoders, and at any rate."""
    import av

    file = io.BytesIO()
    with av.open(file, "w", encoding.container) as output:
        stream = output.add_stream(encoding.encoder, rate, layout="mono", bit_rate=encoding.bit_rate)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(np.pad(samples, (0, -len(samples) % G723_FRAME))[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    with av.open(file, "r", encoding.container) as container:
        converter = av.AudioResampler("flt")
        frames = [part for frame in container.decode(audio=0) for part in converter.resample(frame)]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return _as_long_as(samples, resampled(decoded, frames[0].sample_rate, rate))


def _as_long_as(samples: Array, decoded: Array) -> Array:
    return np.pad(decoded[: len(samples)], (0, max(0, len(samples) - len(decoded))))
