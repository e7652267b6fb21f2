"""MATLAB's files, and other programs' HDF5 files, as arrays by name."""

import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import h5py
import numpy as np
import scipy

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.resources import require_memory
from spkrec.store.files import head

ERRORS = (OSError, ValueError, TypeError, KeyError, IndexError, RuntimeError, NotImplementedError, zlib.error)
Named = Iterator[tuple[str, Array]]


def is_matlab(path: Path) -> bool:
    """By its first bytes, because Kaldi's matrices end in .mat too."""
    return path.is_file() and head(path, 6) == b"MATLAB"


def read_named_arrays(path: Path) -> dict[str, Array]:
    """Text comes as an array of strings. A field of a structure, or of a group, is named 'outer/inner'."""
    try:
        if h5py.is_hdf5(path):  # so is a MATLAB file of version 7.3
            with h5py.File(path, "r", locking=False) as file:
                return dict(_from_hdf5(path, file, set()))
        return dict(_from_matlab(path))
    except ERRORS as error:
        raise SpkrecError(f"{path} is truncated or damaged ({error}). Save or copy it again.") from None


def _from_matlab(path: Path) -> Named:
    try:
        return _flattened(scipy.io.loadmat(path, simplify_cells=True), "")
    except scipy.io.matlab.MatReadError as error:
        raise ValueError(error) from None


def _flattened(variables: Mapping[str, object], prefix: str) -> Named:
    for name, value in variables.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}/")
        elif not name.startswith("__"):
            array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
            is_text = array.dtype.kind in "OU" and all(isinstance(item, str) for item in array.flat)
            yield prefix + name, np.char.strip(array.astype(str)) if is_text else array


def _from_hdf5(path: Path, group: h5py.Group, seen: set[object]) -> Named:
    seen.add(group.id)  # a group may hold itself
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise _refers_elsewhere(path, name)
        member = group[name]
        if isinstance(member, h5py.Dataset):
            yield member.name.lstrip("/"), _array_of(path, member)
        elif not name.startswith("#") and member.id not in seen:  # MATLAB keeps the contents of cells in #refs#
            yield from _from_hdf5(path, member, seen)


def _array_of(path: Path, dataset: h5py.Dataset) -> Array:
    if dataset.external or dataset.is_virtual:
        raise _refers_elsewhere(path, dataset.name)
    require_memory(dataset.nbytes, str(path), "Use a subset.")
    if h5py.check_string_dtype(dataset.dtype):
        return np.asarray(dataset.asstr("utf-8")[()], str)
    if "MATLAB_class" not in dataset.attrs:
        return np.asarray(dataset[()])
    array, kind = np.transpose(dataset[()]), dataset.attrs["MATLAB_class"]  # MATLAB stores columns first
    if kind == b"char":
        return np.array(["".join(map(chr, row)).strip() for row in array]).squeeze()
    if kind == b"cell":
        cells = [dataset.file[reference] for reference in array.flat]
        if all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells):
            return np.array([_array_of(path, cell) for cell in cells])
    return array.squeeze()


def _refers_elsewhere(path: Path, name: str) -> SpkrecError:
    return SpkrecError(f"{path} does not hold {name!r} itself, but refers to another file or place. Save it whole.")
