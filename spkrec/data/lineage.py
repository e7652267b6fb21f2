"""Which front end and models made some data, so that results of different ones are never mixed."""

import base64
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError

STAGES = {
    "extractor": "neural extractor",
    "frontend": "front end",
    "ubm": "UBM",
    "tvm": "i-vector extractor",
    "backend": "back end",
    "system": "system",
}

# A network is the same network if it gives the same vectors, whatever its bytes or its precision. So beside the hash
# of its file, under "extractor", a lineage holds its signature: its vector of one fixed signal.
SIGNATURE = "network"
# The distance of two signatures, as a share of their length. 8-bit arithmetic gives 0.25, and another network 1.4.
SAME_NETWORK = 0.4
SCORING_STAGES = ("backend", "system")  # the other stages make the vectors

Lineage = dict[str, str]  # the fingerprint of each stage


class Sourced(Protocol):
    @property
    def path(self) -> object: ...
    @property
    def lineage(self) -> Mapping[str, str]: ...


def signature(family: str, vector: Array) -> str:
    """A network's front end, and its vector of the fixed signal, as text."""
    return f"{family}:{base64.b64encode(vector.astype('<f4').tobytes()).decode()}"


def is_same_network(first: str, second: str) -> bool:
    """Compare two signatures."""
    first_family, _, first_text = first.partition(":")
    second_family, _, second_text = second.partition(":")
    if first_family != second_family or len(first_text) != len(second_text):
        return False
    try:
        one, other = (np.frombuffer(base64.b64decode(text), "<f4") for text in (first_text, second_text))
    except ValueError:
        return False
    return bool(np.linalg.norm(one - other) <= SAME_NETWORK * np.linalg.norm(one))


def exact_marks(lineage: Mapping[str, str]) -> Lineage:
    """The fingerprints, without the signature."""
    return {stage: mark for stage, mark in lineage.items() if stage != SIGNATURE}


def of_vectors(lineage: Mapping[str, str]) -> Lineage:
    """The stages that make vectors, without those that score them."""
    return {stage: mark for stage, mark in lineage.items() if stage not in SCORING_STAGES}


def common_lineage(*sources: Sourced) -> Lineage:
    """Refuse to combine things that came from different front ends or models. Other programs' files have no lineage."""
    lineage: Lineage = {}
    for place, source in enumerate(sources):
        for earlier in sources[:place]:
            if stage := differing_stage(earlier.lineage, source.lineage):
                raise SpkrecError(
                    f"{source.path} was made with another {STAGES[stage]} than {earlier.path}. "
                    "Make one of them again to match; 'spkrec info' shows what made each."
                )
        lineage = {**source.lineage, **lineage}
    return lineage


def differing_stage(first: Mapping[str, str], second: Mapping[str, str]) -> str | None:
    """The first stage that both know, and in which they differ. Two signatures count for more than two hashes."""
    shared = [stage for stage in STAGES if stage in first and stage in second]
    if SIGNATURE in first and SIGNATURE in second:
        if not is_same_network(first[SIGNATURE], second[SIGNATURE]):
            return "extractor"
        shared = [stage for stage in shared if stage != "extractor"]
    return next((stage for stage in shared if first[stage] != second[stage]), None)
