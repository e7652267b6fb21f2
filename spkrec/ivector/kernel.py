"""The one compiled loop: from log-likelihoods to pruned posteriors to sums, in a single pass."""

import numba
import numpy as np

from spkrec.arrays import Array
from spkrec.cache import compiled_code

TILE = 64  # Gaussians come in rows of this many


def _add_frames(log_joint: Array, powers: Array, beam: float, sums: Array) -> float:
    """Add each frame's posterior times its powers to `sums`, and return the frames' log-likelihood.

    log_joint (frames, tiles, TILE) is log p(frame, Gaussian). A Gaussian more than `beam` below the frame's best
    is dropped before it costs an exponential.
    """
    num_frames, tiles, _ = log_joint.shape
    num_gauss, unsigned = tiles * TILE, np.uint64  # unsigned indices spare numba its test for negative ones
    flat = log_joint.reshape(num_frames, num_gauss)
    column_best, shares = np.empty(TILE, np.float32), np.empty(num_gauss, np.float32)
    survives = np.empty(num_gauss, np.uint8)
    octets = survives.view(np.uint64)
    hits, kept = np.empty(len(octets) + 1, np.uint32), np.empty(num_gauss + 1, np.uint32)
    total = 0.0
    for frame in range(num_frames):
        # A maximum vectorises column by column, but not along one row.
        column_best[:] = -1e30
        for tile in range(tiles):
            for column in range(TILE):
                column_best[column] = max(column_best[column], log_joint[frame, tile, column])
        best = column_best[0]
        for column in range(TILE):
            best = max(best, column_best[column])
        scores, floor = flat[frame], np.float32(best - beam)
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


with compiled_code("kernel", __file__):
    add_frames = numba.njit(
        "f8(f4[:, :, ::1], f4[:, ::1], f8, f8[:, ::1])",
        nogil=True,
        fastmath=True,
        cache=True,
        error_model="numpy",
    )(_add_frames)
