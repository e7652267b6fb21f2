"""The ready-made system: a back end for the network campplus, which ships in this package.

Every other system inherits from it the models that protect it on unfamiliar audio. A system on resnet34 inherits them
from a second such back end. A system on any other network gets a rougher model, which needs no knowledge of it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.backend.space import Space
from spkrec.data.lineage import SIGNATURE, Lineage, is_same_network
from spkrec.decisions.judge import Judge
from spkrec.decisions.strangers import StrangerModel
from spkrec.speakers.voice_model import VoiceModel
from spkrec.store.contents import loading
from spkrec.store.files import is_hdf5
from spkrec.system import storage

NAME = "default"  # it stands for this system wherever a path does
NETWORK = "campplus"
FILE = Path(__file__).with_name("default.h5")
RESNET_FILE = Path(__file__).with_name("resnet34.h5")
OTHER_NETWORKS = "other_networks_"  # FILE also holds their model of strangers, under this prefix

# A network's vectors hardly vary in a quarter of their directions. Its speakers have up to 7% of their variance there,
# and those of any other extractor 25%, because they do not share its axes.
QUIET_DIRECTIONS = 0.25
MOST_QUIET_VARIANCE = 0.13


def is_named(path: Path) -> bool:
    """A system's file that happens to have this name comes first."""
    return str(path) == NAME and not is_hdf5(path)


def share_for(space: Space, lineage: Lineage) -> storage.Inherited:
    """What a system with this space inherits. It gets more if its network is a known one."""
    for ready in map(_loaded, (FILE, RESNET_FILE)):
        if ready.is_its_network(space.across_cov, lineage):
            return storage.Inherited(ready.judge.model, ready.judge.second_opinion, ready.voice_model)
    return storage.Inherited(_model_for_other_networks(), None, VoiceModel.of_space(space))


class _Shipped(NamedTuple):
    judge: Judge
    voice_model: VoiceModel
    signature: str

    def is_its_network(self, speakers_cov: Array, lineage: Lineage) -> bool:
        """Vectors from another program do not say which network made them, but their covariance does."""
        if SIGNATURE in lineage:
            return is_same_network(self.signature, lineage[SIGNATURE])
        space = self.judge.fusion.describer.space
        if "tvm" in lineage or speakers_cov.shape != space.across_cov.shape:
            return False
        _, axes = np.linalg.eigh(space.within_cov + space.across_cov)
        quiet = axes[:, : int(QUIET_DIRECTIONS * len(axes))]
        return bool(np.trace(quiet.T @ speakers_cov @ quiet) < MOST_QUIET_VARIANCE * np.trace(speakers_cov))


@cache
def _loaded(path: Path) -> _Shipped:
    with loading(path, "system") as (archive, contents):
        return _Shipped(*storage.restore(contents), archive.stamp.lineage[SIGNATURE])


@cache
def _model_for_other_networks() -> StrangerModel:
    with loading(FILE, "system") as (_, contents):
        return storage.restore_model(OTHER_NETWORKS, contents)
