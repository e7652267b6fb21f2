"""The ready-made system: a back end for the network campplus, which ships in this package."""

from functools import cache
from pathlib import Path

import numpy as np

from spkrec.data.lineage import SIGNATURE, Lineage, is_same_network
from spkrec.decisions.judge import Judge
from spkrec.store.contents import loading
from spkrec.store.files import is_hdf5
from spkrec.system import storage

NAME = "default"  # it stands for this system wherever a path does
NETWORK = "campplus"
FILE = Path(__file__).with_name("default.h5")

# The network's vectors hardly vary in a quarter of their directions. Its speakers have about 7% of their variance
# there, and those of any other extractor 25%, because they do not share its axes.
QUIET_DIRECTIONS = 0.25
MOST_QUIET_VARIANCE = 0.13


def is_named(path: Path) -> bool:
    """A system's file that happens to have this name comes first."""
    return str(path) == NAME and not is_hdf5(path)


@cache
def _loaded() -> tuple[Judge, str]:
    with loading(FILE, "system") as (archive, contents):
        return storage.restore(contents), archive.stamp.lineage[SIGNATURE]


def second_opinion(judge: Judge, lineage: Lineage) -> Judge | None:
    """The ready-made system, if it knows the vectors of this other one."""
    if judge.familiarity is None or "tvm" in lineage:
        return None
    ready, signature = _loaded()
    if SIGNATURE in lineage:
        return ready if is_same_network(signature, lineage[SIGNATURE]) else None
    return ready if _share_axes(ready, judge) else None


def _share_axes(ready: Judge, other: Judge) -> bool:
    """Vectors from another program do not say which network made them, but their covariance does."""
    own = ready.fusion.describer.space
    speakers_cov = other.fusion.describer.space.across_cov
    if speakers_cov.shape != own.across_cov.shape:
        return False
    _, axes = np.linalg.eigh(own.within_cov + own.across_cov)
    quiet = axes[:, : int(QUIET_DIRECTIONS * len(axes))]
    return bool(np.trace(quiet.T @ speakers_cov @ quiet) < MOST_QUIET_VARIANCE * np.trace(speakers_cov))
