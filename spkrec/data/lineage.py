"""Which front end and models made some data, so that results of different ones are never mixed."""

from collections.abc import Mapping
from typing import Protocol

from spkrec.errors import SpkrecError

STAGES = {
    "extractor": "neural extractor",
    "frontend": "front end",
    "ubm": "UBM",
    "tvm": "i-vector extractor",
    "backend": "back end",
    "system": "system",
}

Lineage = dict[str, str]  # the fingerprint of each stage


class Sourced(Protocol):
    @property
    def path(self) -> object: ...
    @property
    def lineage(self) -> Mapping[str, str]: ...


def common_lineage(*sources: Sourced) -> Lineage:
    """Refuse to combine things that came from different front ends or models. Other programs' files have no lineage."""
    lineage, holders = {}, {}
    for stage, name in STAGES.items():
        for source in sources:
            if stage not in source.lineage:
                continue
            if stage not in lineage:
                lineage[stage], holders[stage] = source.lineage[stage], source.path
            elif source.lineage[stage] != lineage[stage]:
                raise SpkrecError(
                    f"{source.path} was made with another {name} than {holders[stage]} "
                    f"({source.lineage[stage]}, not {lineage[stage]}). "
                    "Make one of them again to match; 'spkrec info' shows what made each."
                )
    return lineage
