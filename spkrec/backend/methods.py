"""The list of adaptation methods. To add a method, write its function and add one line here.

This module loads no numerical library, because the command line reads it to print its help.
"""

import importlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from spkrec.errors import SpkrecError, require_choice

ALPHAS = ("alpha", "alpha_within")


@dataclass(frozen=True)
class Method:
    """A method with labels is a function of (Task, Alpha). One without is a function of (model, vectors, settings)."""

    location: str  # module and function, in this package
    needs_labels: bool
    settings: tuple[str, ...] = ALPHAS
    needs_full_rank: bool = False
    guesses_labels: bool = False  # its caller clusters the vectors, and it then works as a method with labels

    @property
    def function(self) -> Callable[..., Any]:
        module, name = self.location.split(".")
        return getattr(importlib.import_module(f"{__package__}.{module}"), name)


METHODS = {
    "interpolate": Method("adaptation.interpolate", True),
    "weighted-likelihood": Method("adaptation.weighted_likelihood", True, ("alpha", "out_of_domain")),
    "map": Method("adaptation.approximate_map", True, needs_full_rank=True),
    "variational": Method("adaptation.variational", True, needs_full_rank=True),
    "recenter": Method("unsupervised.keep_covariances", False, ()),
    "kaldi": Method("unsupervised.kaldi", False, ("within_covar_scale", "between_covar_scale")),
    "coral-plus": Method("unsupervised.coral_plus", False),
    "cluster": Method("adaptation.interpolate", False, guesses_labels=True),
}
WITH_LABELS = tuple(name for name, method in METHODS.items() if method.needs_labels)
WITHOUT_LABELS = tuple(name for name in METHODS if name not in WITH_LABELS)


def find_method(name: str, given: Collection[str] = ()) -> Method:
    """The method of this name. A setting in `given` that it would ignore is refused."""
    require_choice("method", name, list(METHODS))
    # The old domain's data is harmless where it is not needed, so that one line can loop over all methods.
    for setting in set(given) - {*METHODS[name].settings, "out_of_domain"}:
        raise SpkrecError(f"`method` {name} does not take `{setting}`. Leave it out, or change the method.")
    return METHODS[name]
