"""Removing the constant that a cheap microphone adds to every sample. It makes speech detectors miss clear speech."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkrec.arrays import Array

STEP = 512  # samples that share one offset
STEPS_AROUND = 4  # on each side. The offset is their median, so it may jump, as it does at a gap in the recording.
HARMLESS_SHARE = 0.05  # of the samples' standard deviation. So much stays, which leaves ordinary audio as it is.


def without_offset(samples: Array) -> Array:
    """Samples (N,) to samples (N,)."""
    if len(samples) < STEP:
        return samples
    steps = samples[: len(samples) // STEP * STEP].reshape(-1, STEP)
    means = np.pad(steps.mean(axis=1), (STEPS_AROUND, STEPS_AROUND + 1), "reflect")
    offsets = np.median(sliding_window_view(means, 2 * STEPS_AROUND + 1), axis=1)
    harmless = HARMLESS_SHARE * np.sqrt(steps.var(axis=1).mean())
    offsets -= offsets.clip(-harmless, harmless)
    return samples - np.repeat(offsets, STEP)[: len(samples)] if offsets.any() else samples
