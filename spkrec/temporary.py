"""Temporary files. When their folder is full, the error names that folder, and not the file that was being read."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class TemporaryFolderError(OSError):
    """It is no `SpkrecError`, because no recording may be left out as unreadable for this reason."""


@contextmanager
def in_temporary_folder() -> Iterator[None]:
    """Put this around code that writes there."""
    try:
        yield
    except OSError as error:
        advice = "This is the temporary folder. Free some space there, or set TMPDIR to another folder"
        raise TemporaryFolderError(error.errno, f"{error.strerror}. {advice}", tempfile.gettempdir()) from None


class TemporaryFile(io.FileIO):
    """It has no name, and no buffer, so a library may also read it through its descriptor."""

    def __init__(self) -> None:
        with in_temporary_folder(), tempfile.TemporaryFile() as file:
            super().__init__(os.dup(file.fileno()), "r+")

    def write(self, content: Any) -> int:
        """Unlike a plain file without a buffer, it writes everything or fails."""
        view = memoryview(content).cast("B")
        written = 0
        with in_temporary_folder():
            while written < len(view):
                written += super().write(view[written:])
        return written
