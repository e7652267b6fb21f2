"""The sides of a recording: groups of channels that hold the same people.

Two microphones in one room rise and fall together. The two sides of a call do not. So channels are compared by their
levels, which a delay, another phase or a hiss of their own does not change.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from spkrec.arrays import Array, runs
from spkrec.frontend.streams import Stream, pieces

STEP_SECONDS = 0.05  # of one level
SMOOTHED_STEPS = 9  # a level covers about a word, so that an echo falls into the same one
FLOOR_DB = 45  # below a channel's loud sounds. What lies lower is its noise.
ACTIVE_DB = 20  # below a channel's loud sounds. What lies lower is a pause.
RARE_PERCENT = 2  # so little of a recording may be a click, or a knock on the table
CROSSTALK_DB = 10  # below another side. Two people who speak at once are nearer in level.
# Two channels hold different people if the difference between their levels varies by so much. Then each person is well
# over CROSSTALK_DB fainter in the other channel. With louder crosstalk, a mix is safer.
DIFFERENT_DB = 32
LEAK_DB = 6  # a side that is within so much of its faintest, beside the others, holds only their leak
LATEST_ECHO_STEPS = 6  # one channel may hear the other's people so much later, as over a telephone line
TOLD_DB = 3  # another side must follow somebody's turns so much better than the first, which an RTTM names
TINY = 1e-12


def levels(stream: Stream, rate: int) -> Array:
    """(steps,) in decibels. A constant offset does not count."""
    step = round(STEP_SECONDS * rate)
    whole_steps = (piece[: len(piece) // step * step].reshape(-1, step) for piece in pieces(stream, 1000 * step))
    powers = np.concatenate([steps.var(axis=1, dtype=np.float64) for steps in whole_steps])
    return 10 * np.log10(scipy.ndimage.uniform_filter1d(powers, SMOOTHED_STEPS).clip(TINY))


def side_numbers(channels: Sequence[Array]) -> Array:
    """For the levels of each channel, the number of its side."""
    relative = _relative(_padded(channels))
    are_alike = [[_are_alike(one, other) for other in relative] for one in relative]
    _, numbers = scipy.sparse.csgraph.connected_components(np.array(are_alike))
    return numbers


def crosstalk(sides: Sequence[Array]) -> list[Array]:
    """For the levels of each side, (stretches, 2) in seconds: where it only hears another side, faintly."""
    absolute = _padded(sides)
    below, relative_below = (measure - measure.max(axis=0) for measure in (absolute, _relative(absolute)))
    is_leak = below < np.percentile(below, RARE_PERCENT, axis=1, keepdims=True) + LEAK_DB
    # A side that is quiet throughout would mislead the first measure, and one that holds only noise the second. The
    # second also misses the leak of a loud person beside a quiet one.
    is_faint = (below < -CROSSTALK_DB) & ((relative_below < -CROSSTALK_DB) | is_leak)
    return [STEP_SECONDS * runs(own) for own in is_faint]


def side_that_speaks(sides: Sequence[Array], is_speaking: Array) -> int:
    """The side whose level follows somebody's turns best, and in doubt the first. `is_speaking` is for each step."""
    relative = _relative(_padded(sides)).clip(-ACTIVE_DB)
    is_speaking = np.pad(is_speaking, (0, relative.shape[1]))[: relative.shape[1]]
    in_turns = relative[:, is_speaking].sum(axis=1) / max(is_speaking.sum(), 1)
    elsewhere = relative[:, ~is_speaking].sum(axis=1) / max((~is_speaking).sum(), 1)
    is_first = np.arange(len(sides)) == 0
    return int(np.argmax(in_turns - elsewhere + TOLD_DB * is_first))


def _padded(channels: Sequence[Array]) -> Array:
    """(channels, steps). One sound track may end before another."""
    length = max(1, *map(len, channels))
    return np.array([np.pad(own, (0, length - len(own)), constant_values=10 * np.log10(TINY)) for own in channels])


def _relative(channels: Array) -> Array:
    """Each channel's levels below its own loud sounds."""
    loud = np.percentile(channels, 100 - RARE_PERCENT, axis=1, keepdims=True)
    return (channels - loud).clip(-FLOOR_DB)


def _are_alike(one: Array, other: Array) -> bool:
    delays = range(-LATEST_ECHO_STEPS, LATEST_ECHO_STEPS + 1)
    return any(_spread(one, np.roll(other, delay)) < DIFFERENT_DB for delay in delays)


def _spread(one: Array, other: Array) -> float:
    """How much the difference between two channels' levels varies."""
    is_active = np.maximum(one, other) > -ACTIVE_DB
    low, high = np.percentile((one - other)[is_active], [RARE_PERCENT, 100 - RARE_PERCENT])
    return float(high - low)
