"""A model, a system or a gallery in memory. Whatever is taken from it is checked, and so is whatever is written."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.store.archive import Archive, Stamp, create, read_whole


class Damaged(Exception):
    """Something is missing from a file, or does not fit the rest of it."""


class Contents:
    """The settings and the arrays of one file."""

    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        self.settings = settings
        self.arrays = arrays
        self._sizes: dict[str, int] = {}

    def array(self, name: str, shape: str, may_hold_nan: bool = False) -> Array:
        """Numbers of a shape such as "C F" or "3 D". A letter stands for the same size in every array of the file."""
        values = self._dataset(name, shape)
        if values.dtype.kind not in "fiu":
            raise Damaged(f"'{name}' does not hold numbers")
        if np.isinf(values).any() or (not may_hold_nan and np.isnan(values).any()):
            raise Damaged(f"'{name}' holds NaN or infinity")
        return values

    def texts(self, name: str, shape: str) -> list[str]:
        values = self._dataset(name, shape)
        if values.dtype.kind != "O":
            raise Damaged(f"'{name}' does not hold text")
        return values.tolist()

    def setting(self, name: str, kind: Any) -> Any:
        """A setting of a type such as `bool` or `float | None`."""
        if name not in self.settings:
            raise Damaged(f"the setting '{name}' is missing")
        if not isinstance(self.settings[name], kind):
            raise Damaged(f"the setting '{name}' has the wrong type")
        return self.settings[name]

    def part(self, prefix: str, settings: Mapping[str, Any]) -> "Contents":
        """The arrays whose names begin with `prefix`, as a model of their own."""
        arrays = {name.removeprefix(prefix): values for name, values in self.arrays.items() if name.startswith(prefix)}
        return Contents(settings, arrays)

    def joined(self, other: "Contents") -> "Contents":
        return Contents({**self.settings, **other.settings}, {**self.arrays, **other.arrays})

    def _dataset(self, name: str, shape: str) -> Array:
        if name not in self.arrays:
            raise Damaged(f"'{name}' is missing")
        values = np.asarray(self.arrays[name])
        symbols = shape.split()
        expected = tuple(
            int(symbol) if symbol.isdigit() else self._sizes.setdefault(symbol, size)
            for symbol, size in zip(symbols, values.shape, strict=False)
        )
        if values.ndim != len(symbols) or values.shape != expected:
            raise Damaged(f"'{name}' has the shape {values.shape}, which does not fit the rest")
        return values


@contextmanager
def loading(path: Path, *kinds: str) -> Iterator[tuple[Archive, Contents]]:
    """Read a whole file. Inside the block, whatever is missing from it or unfit ends in one message."""
    archive, arrays = read_whole(path, *kinds)
    with checking(path):
        yield archive, Contents(archive.stamp.settings, arrays)


@contextmanager
def checking(path: Path | str) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        raise SpkrecError(f"{path} is damaged: {error}. Restore it from a copy, or make it again.") from None


def save_checked(
    path: Path, stamp: Stamp, arrays: Mapping[str, Array], read: Callable[[Contents], object], force: bool = False
) -> None:
    """Write a model, but only if its reader `read` accepts it. So we never write a file that we could not load."""
    try:
        read(Contents(stamp.settings, arrays))
    except Damaged as error:
        raise SpkrecError(
            f"{path} was not written, because the data gave no usable model: {error}. "
            "Check that the data varies, and is not copies of a few recordings."
        ) from None
    with create(path, stamp, force=force) as writer:
        for name, values in arrays.items():
            writer.put(name, values)
