"""Passing speech through the codecs of telephone networks."""

import io

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.frontend.augmentation import TELEPHONE_RATE
from spkrec.frontend.resampling import resampled

CODECS = ("mu-law", "gsm", "opus", "g723.1")


def through_codec(samples: Array, codec: str) -> Array:
    """Encode and decode samples at the telephone's rate. The length stays the same."""
    file = io.BytesIO()
    if codec in ("mu-law", "gsm"):
        soundfile.write(file, samples, TELEPHONE_RATE, "ULAW" if codec == "mu-law" else "GSM610", format="WAV")
        file.seek(0)
        decoded = soundfile.read(file, dtype="float32")[0]
    else:
        import av

        name, container_format, bit_rate = ("libopus", "ogg", 8000) if codec == "opus" else ("g723_1", "g723_1", 6300)
        with av.open(file, "w", container_format) as output:
            stream = output.add_stream(name, TELEPHONE_RATE, layout="mono", bit_rate=bit_rate)
            assert isinstance(stream, av.AudioStream)
            frame = av.AudioFrame.from_ndarray(np.pad(samples, (0, -len(samples) % 240))[None], "flt", "mono")
            frame.sample_rate, frame.pts = TELEPHONE_RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
        file.seek(0)
        with av.open(file, "r", container_format) as container:
            converter = av.AudioResampler("flt")
            frames = [part for frame in container.decode(audio=0) for part in converter.resample(frame)]
        decoded = resampled(np.concatenate([f.to_ndarray()[0] for f in frames]), frames[0].sample_rate, TELEPHONE_RATE)
    return np.pad(decoded[: len(samples)], (0, max(0, len(samples) - len(decoded))))
