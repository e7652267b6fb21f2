"""The one exception that means "the user can mend this", and helpers to word it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

log = logging.getLogger(__name__)


class SpkrecError(Exception):
    """A mistake in the input. The message says where, why and what to do."""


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
def concerning(subject: object) -> Iterator[None]:
    """Put a file name or id before errors from code that sees only arrays."""
    try:
        yield
    except SpkrecError as error:
        raise SpkrecError(f"{subject}: {error}") from None


def first_few(items: Sequence[str], limit: int = 3) -> str:
    """'a, b, c and 5 more'."""
    shown = ", ".join(item[:200] for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def size_that_fits(option: str, asked: int | None, default: int, most: int, data: str) -> int:
    """A default shrinks to what the data supports; a value that the user gave is refused."""
    if not most or (asked and asked > most):
        remedy = f"Give at most {most}." if most else "Give more data."
        raise SpkrecError(f"{option} {asked or default} is more than {data} support. {remedy}")
    if not asked and default > most:
        log.info("%s is %d, the most that %s support (the default is %d)", option, most, data, default)
    return asked or min(default, most)
