"""The compiled loop of the UBM: from log-likelihoods to pruned posteriors to sums, in a single pass."""

import numpy as np

from spkrec.arrays import Array
from spkrec.compiled import CompiledLoop

TILE = 64  # Gaussians come in rows of this many


def add_frames(log_joint: Array, powers: Array, beam: float, sums: Array) -> float:
    """Add each frame's posterior times its powers to `sums`, and return the frames' log-likelihood.

    log_joint (frames, tiles, TILE) is log p(frame, Gaussian). A Gaussian more than `beam` below the frame's best
    is dropped before it costs an exponential.
    """
    scores = log_joint.reshape(len(log_joint), -1)
    num_gauss = scores.shape[1]
    shares, survives = np.empty(num_gauss, np.float32), np.empty(num_gauss, np.uint8)
    places = np.empty((2, num_gauss + 1), np.uint32)
    return _add_frames(scores, powers, beam, shares, survives, survives.view(np.uint64), places, sums)


@CompiledLoop
def _add_frames(
    log_joint: Array,
    powers: Array,
    beam: float,
    shares: Array,
    survives: Array,
    octets: Array,
    places: Array,
    sums: Array,
) -> float:
    (num_frames, num_gauss), unsigned = log_joint.shape, np.uint64  # numba does not test unsigned indices for a sign
    hits, kept = places[0], places[1]
    total = 0.0
    for frame in range(num_frames):
        # A maximum vectorises column by column, but not along one row.
        scores, column_best = log_joint[frame], shares  # `shares` is free until the survivors are known
        for column in range(TILE):
            column_best[column] = scores[column]
        for tile in range(1, num_gauss // TILE):
            for column in range(TILE):
                column_best[column] = max(column_best[column], scores[unsigned(tile * TILE + column)])
        best = column_best[0]
        for column in range(TILE):
            best = max(best, column_best[column])
        floor = np.float32(best - beam)
        for gaussian in range(num_gauss):
            survives[gaussian] = scores[gaussian] >= floor

        # Survivors are few and scattered, so look at eight flags at once. Always store, and advance on a hit:
        # then there is no branch to mispredict.
        num_hits = count = unsigned(0)
        for octet in range(len(octets)):
            hits[num_hits] = 8 * octet
            num_hits += unsigned(octets[octet] != 0)
        for hit in range(num_hits):
            for step in range(8):
                kept[count] = unsigned(hits[hit]) + unsigned(step)
                count += unsigned(survives[unsigned(hits[hit]) + unsigned(step)])

        norm = np.float32(0)
        for k in range(count):
            shares[k] = np.exp(scores[kept[k]] - best)
            norm += shares[k]
        total += best + np.log(norm)
        for k in range(count):
            posterior, row = shares[k] / norm, kept[k]
            for d in range(sums.shape[1]):
                sums[row, d] += posterior * powers[frame, d]
    return total
