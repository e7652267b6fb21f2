"""Trial lists: a balanced draw, or every pair."""

from collections.abc import Iterator

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError

NEEDED = "trials need two speakers, one of them with utterances from two sessions. Add more."


def all_trials(speakers: Array, sessions: Array) -> Iterator[tuple[int, int]]:
    """Every pair of utterance numbers from two sessions, once."""
    if not any(len(np.unique(sessions[speakers == speaker])) > 1 for speaker in np.unique(speakers)):
        raise SpkrecError(NEEDED)

    def partners(first: int) -> list[int]:
        return (first + np.flatnonzero(sessions[first:] != sessions[first])).tolist()

    return ((first, second) for first in range(len(sessions)) for second in partners(first))


def balanced_trials(speakers: Array, most: int, seed: int = 0, sessions: Array | None = None) -> Array:
    """Pairs of utterance numbers, (trials, 2), sorted: as many targets as non-targets, up to `most` in all.

    Trials are spread as evenly over speakers as their utterances allow. No pair appears twice, in either order, and
    no pair comes from one session.
    """
    sessions = np.arange(len(speakers)) if sessions is None else sessions
    random, order = np.random.default_rng(seed), np.lexsort((sessions, speakers))
    counts = np.unique(speakers, return_counts=True)[1]
    num_speakers, edges = len(counts), np.append(0, np.tile(counts, 2).cumsum())
    # In this order, an utterance's target partners are those of its speaker that stand before its own session.
    partners = [np.searchsorted(part, part) for part in np.split(sessions[order], edges[1:num_speakers])]
    # Seated in a circle, each speaker meets those in the half that follows, so two speakers meet from one side only.
    seats = np.arange(num_speakers)
    reach = (num_speakers - 1) // 2 + ((num_speakers % 2 == 0) & (seats < num_speakers // 2))
    strangers = edges[seats + 1 + reach] - edges[seats + 1]
    possible = np.array([part.sum() for part in partners]), counts * strangers
    each = min(most // 2, *(int(pairs.sum()) for pairs in possible))
    if not each:
        raise SpkrecError(NEEDED)

    pairs = []
    for seat, targets, nontargets in zip(seats, *(_even_shares(p, each, random) for p in possible), strict=True):
        chosen = random.choice(possible[0][seat], targets, replace=False)
        ends = partners[seat].cumsum()
        later = np.searchsorted(ends, chosen, "right")
        pairs.append(edges[seat] + np.column_stack([chosen - ends[later] + partners[seat][later], later]))
        other, own = np.divmod(random.choice(possible[1][seat], nontargets, replace=False), counts[seat])
        pairs.append(np.column_stack([edges[seat] + own, (edges[seat + 1] + other) % len(speakers)]))
    trials = np.unique(order[np.concatenate(pairs)], axis=0)
    # Two speakers can share a session, as in a call. Such pairs are dropped, and as many targets with them.
    dropped = np.flatnonzero(sessions[trials[:, 0]] == sessions[trials[:, 1]])
    target_rows = np.flatnonzero(speakers[trials[:, 0]] == speakers[trials[:, 1]])
    return np.delete(trials, np.append(dropped, random.permutation(target_rows)[: len(dropped)]), axis=0)


def _even_shares(capacities: Array, total: int, random: np.random.Generator) -> Array:
    shares = np.zeros_like(capacities)
    while left := total - shares.sum():
        not_full = random.permutation(np.flatnonzero(shares < capacities))[:left]
        shares[not_full] = np.minimum(capacities[not_full], shares[not_full] + left // len(not_full))
    return shares
