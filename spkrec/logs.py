"""What the user sees while work goes on: notes and progress bars."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

_quiet = ContextVar("quiet", default=False)


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give a context variable a value inside a block. Other threads of the program are not affected."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def quietly() -> Any:
    """Silence the work inside a block, such as fitting models that will be thrown away."""
    return setting(_quiet, True)


class QuietableLog(logging.LoggerAdapter[logging.Logger]):
    """A logger that obeys `quietly`."""

    def __init__(self, name: str) -> None:
        super().__init__(logging.getLogger(name))

    def isEnabledFor(self, level: int) -> bool:
        return not _quiet.get() and super().isEnabledFor(level)


def progress(items: Iterable[Item], total: int, unit: str, size: Callable[[Item], int] = lambda _: 1) -> Iterator[Item]:
    """Pass `items` through, with a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", leave=False) as bar:
        for item in items:
            yield item
            bar.update(size(item))
