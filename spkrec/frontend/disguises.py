"""A recording in two other voices.

Played slower or faster, speech has another pitch and other formants, but the same words, mood and nearly the same
channel. Whatever its vector still shares with the original's is therefore not the voice. Strangers share that too.
"""

import numpy as np

from spkrec.arrays import Array
from spkrec.frontend.resampling import resampled

SPEEDS = (0.78, 1.28)  # nearer to 1, the voice is still known. Further away, it is no human voice.
# Each copy costs a run of the network. So it is half as long as the speech, within these limits.
SECONDS = (3, 6)


def disguised(samples: Array, rate: int) -> list[Array]:
    """The middle of the samples, at each of SPEEDS."""
    length = np.clip(len(samples) / 2, *np.multiply(SECONDS, rate))
    copies = []
    for speed in SPEEDS:
        margin = max(0, round((len(samples) - speed * length) / 2))
        copies.append(resampled(samples[margin : len(samples) - margin], round(speed * rate), rate))
    return copies
