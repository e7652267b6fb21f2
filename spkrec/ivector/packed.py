"""Symmetric float32 matrices stored as one triangle, in LAPACK's rectangular full packed format.

Half the entries means half the memory and half the work in every product over them. The routines are called
through ctypes because scipy's own wrappers hold the interpreter lock, which would leave threads idle.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack, lapack

from spkrec.arrays import Array
from spkrec.errors import SpkrecError


def size(order: int) -> int:
    return order * (order + 1) // 2


def unpack(packed: Array, order: int) -> Array:
    upper = lapack.dtfttr(order, packed)[0]
    return upper + np.triu(upper, 1).T


@functools.cache
def diagonal(order: int) -> Array:
    """Where the diagonal entries lie."""
    return np.flatnonzero(lapack.strttf(np.eye(order, dtype=np.float32))[0])


def add_gram(packed: Array, rows: Array) -> None:
    """packed += rows' rows."""
    count, order = rows.shape
    _call("ssfrk", b"N", b"U", b"N", order, count, 1.0, rows, order, 1.0, packed)


def factorise(packed: Array, order: int) -> float:
    """Overwrite a positive definite matrix by its Cholesky factor, and return its log determinant."""
    status = np.zeros(1, np.int32)
    _call("spftrf", b"N", b"U", order, packed, status)
    if status[0]:
        raise SpkrecError("the statistics are too large or too few for this rank. Lower `ivector_dim`.")
    return 2 * float(np.log(packed[diagonal(order)]).sum(dtype=np.float64))


def solve(factor: Array, rows: Array) -> None:
    """Overwrite each of `rows` by the matrix's inverse times it."""
    count, order = rows.shape
    _call("spftrs", b"N", b"U", order, count, factor, rows, order, np.zeros(1, np.int32))


def invert(factor: Array, order: int) -> None:
    """Overwrite a Cholesky factor by the inverse of its matrix."""
    _call("spftri", b"N", b"U", order, factor, np.zeros(1, np.int32))


def _call(name: str, *arguments: bytes | float | Array) -> None:
    _routine(name)(*map(_by_reference, arguments))


def _by_reference(value: bytes | float | Array) -> Any:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous and value.itemsize == 4
        return ctypes.c_void_p(value.ctypes.data)
    return value if isinstance(value, bytes) else _number_by_reference(value)


@functools.lru_cache(maxsize=64, typed=True)  # LAPACK only reads them, and the same few come for every utterance
def _number_by_reference(value: float) -> Any:
    return ctypes.byref(ctypes.c_float(value) if isinstance(value, float) else ctypes.c_int(value))


@functools.cache
def _routine(name: str) -> Any:
    capsule = cython_lapack.__pyx_capi__[name]
    label = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None)(address(capsule, label(capsule)))
