"""Running Silero's network, which gives the probability of speech in each window of 32 ms.

After some seconds of music, its memory makes it miss the speech that follows. So a signal is cut into lanes, and the
network starts afresh in each. The lanes also run side by side, which is faster.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkrec.arrays import Array, spans
from spkrec.cache import cached_bytes
from spkrec.errors import SpkrecError
from spkrec.neural import graphs
from spkrec.neural.babble import babble
from spkrec.neural.network import Network
from spkrec.resources import free_threads, parallel_for

# The network's own sizes.
RATE = 16000
WINDOW = 512  # samples
CONTEXT = 64  # samples before a window, which it also hears
STATE_SHAPE = (2, 128)  # for each lane

LANE = 48  # windows, which is 1.5 s. Music has not yet dulled the network by then.
WARM_UP = 8  # windows before a lane. The network hears them, but its first answers are not used.

RECIPE = 1  # raise it when the fast graph changes, so that no old one is taken from the cache
TOLERANCE = 1e-4  # of a probability. Rounding gives less.
FAST_LANES = 16  # go through the fast graph at once. More would not stay in the processor's cache.


class Lane(NamedTuple):
    windows: Array  # (steps, CONTEXT + WINDOW)
    probabilities: Array  # the part of the result that this lane fills, from its last steps


def silero_network(content: bytes) -> Network:
    """In the form of `fast_silero`, if that gives the same answers."""
    key = hashlib.sha256(content).hexdigest(), RECIPE
    return Network(content, cached_bytes("detector", key, lambda: _fast_graph(content)))


def _fast_graph(content: bytes) -> bytes:
    """Empty if it has none."""
    from spkrec.neural.fast_silero import whole_lane_graph

    published = Network(content)
    if published.inputs.keys() != {"input", "state", "sr"}:
        raise SpkrecError("this is not Silero's speech detector of version 5 or later. Download that one.")
    try:
        graph = whole_lane_graph(graphs.parse(content), CONTEXT + WINDOW)
        fast, expected = (speech_probabilities(own, [babble(0)]) for own in (Network(content, graph), published))
    except (KeyError, ValueError, SpkrecError):  # another export
        return b""
    return graph if np.allclose(fast, expected, rtol=0, atol=TOLERANCE) else b""


def speech_probabilities(network: Network, signals: Sequence[Array]) -> list[Array]:
    """For each signal at RATE, an array (windows,). No signal's result depends on the others."""
    results = [np.zeros(math.ceil(len(signal) / WINDOW), np.float32) for signal in signals]
    lanes = [lane for signal, result in zip(signals, results, strict=True) for lane in _lanes(signal, result)]
    lanes.sort(key=lambda lane: -len(lane.windows))  # so the batch shrinks from its end
    shares = min(free_threads(), len(lanes))
    parallel_for(lambda share: _fill(network, share), [lanes[first::shares] for first in range(shares)])
    return results


def _lanes(signal: Array, result: Array) -> Iterator[Lane]:
    if not len(result):
        return
    padded = np.pad(signal, (CONTEXT, WINDOW))
    windows = sliding_window_view(padded, CONTEXT + WINDOW)[::WINDOW][: len(result)]
    first_stop = WARM_UP + LANE  # nothing comes before the first lane, so all its answers are used
    yield Lane(windows[:first_stop], result[:first_stop])
    for start in range(first_stop, len(result), LANE):
        yield Lane(windows[start - WARM_UP : start + LANE], result[start : start + LANE])


def _fill(network: Network, lanes: Sequence[Lane]) -> None:
    outputs = _run(network, lanes)
    for number, lane in enumerate(lanes):
        steps = len(lane.windows)
        lane.probabilities[:] = outputs[steps - len(lane.probabilities) : steps, number]


def _run(network: Network, lanes: Sequence[Lane]) -> Array:
    """The network's output (steps, lanes). The longest lanes must come first."""
    lengths = np.array([len(lane.windows) for lane in lanes], int)
    num_steps = lengths.max(initial=0)
    inputs = np.zeros((num_steps, len(lanes), CONTEXT + WINDOW), np.float32)
    for number, lane in enumerate(lanes):
        inputs[: len(lane.windows), number] = lane.windows

    outputs = np.empty((num_steps, len(lanes)), np.float32)
    if network.is_fast_form:
        for group in spans(len(lanes), FAST_LANES):
            steps = slice(lengths[group].max())
            (probabilities,) = network.run({"windows": inputs[steps, group]})
            outputs[steps, group] = probabilities[..., 0]
        return outputs

    layers, units = STATE_SHAPE
    state = np.zeros((layers, len(lanes), units), np.float32)
    for step in range(num_steps):
        active = np.count_nonzero(lengths > step)
        output, state = network.run({"input": inputs[step, :active], "state": state[:, :active], "sr": np.array(RATE)})
        outputs[step, :active] = output.ravel()
    return outputs
