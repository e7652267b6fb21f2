"""The one compiled loop: from log-likelihoods to pruned posteriors to sums, in a single pass."""

import numba
import numpy as np

from spkrec.arrays import Array
from spkrec.cache import compiled_code

LANES = 32  # Gaussians come in rows of this many, so that the search for survivors is vectorised


def _add_frames(log_joint: Array, powers: Array, beam: float, sums: Array) -> float:
    """Add each frame's posterior times its powers to `sums`, and return the frames' log-likelihood.

    log_joint (frames, rows, LANES) is log p(frame, Gaussian). A Gaussian more than `beam` below the frame's best
    is dropped before it costs an exponential.
    """
    num_frames, rows, _ = log_joint.shape
    lane_best = np.empty(LANES, np.float32)
    lanes = np.empty(LANES + 1, np.int32)
    kept = np.empty(rows * LANES + 1, np.uint32)
    shares = np.empty(rows * LANES, np.float32)
    total = 0.0
    for frame in range(num_frames):
        scores = log_joint[frame]
        lane_best[:] = -1e30
        for row in range(rows):
            for lane in range(LANES):
                lane_best[lane] = max(lane_best[lane], scores[row, lane])
        best = lane_best[0]
        for lane in range(LANES):
            best = max(best, lane_best[lane])
        floor = np.float32(best - beam)

        # Survivors are few and scattered: always store, and advance on a hit, so there is no branch to mispredict.
        num_lanes = 0
        for lane in range(LANES):
            lanes[num_lanes] = lane
            num_lanes += lane_best[lane] >= floor
        count = 0
        for hit in lanes[:num_lanes]:
            for row in range(rows):
                kept[count] = row * LANES + hit
                count += scores[row, hit] >= floor

        norm = np.float32(0)
        for k in range(count):
            shares[k] = np.exp(scores[kept[k] // LANES, kept[k] % LANES] - best)
            norm += shares[k]
        total += best + np.log(norm)
        for k in range(count):
            posterior, gaussian = shares[k] / norm, kept[k]
            for d in range(sums.shape[1]):
                sums[gaussian, d] += posterior * powers[frame, d]
    return total


with compiled_code("kernel", __file__):
    add_frames = numba.njit(
        "f8(f4[:, :, ::1], f4[:, ::1], f8, f8[:, ::1])",
        nogil=True,
        fastmath=True,
        cache=True,
        error_model="numpy",
    )(_add_frames)
