"""The compiled loops of the MFCC front end. They release Python's lock, so threads run side by side."""

import numpy as np

from spkrec.arrays import Array, aligned
from spkrec.compiled import CompiledLoop

LANES = 64  # frames that go through the FFT together, so that every step is a plain loop over numbers in a row


def mel_energies(
    samples: Array, shift: int, emphasis: float, window: Array, turns: Array, filters: Array, bands: Array
) -> tuple[Array, Array]:
    """Each frame's mel energies (frames, bins), and its energy. `bands` holds each filter's start and stop.

    `turns` (2, N + 1) holds the cosine and sine of -pi k / N, where 2 N is the size of the FFT.
    """
    count, half = (len(samples) - len(window)) // shift + 1, turns.shape[1] - 1
    mel, energy = np.empty((count, len(filters)), np.float32), np.empty(count, np.float32)
    # The odd sizes keep the rows from competing for the same places in the cache.
    first, second = aligned(2, half * LANES + 80), aligned(2, half * LANES + 208)
    frames, power = aligned(LANES, 2 * half + 16), aligned(half + 2, LANES)
    frames[:] = 0
    _mel_energies(
        samples, shift, float(emphasis), window, turns, filters, bands, first, second, frames, power, mel, energy
    )
    return mel, energy


@CompiledLoop
def _mel_energies(
    samples: Array,
    shift: int,
    emphasis: float,
    window: Array,
    turns: Array,
    filters: Array,
    bands: Array,
    first: Array,
    second: Array,
    frames: Array,
    power: Array,
    mel: Array,
    energy: Array,
) -> float:
    """A frame's even and odd samples are the real and imaginary parts of one complex FFT, done in Stockham's order."""
    half, length, zero, unsigned = turns.shape[1] - 1, len(window), np.float32(0), np.uint64
    size, factor = half * LANES, np.float32(emphasis)
    sums = power[half + 1]  # a spare row
    for block in range((len(mel) + LANES - 1) // LANES):
        start = block * LANES
        count, source, target = min(LANES, len(mel) - start), first, second
        for lane in range(count):
            raw = samples[(start + lane) * shift : (start + lane) * shift + length]
            mean = squares = zero
            for k in range(length):
                mean += raw[k]
            mean /= np.float32(length)
            for k in range(length):
                squares += (raw[k] - mean) * (raw[k] - mean)
            energy[start + lane] = squares
            frame = frames[lane]
            frame[0] = (raw[0] - mean) * (np.float32(1) - factor) * window[0]
            later, weights, rest = raw[1:], window[1:], frame[1:]
            for k in range(length - 1):
                rest[k] = (later[k] - mean - factor * (raw[k] - mean)) * weights[k]
        for k in range(half):
            for j in range(unsigned(LANES)):
                source[0, unsigned(k * LANES) + j] = frames[j, unsigned(2 * k)]
                source[1, unsigned(k * LANES) + j] = frames[j, unsigned(2 * k + 1)]

        run = LANES
        while run < size:
            for group in range(size // run // 2):
                cos, sin = turns[0, 2 * group * run // LANES], turns[1, 2 * group * run // LANES]
                a, b = unsigned(group * run), unsigned(group * run + size // 2)
                c, d = unsigned(2 * group * run), unsigned((2 * group + 1) * run)
                for j in range(unsigned(run)):
                    target[0, c + j] = source[0, a + j] + source[0, b + j]
                    target[1, c + j] = source[1, a + j] + source[1, b + j]
                for j in range(unsigned(run)):
                    real, imaginary = source[0, a + j] - source[0, b + j], source[1, a + j] - source[1, b + j]
                    target[0, d + j] = real * cos - imaginary * sin
                    target[1, d + j] = real * sin + imaginary * cos
            source, target, run = target, source, 2 * run

        for k in range(half + 1):
            a, b, cos, sin = unsigned(k % half * LANES), unsigned((half - k) % half * LANES), turns[0, k], turns[1, k]
            for j in range(unsigned(LANES)):
                odd_real, odd_imaginary = source[1, a + j] + source[1, b + j], source[0, b + j] - source[0, a + j]
                real = source[0, a + j] + source[0, b + j] + odd_real * cos - odd_imaginary * sin
                imaginary = source[1, a + j] - source[1, b + j] + odd_real * sin + odd_imaginary * cos
                power[k, j] = np.float32(0.25) * (real * real + imaginary * imaginary)
        for row in range(len(filters)):
            sums[:] = 0
            for k in range(bands[row, 0], bands[row, 1]):
                weight = filters[row, k]
                for j in range(unsigned(LANES)):
                    sums[j] = sums[j] + weight * power[unsigned(k), j]
            for lane in range(count):
                mel[start + lane, row] = sums[lane]
    return 0.0


def normalise(features: Array, window: int, norm_vars: bool) -> Array:
    """Short-time mean and variance normalisation. The window is centred, and slides inwards at the ends."""
    result, (sums, squares) = np.empty(features.shape, np.float32), np.zeros((2, features.shape[1]))
    _normalise(np.ascontiguousarray(features, np.float32), min(window, len(features)), norm_vars, sums, squares, result)
    return result


@CompiledLoop
def _normalise(features: Array, window: int, norm_vars: bool, sums: Array, squares: Array, result: Array) -> float:
    count, dim = features.shape
    share, stop = 1 / window, 0
    for frame in range(count):
        while stop < min(max(frame - window // 2, 0) + window, count):
            for d in range(dim):
                sums[d] += features[stop, d]
                squares[d] += np.float64(features[stop, d]) ** 2
            for d in range(dim if stop >= window else 0):
                sums[d] -= features[stop - window, d]
                squares[d] -= np.float64(features[stop - window, d]) ** 2
            stop += 1
        for d in range(dim):
            variance = max(squares[d] * share - (sums[d] * share) ** 2, 1e-10) if norm_vars else 1.0
            result[frame, d] = np.float32(features[frame, d] - sums[d] * share) / np.sqrt(np.float32(variance))
    return 0.0
