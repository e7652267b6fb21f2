"""Adaptation with speaker labels: the four methods of Garcia-Romero and McCree (2014).

Each is a function from a model and in-domain statistics to a model. Alpha is always the in-domain weight.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend import plda
from spkrec.backend.methods import Method, find_method
from spkrec.backend.model import Backend
from spkrec.backend.plda import Plda
from spkrec.backend.speakers import UNLABELLED, Labelled, SpeakerStats, speaker_stats
from spkrec.errors import SpkrecError


class Alpha(NamedTuple):
    across: float
    within: float


@dataclass(frozen=True)
class Task:
    """A model and what it is to be adapted to. It keeps whatever does not depend on alpha."""

    model: Backend
    in_domain: SpeakerStats  # after the model's chain, about its mean
    out_of_domain: SpeakerStats | None = None
    num_iters: int | None = None
    data: Labelled | None = None  # the input vectors behind `in_domain`, for a user's own method

    @cached_property
    def pseudo_utterances(self) -> int:
        """One utterance's worth of the old within-class covariance, if the new data alone would make it singular."""
        return int(plda.within_is_singular(self.in_domain, self.model.within_cov))

    @cached_property
    def in_domain_model(self) -> Plda:
        if not self.in_domain.num_speakers:
            raise SpkrecError("no vector has a label, so the new domain has no model. Add `utt2spk`.")
        rank = min(self.model.rank, self.in_domain.num_speakers)
        return plda.train(self.in_domain, rank, self.num_iters, self.model.within_cov, self.pseudo_utterances)

    def capped(self, weight: float) -> float:
        """`weight`, but leaving room for the pseudo-utterances."""
        return min(weight, self.in_domain.num_utterances / (self.in_domain.num_utterances + self.pseudo_utterances))

    def mixed(self, across_cov: Array, within_cov: Array, alpha: Alpha) -> tuple[Array, Array]:
        return (
            alpha.across * across_cov + (1 - alpha.across) * self.model.across_cov,
            alpha.within * within_cov + (1 - alpha.within) * self.model.within_cov,
        )

    def interpolated(self, alpha: Alpha) -> tuple[Array, Array]:
        """The mix of the two domains' models. It is right at both ends of alpha, so the EM methods start from it."""
        return self.mixed(self.in_domain_model.across_cov, self.in_domain_model.within_cov, alpha)


def interpolate(task: Task, alpha: Alpha) -> Backend:
    """Section 3.4: train a model in the new domain, and mix the covariances. The ranks add."""
    across_cov, within_cov = task.interpolated(alpha)
    rank = (alpha.across < 1) * task.model.rank + (alpha.across > 0) * task.in_domain_model.loadings.shape[1]
    return replace(task.model, across_cov=across_cov, within_cov=within_cov, rank=min(int(rank), len(within_cov)))


def approximate_map(task: Task, alpha: Alpha) -> Backend:
    """Section 3.2, equation 4: take each speaker's mean as observed. One pass, and biased when utterances are few."""
    stats, alpha = task.in_domain, alpha._replace(within=task.capped(alpha.within))
    across_cov, within_cov = task.mixed(stats.mean_scatter(), stats.within_scatter() / stats.num_utterances, alpha)
    return replace(task.model, across_cov=across_cov, within_cov=within_cov)


def variational(task: Task, alpha: Alpha) -> Backend:
    """Section 3.1: variational Bayes with Wishart priors whose means are the old precisions.

    With prior counts M (1 - alpha) / alpha and N (1 - alpha) / alpha, an iteration is a two-covariance EM step mixed
    with the old model. That holds even where the prior is improper, as it is with fewer speakers than dimensions.
    The mean is held: `recenter` has placed it already.
    """
    stats, old, alpha = task.in_domain, task.model, alpha._replace(within=task.capped(alpha.within))
    # A trace of the within-class covariance keeps the Cholesky factor defined as Gamma turns singular.
    ridge = 1e-10 * old.within_cov
    priors = [
        (alpha.across, stats.num_speakers / stats.num_utterances, old.across_cov + ridge),
        (alpha.within, 1, old.within_cov),
    ]

    def step(model: Plda) -> tuple[Plda, float]:
        accumulator = plda.accumulate(model, stats, 1 / stats.num_utterances)
        objective = accumulator.log_likelihood
        for (weight, count, prior), cov in zip(priors, (model.across_cov, model.within_cov), strict=True):
            objective -= count * (1 - weight) / weight * plda.divergence(prior, cov) if weight else 0
        model = plda.update_without_regression(model, accumulator)
        return from_covs(*task.mixed(model.across_cov, model.within_cov, alpha)), objective

    def from_covs(across_cov: Array, within_cov: Array) -> Plda:
        return Plda(np.linalg.cholesky(across_cov + ridge), within_cov)

    model = plda.iterate(step, from_covs(*task.interpolated(alpha)), task.num_iters)
    return replace(old, across_cov=model.across_cov, within_cov=model.within_cov)


def weighted_likelihood(task: Task, alpha: Alpha) -> Backend:
    """Section 3.3, equation 5: EM on both domains, each speaker weighted by its domain's alpha / N."""
    inside, outside, weight = task.in_domain, task.out_of_domain, task.capped(alpha.within)
    assert outside is not None
    # If the old domain is also too small to give a full Lambda, the old model's Lambda serves as a prior.
    dim = task.model.chain.dim
    share = (
        (1 - weight) * dim / (dim + outside.num_utterances) * plda.within_is_singular(outside, task.model.within_cov)
    )

    def step(model: Plda) -> tuple[Plda, float]:
        accumulator = plda.accumulate(model, inside, weight / inside.num_utterances)
        accumulator += plda.accumulate(model, outside, (1 - weight) / outside.num_utterances)
        return plda.with_prior(model, plda.update(accumulator), accumulator, task.model.within_cov, share)

    start = Plda.from_covs(*task.interpolated(Alpha(weight, weight)), task.model.rank)
    model = plda.iterate(step, start, task.num_iters)
    return replace(task.model, across_cov=model.across_cov, within_cov=model.within_cov)


def require_suitable(model: Backend, method: str | Method, has_out_of_domain: bool) -> None:
    declared = find_method(method)
    method = declared.name
    if model.scoring == "cosine" and method != "recenter":
        raise SpkrecError("a cosine model has no covariances to adapt. Use `method` recenter, or train a PLDA model.")
    if declared.needs_full_rank and model.rank < model.chain.dim:
        raise SpkrecError(
            f"`method` {method} needs a full-rank model, and this one has rank {model.rank} of {model.chain.dim}. "
            "Train a two-cov model, or use `method` interpolate."
        )
    if "out_of_domain" in declared.settings and not has_out_of_domain:
        raise SpkrecError(f"{method} trains again on the old vectors. Give them and their labels as `out_of_domain`.")


def adapt(task: Task, method: str | Method, alpha: Alpha) -> Backend:
    """Apply a method. Alpha 0 gives the model as it was."""
    return find_method(method).function(task, alpha) if any(alpha) else task.model


def out_of_domain_stats(model: Backend, data: Labelled) -> SpeakerStats:
    """The old domain's statistics as training saw them: centred on their own mean, with the model's whitening."""
    vectors = model.chain.prepare(data.vectors)
    center = vectors.mean(axis=0, dtype=np.float64, where=(data.speakers != UNLABELLED)[:, None])
    return speaker_stats(data, replace(model, chain=replace(model.chain, center=center)).centred)
