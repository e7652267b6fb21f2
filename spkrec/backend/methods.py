"""The list of adaptation methods. To add a method to spkrec, write its function and add one line here.

This module loads no numerical library, because the command line reads it to print its help.
"""

import importlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from spkrec.errors import SpkrecError, require_choice

ALPHAS = ("alpha", "alpha_within")
AUTO = "auto"  # the default: `interpolate`, or the PLDA near the cosine if that is as good


@dataclass(frozen=True)
class Method:
    """A method with an alpha is a function of (Task, Alpha). Any other is a function of (model, vectors, settings)."""

    name: str
    function: Callable[..., Any]
    needs_labels: bool
    settings: tuple[str, ...] = ALPHAS
    needs_full_rank: bool = False
    has_alpha: bool = True  # held-out speakers can choose it. Without labels, the caller may give clusters instead.


def _ours(location: str) -> Callable[..., Any]:
    """A function of this package, which is imported when it is first called."""
    module, name = location.split(".")
    return lambda *args, **kwargs: getattr(importlib.import_module(f"{__package__}.{module}"), name)(*args, **kwargs)


_LIST = (
    Method(AUTO, _ours("adaptation.interpolate"), False, ()),
    Method("interpolate", _ours("adaptation.interpolate"), True),
    Method("weighted-likelihood", _ours("adaptation.weighted_likelihood"), True, ("alpha", "out_of_domain")),
    Method("map", _ours("adaptation.approximate_map"), True, needs_full_rank=True),
    Method("variational", _ours("adaptation.variational"), True, needs_full_rank=True),
    Method("recenter", _ours("unsupervised.keep_covariances"), False, (), has_alpha=False),
    Method("kaldi", _ours("unsupervised.kaldi"), False, ("within_covar_scale", "between_covar_scale"), has_alpha=False),
    Method("coral-plus", _ours("unsupervised.coral_plus"), False, has_alpha=False),
    Method("cluster", _ours("adaptation.interpolate"), False),
)
METHODS = {method.name: method for method in _LIST}
WITH_LABELS = tuple(method.name for method in _LIST if method.needs_labels)
WITHOUT_LABELS = tuple(name for name in METHODS if name not in (AUTO, *WITH_LABELS))


def find_method(method: str | Method, given: Collection[str] = ()) -> Method:
    """The method of this name. A setting in `given` that it would ignore is refused."""
    if isinstance(method, str):
        require_choice("method", method, list(METHODS))
        method = METHODS[method]
    # The old domain's data is harmless where it is not needed, so that one line can loop over all methods.
    for setting in set(given) - {*method.settings, "out_of_domain"}:
        raise SpkrecError(f"`method` {method.name} does not take `{setting}`. Leave it out, or change the method.")
    return method


def own_file_and_function(method: str) -> tuple[str, str]:
    """The two parts of FILE.py:FUNCTION. The name of one of our methods has no file, so that part is empty."""
    file, _, function = method.rpartition(":")
    return file, function
