"""The one exception that means "the user can mend this", and helpers to word it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class SpkrecError(Exception):
    """A mistake in the input. The message says where, why and what to do."""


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
