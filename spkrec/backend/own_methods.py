"""A researcher's own adaptation method: what its function is given, and the checks on what it returns."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from spkrec.arrays import Array, positive_definite, symmetric
from spkrec.backend.adaptation import Alpha, Task
from spkrec.backend.methods import METHODS, Method
from spkrec.backend.model import Backend
from spkrec.errors import SpkrecError

ROUNDING = 1e-6  # of the largest entry. A covariance may be this far from symmetric, or from semi-definite.


class Adaptation:
    """What your own adaptation method is given. Everything is after the model's transforms, in d dimensions.

    `old_across` and `old_within` (d, d) are the old domain's covariances of speakers, and of one speaker's utterances.
    `new_across` and `new_within` are those of a PLDA that is trained on the new domain's labelled vectors.
    `vectors` (N, d) are all of the new domain's vectors, and `speakers` (N,) their numbers, with -1 for no label.
    """

    def __init__(self, task: Task) -> None:
        assert task.data is not None
        self._task, self._data = task, task.data
        # Copies, because a method may change its inputs, and they are used again for the next alpha.
        self.old_across = task.model.across_cov.copy()
        self.old_within = task.model.within_cov.copy()
        self.speakers = task.data.speakers.copy()

    @cached_property
    def vectors(self) -> Array:
        return self._task.model.centred(self._data.vectors.astype(np.float64))

    @cached_property
    def new_across(self) -> Array:
        return self._task.in_domain_model.across_cov

    @cached_property
    def new_within(self) -> Array:
        return self._task.in_domain_model.within_cov.copy()


OwnFunction = Callable[[Adaptation, float], tuple[Array, Array]]


def own_method(function: OwnFunction, name: str) -> Method:
    if name in METHODS:
        raise SpkrecError(f"spkrec has a method called {name}, and a table must tell them apart. Rename your function.")

    def adapt(task: Task, alpha: Alpha) -> Backend:
        try:
            result = function(Adaptation(task), float(alpha.across))
        except (Exception, SystemExit) as error:  # sys.exit(0) there must not pass for success
            raise SpkrecError(f"the method {name} failed at alpha {alpha.across:g}: {fault_of(error)}") from error
        across_cov, within_cov = _checked(result, task.model.chain.dim, f"at alpha {alpha.across:g}, the method {name}")
        rank = max(int(np.linalg.matrix_rank(across_cov, hermitian=True)), 1)
        return replace(task.model, across_cov=across_cov, within_cov=within_cov, rank=rank)

    return Method(name, adapt, needs_labels=False, settings=("alpha",))


def fault_of(error: BaseException) -> str:
    """An error in a user's code, with the first line of theirs that led to it."""
    theirs = [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if not frame.filename.startswith("<")]
    place = "".join(f"{frame.filename}, line {frame.lineno}: " for frame in theirs[:1])
    return f"{place}{type(error).__name__} ({error})"


def _checked(result: object, dim: int, subject: str) -> tuple[Array, Array]:
    try:
        covs = np.asarray(result, np.float64)
    except (TypeError, ValueError):
        covs = np.empty(0)
    if covs.shape != (2, dim, dim):
        raise SpkrecError(
            f"{subject} did not return two matrices of {dim} x {dim}. Return the across-class covariance, and then the "
            "within-class one."
        )
    tolerance = ROUNDING * np.abs(covs).max()
    if not np.isfinite(covs).all() or np.abs(covs - covs.mT).max() > tolerance:
        raise SpkrecError(f"{subject} returned a matrix that is not finite and symmetric. Check its arithmetic.")
    across_cov, within_cov = map(symmetric, covs)
    if not (positive_definite(within_cov) and positive_definite(across_cov + tolerance * np.eye(dim))):
        raise SpkrecError(
            f"{subject} returned a negative variance, or a singular within-class covariance. Mix in a little of the "
            "old covariances."
        )
    if not across_cov.any():
        raise SpkrecError(f"{subject} returned an across-class covariance of zero, which makes all scores equal.")
    return across_cov, within_cov
