"""Ids: checking them, and telling the user which ones are missing."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from spkrec.errors import SpkrecError, first_few


def fingerprint(*parts: object) -> str:
    """A short hash of anything that JSON can hold, and of arrays."""

    def plain(part: object) -> str:
        return (
            hashlib.sha256(np.ascontiguousarray(part).data).hexdigest() if isinstance(part, np.ndarray) else str(part)
        )

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=plain).encode()).hexdigest()[:16]


def as_id(text: str) -> str:
    """A name or a path, with _ for each character that would split a line of a list."""
    return re.sub(r'[\s,;"]', "_", text)


def require_unique(ids: Sequence[str], source: object) -> None:
    if len(set(ids)) < len(ids):
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        raise SpkrecError(f"{source}: repeated id {first_few(repeated)}. Give each entry its own id.")


def require_single_words(ids: Iterable[str], source: object) -> None:
    if spaced := [repr(name) for name in ids if name.split() != [name]]:
        raise SpkrecError(f"{source}: ids cannot be empty or hold spaces: {first_few(spaced)}. Rename them.")


def ids_of_sides(sides: Sequence[tuple[str, str]], known: Container[str] = ()) -> list[str]:
    """An id for each (segment, side) of a NIST list.

    It is SEGMENT-SIDE if that id is known, or if the list uses both sides of the segment. Otherwise it is SEGMENT.
    """
    num_sides = Counter(segment for segment, _ in set(sides))
    return [
        full if (full := f"{segment}-{side}") in known or num_sides[segment] > 1 else segment for segment, side in sides
    ]


def near_miss(wanted: Sequence[str], known: Iterable[str]) -> str:
    """A sentence about an id that is only spelt differently, as spreadsheets and file systems do; or nothing."""

    def plain(name: str) -> str:
        name = unicodedata.normalize("NFC", name).casefold()
        return name.removesuffix(PurePosixPath(name).suffix).lstrip("0")

    suspects = {plain(name): name for name in wanted[:20]}
    for name in known:
        if plain(name) in suspects:
            return f" Ids must match exactly: {suspects[plain(name)]} is not {name}."
    return ""


def missing_ids(wanted: Sequence[str], known: Collection[str], left_out: Mapping[str, str]) -> str:
    """The first few, each with the reason if an earlier stage left it out."""
    shown = [f"{name} (left out: {left_out[name]})" if name in left_out else name for name in wanted]
    return f"{first_few(shown)}.{near_miss(wanted, known)}"
