"""The one compiled loop: from the UBM's log-likelihoods to pruned posteriors to sums, in a single pass."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.cache import numba_caching_in, user_folder

log = logging.getLogger(__name__)

TILE = 64  # Gaussians come in rows of this many
# With one fixed signature, jobs that compile at the same time write the same entry into numba's cache.
SIGNATURE = "float64(float32[:, ::1], float32[:, ::1], float64, float64[:, ::1])"

_compiling = threading.Lock()


def add_frames(log_joint: Array, powers: Array, beam: float, sums: Array) -> float:
    """Add each frame's posterior times its powers to `sums`, and return the frames' log-likelihood.

    log_joint (frames, tiles, TILE) is log p(frame, Gaussian). A Gaussian more than `beam` below the frame's best
    is dropped before it costs an exponential.
    """
    with _compiling:
        loop = _compiled_loop()
    return loop(log_joint.reshape(len(log_joint), -1), powers, beam, sums)


@cache
def _compiled_loop() -> Callable[..., float]:
    import numba

    options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    folder = user_folder() / "numba"
    try:
        with numba_caching_in(folder):
            return numba.njit(SIGNATURE, cache=True, **options)(_add_frames)
    except Exception as error:  # a cache that is damaged or cannot be written fails in many ways
        log.warning("compiling anew, because %s cannot be used (%s). Delete it to save time.", folder, error)
        return numba.njit(SIGNATURE, **options)(_add_frames)


def _add_frames(log_joint: Array, powers: Array, beam: float, sums: Array) -> float:
    num_frames, num_gauss = log_joint.shape
    unsigned = np.uint64  # numba does not test unsigned indices for a sign
    column_best = np.empty(TILE, np.float32)
    survives = np.empty(num_gauss, np.uint8)
    octets = survives.view(np.uint64)
    hits = np.empty(num_gauss + 1, np.uint32)
    kept = np.empty(num_gauss + 1, np.uint32)
    shares = np.empty(num_gauss, np.float32)
    total = 0.0
    for frame in range(num_frames):
        # A maximum vectorises column by column, but not along one row.
        scores = log_joint[frame]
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
