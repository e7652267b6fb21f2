"""Centring a model on a new domain, without letting a few speakers' mean displace a better estimate."""

from dataclasses import replace

import numpy as np

from spkrec.arrays import Array, checked_vectors
from spkrec.backend.model import Backend
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import UNLABELLED, Labelled, mean_and_cov
from spkrec.logs import QuietableLog

log = QuietableLog(__name__)

SIGNIFICANCE = 3  # standard deviations
SAMPLE_VECTORS = 1000
ASSUMED_UTTERANCES = 20  # per speaker, where no label says; too high a figure only makes the move smaller


def recenter(model: Backend, data: Labelled, rows: Array | None = None) -> Backend:
    """Move the chain's centre towards the mean of `data`, or of some rows of it, as far as that mean can be trusted.

    The mean of a few speakers mostly says who they are. So the shift is cut back by the part of its squared length
    that sampling explains (James and Stein), and ignored if sampling could explain all of it.
    """
    rows = np.arange(len(data.vectors)) if rows is None else rows
    chain, count = model.chain, len(rows)
    mean, cov = mean_and_cov(checked_vectors(data.vectors, len(chain.center)), rows, chain.prepare)
    shift = mean - chain.center
    observed = float(np.sum((chain.projection @ shift) ** 2))
    variance = float(np.vdot(chain.projection @ cov, chain.projection))
    if observed <= 1e-9 * variance:
        return model

    same_speaker = _chance_of_same_speaker(_moved(model, shift), data, rows)
    # The model gives the shape of the sampling error, and the data's own spread gives its scale.
    sampling_cov = same_speaker * model.across_cov + model.within_cov / count
    sampling_cov *= variance / max(np.trace(model.across_cov + model.within_cov - sampling_cov), 1e-30)
    expected, spread = np.trace(sampling_cov), np.sqrt(2 * np.vdot(sampling_cov, sampling_cov))
    if same_speaker == 1 or variance <= 0 or observed <= expected + SIGNIFICANCE * spread:
        log.info(
            "kept the model's centre: these %d vectors seem to come from about %.0f speakers, which is too few to "
            "give a better one. Add more speakers, or label all of them.",
            *(count, 1 / same_speaker),
        )
        return model
    share = 1 - expected / observed
    log.info("moved the centre %.0f%% of the way to the mean of the %d in-domain vectors", 100 * share, count)
    return _moved(model, share * shift)


def _moved(model: Backend, shift: Array) -> Backend:
    return replace(model, chain=replace(model.chain, center=model.chain.center + shift))


def _chance_of_same_speaker(centred_model: Backend, data: Labelled, rows: Array) -> float:
    """That two vectors drawn from these rows share a speaker: the reciprocal of the effective number of speakers."""
    speakers = data.speakers[rows]
    known = speakers[speakers != UNLABELLED]
    utterances = np.sum(np.bincount(known) ** 2) / len(known) if len(known) else ASSUMED_UTTERANCES
    chance = min(1.0, float(utterances / len(rows)))
    if len(known) == len(rows):
        return chance
    sample = data.vectors[np.random.default_rng(0).permutation(rows)[:SAMPLE_VECTORS]]
    # Scores reveal a few very talkative speakers, but are unreliable in a new domain, so they may only add caution.
    return max(chance, _same_speaker_share(centred_model, sample))


def _same_speaker_share(model: Backend, sample: Array) -> float:
    """The share of pairs that one speaker made, as the prior under which their scores are most likely."""
    scores = Scorer(replace(model, scoring="llr")).table(sample, sample).matrix()
    ratios = np.exp(scores[np.triu_indices(len(sample), 1)].clip(-50, 50))
    share = 0.5
    for _ in range(30 if len(ratios) else 0):
        share = float(np.mean(share * ratios / (share * ratios + 1 - share)))
    return share
