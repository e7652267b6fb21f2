"""The compiled loops: from the UBM's log-likelihoods to pruned posteriors, and from those to sums."""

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
# With fixed signatures, jobs that compile at the same time write the same entries into numba's cache.
SELECT_SIGNATURE = "float64(float32[:, ::1], float64, uint32[::1], uint32[::1], float32[::1])"
ADD_SIGNATURE = "float64(uint32[::1], uint32[::1], float32[::1], float32[:, ::1], float64[:, ::1])"

_compiling = threading.Lock()


def add_frames(log_joint: Array, powers: Array, beam: float, sums: Array) -> float:
    """Add each frame's posterior times its powers to `sums`, and return the frames' log-likelihood.

    log_joint (frames, Gaussians) is log p(frame, Gaussian), with a multiple of TILE Gaussians. A Gaussian more than
    `beam` below the frame's best is dropped before it costs an exponential.
    """
    with _compiling:
        select, add = _compiled(_select, SELECT_SIGNATURE), _compiled(_add, ADD_SIGNATURE)
    ends = np.empty(len(log_joint), np.uint32)
    kept, gaps = np.empty(log_joint.size + 1, np.uint32), np.empty(log_joint.size, np.float32)
    # Two loops are faster than one, because `log_joint` and `sums` do not fit in the processor's cache together.
    sum_of_bests = select(log_joint, beam, ends, kept, gaps)
    shares = np.exp(gaps[: ends[-1]])
    return sum_of_bests + add(ends, kept, shares, powers, sums)


@cache
def _compiled(loop: Callable[..., float], signature: str) -> Callable[..., float]:
    import numba

    options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
    folder = user_folder() / "numba"
    try:
        with numba_caching_in(folder):
            return numba.njit(signature, cache=True, **options)(loop)
    except Exception as error:  # a cache that is damaged or cannot be written fails in many ways
        log.warning("compiling anew, because %s cannot be used (%s). Delete it to save time.", folder, error)
        return numba.njit(signature, **options)(loop)


def _select(log_joint: Array, beam: float, ends: Array, kept: Array, gaps: Array) -> float:
    """List the Gaussians within the beam in `kept`, frame after frame, and return the sum of each frame's best score.

    `gaps` gets their scores less the frame's best, and `ends` the place in both lists where each frame ends.
    """
    num_frames, num_gauss = log_joint.shape
    unsigned = np.uint64  # numba does not test unsigned indices for a sign
    column_best = np.empty(TILE, np.float32)
    survives = np.empty(num_gauss, np.uint8)
    octets = survives.view(np.uint64)
    hits = np.empty(num_gauss + 1, np.uint32)
    count = unsigned(0)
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
        first, num_hits = count, unsigned(0)
        for octet in range(len(octets)):
            hits[num_hits] = 8 * octet
            num_hits += unsigned(octets[octet] != 0)
        for hit in range(num_hits):
            for step in range(8):
                kept[count] = unsigned(hits[hit]) + unsigned(step)
                count += unsigned(survives[unsigned(hits[hit]) + unsigned(step)])

        for place in range(first, count):
            gaps[place] = scores[kept[place]] - best
        ends[frame] = count
        total += best
    return total


def _add(ends: Array, kept: Array, shares: Array, powers: Array, sums: Array) -> float:
    """Scale each frame's `shares` to posteriors and add its powers. Return the sum of the logs of the scales."""
    start = np.uint32(0)
    total = 0.0
    for frame, end in enumerate(ends):
        norm = shares[start:end].sum()
        total += np.log(norm)
        own_powers = powers[frame]
        for place in range(start, end):
            posterior, row = shares[place] / norm, sums[kept[place]]
            for column in range(len(row)):
                row[column] += posterior * own_powers[column]
        start = end
    return total
