"""Finding a voice that is in many of a set's conversations, such as an agent's or an announcement's.

Beside so many vectors of one person, all the other people look like one loose cluster. And a system that learnt from
them would know that voice, and not the domain.
"""

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.validation import MIN_SPEAKERS
from spkrec.speakers.groups import Groups
from spkrec.speakers.partitions import count

LEAST_SESSIONS = 5  # that it shares with somebody else
CLEAR_GAP = 0.15  # one person's vectors are this much more alike than a loose cluster's, at least
LARGE_SHARE = 0.25  # of the vectors. Where the other people are found too, this is still too much of one.


def are_regulars(unit_vectors: Array, sessions: Array, clusters: Array) -> Array:
    """(N,): whether each vector is of such a voice."""
    groups = Groups(unit_vectors, clusters, count(clusters))
    is_regular = np.zeros(count(clusters), bool)
    for cluster in np.flatnonzero(groups.counts >= LEAST_SESSIONS):
        is_own = clusters == cluster
        is_partner = ~is_own & np.isin(sessions, sessions[is_own])
        num_shared = len(np.unique(sessions[is_partner]))
        if num_shared < max(LEAST_SESSIONS, len(np.unique(sessions[is_own])) / 2):
            continue
        gap = groups.seen_consistency[cluster] - np.median(groups.seen_consistency[clusters[is_partner]])
        is_large = is_own.mean() > LARGE_SHARE and count(clusters) > MIN_SPEAKERS
        is_regular[cluster] = gap > CLEAR_GAP or is_large
    return is_regular[clusters]
