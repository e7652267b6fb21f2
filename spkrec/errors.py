"""The one exception that means "the user can correct this", and helpers to word it.

Code that Python users call too writes a setting's name in backticks, as in "`rank` 99 is too high". The command line
shows such a name as its flag.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

log = logging.getLogger(__name__)


class SpkrecError(Exception):
    """A mistake in the input. The message says where it is, why it is wrong, and what to do."""


def system_fault(error: OSError) -> str:
    return f"{error.filename or 'system'}: {error.strerror or error}."


@contextmanager
def reported() -> Iterator[None]:
    """End a recipe's script as a command would: in one message, with no traceback."""
    try:
        yield
    except SpkrecError as error:
        raise SystemExit(f"Error: {error}") from None
    except OSError as error:
        raise SystemExit(f"Error: {system_fault(error)}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


@contextmanager
def errors_about(subject: object) -> Iterator[None]:
    """Put a file name or an id before the errors of code that sees only arrays."""
    try:
        yield
    except SpkrecError as error:
        raise SpkrecError(f"{subject}: {error}") from None


def first_few(items: Sequence[str], limit: int = 3) -> str:
    """'a, b, c and 5 more'."""
    shown = ", ".join(item[:200] for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def size_that_fits(name: str, asked: int | None, default: int, most: int, reason: str) -> int:
    """A default is lowered to `most`, the largest size that the data supports. A size that the user gave is refused."""
    if not most or (asked and asked > most):
        remedy = f"Use {most} or less." if most else "Give more data."
        raise SpkrecError(f"`{name}` {asked or default} is too high: {reason}. {remedy}")
    if not asked and default > most:
        log.info("`%s` is %d instead of the usual %d, because %s", name, most, default, reason)
    return asked or min(default, most)


def require_between(low: float, high: float, **settings: float | None) -> None:
    """Refuse a setting that is not a number in this range. None means that it was not given."""
    for name, value in settings.items():
        if value is not None and (isinstance(value, str) or not low <= value <= high):
            raise SpkrecError(f"`{name}` is {value!r}. Give a number from {low:g} to {high:g}.")


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise SpkrecError(f"`{name}` is {value!r}. Choose one of {', '.join(choices)}.")
