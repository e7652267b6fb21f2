"""Telling whether the channels of a recording are one sound."""

from collections.abc import Iterable

import numpy as np

from spkrec.arrays import Array

SAME_SOUND = 0.99  # a correlation. Lossy codecs keep two equal channels above it, and two microphones stay below it.
SILENT_POWER = 1e-7  # 70 dB below full scale, which is about the least that mu-law and A-law can hold


def only_sound(blocks: Iterable[Array]) -> int | None:
    """The channel to take, if every channel holds the same sound or none. None if they may be different people.

    Each block has the shape (samples, channels). Reading stops at the first block whose channels differ.
    """
    total_powers: Array | float = 0.0
    ever_sounds: Array | bool = False
    always_sounds: Array | bool = True
    for block in blocks:
        centred = block - block.mean(axis=0, dtype=np.float64)
        cov = centred.T @ centred / len(block)
        powers = np.diag(cov)
        sounds = powers > SILENT_POWER
        if not sounds.any():
            continue
        loudest = powers.argmax()
        correlations = cov[loudest, sounds] / np.sqrt(powers[loudest] * powers[sounds])
        ever_sounds |= sounds
        always_sounds &= sounds
        take_turns = np.any(ever_sounds != always_sounds)
        if take_turns or np.abs(correlations).min() < SAME_SOUND:
            return None
        total_powers = total_powers + powers
    return int(np.argmax(total_powers))
