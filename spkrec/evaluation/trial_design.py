"""Drawing a balanced trial list."""

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError


def balanced_trials(speakers: Array, most: int, seed: int = 0) -> Array:
    """Pairs of utterance numbers, (trials, 2), sorted: as many targets as non-targets, up to `most` in all.

    Trials are spread as evenly over speakers as their utterances allow. No pair appears twice, in either order.
    """
    random, order = np.random.default_rng(seed), np.argsort(speakers, kind="stable")
    counts = np.unique(speakers, return_counts=True)[1]
    num_speakers, edges = len(counts), np.append(0, np.tile(counts, 2).cumsum())
    # Seated in a circle, each speaker meets those in the half that follows, so two speakers meet from one side only.
    seats = np.arange(num_speakers)
    reach = (num_speakers - 1) // 2 + ((num_speakers % 2 == 0) & (seats < num_speakers // 2))
    strangers = edges[seats + 1 + reach] - edges[seats + 1]
    possible = counts * (counts - 1) // 2, counts * strangers
    each = min(most // 2, *(int(pairs.sum()) for pairs in possible))
    if not each:
        raise SpkrecError("trials need two speakers, one of them with two utterances. Add more.")

    pairs = []
    for seat, targets, nontargets in zip(seats, *(_even_shares(p, each, random) for p in possible), strict=True):
        chosen = random.choice(possible[0][seat], targets, replace=False)
        later = ((1 + np.sqrt(1 + 8 * chosen)) // 2).astype(int)  # pair number k is later (later - 1) / 2 + earlier
        pairs.append(edges[seat] + np.column_stack([chosen - later * (later - 1) // 2, later]))
        other, own = np.divmod(random.choice(possible[1][seat], nontargets, replace=False), counts[seat])
        pairs.append(np.column_stack([edges[seat] + own, (edges[seat + 1] + other) % len(speakers)]))
    return np.unique(order[np.concatenate(pairs)], axis=0)


def _even_shares(capacities: Array, total: int, random: np.random.Generator) -> Array:
    shares = np.zeros_like(capacities)
    while left := total - shares.sum():
        hungry = random.permutation(np.flatnonzero(shares < capacities))[:left]
        shares[hungry] = np.minimum(capacities[hungry], shares[hungry] + left // len(hungry))
    return shares
