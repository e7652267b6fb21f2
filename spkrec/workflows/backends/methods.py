"""Finding the adaptation method that a caller names: one of ours, or a function of their own."""

import importlib.util
import sys
from pathlib import Path

from spkrec.backend.methods import Method, find_method, own_file_and_function
from spkrec.backend.own_methods import OwnFunction, fault_of, own_method
from spkrec.errors import SpkrecError

AnyMethod = str | OwnFunction


def as_method(method: AnyMethod) -> Method:
    """`method` is a name, a function, or FILE.py:FUNCTION. The last runs that file, so no data file may name it."""
    if callable(method):
        return own_method(method, getattr(method, "__name__", "own"))
    file, name = own_file_and_function(str(method))
    return own_method(_function_in(Path(file), name), name) if file else find_method(method)


def code_of(method: str) -> str:
    """The bytes of a method's own file, for a fingerprint. One of ours has none."""
    file, _ = own_file_and_function(method)
    return Path(file).read_bytes().hex() if file else ""


def _function_in(path: Path, name: str) -> OwnFunction:
    spec = importlib.util.spec_from_file_location(f"spkrec_own_{path.stem}", path)
    if spec is None or not path.is_file():
        raise SpkrecError(f"{path} is not a Python file. Name your own `method` as FILE.py:FUNCTION.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # dataclasses look their module up there
    try:
        # From the source each time: Python's cache misses an edit that keeps the size, within one second.
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise SpkrecError(f"cannot load the method {name}: {fault_of(error)}") from error
    if not callable(function := getattr(module, name, None)):
        raise SpkrecError(f"{path} has no function {name!r}. Name your own `method` as FILE.py:FUNCTION.")
    return function
