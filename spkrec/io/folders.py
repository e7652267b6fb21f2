"""Listing the files in a folder of the user's."""

import os
from collections import deque
from pathlib import Path

from spkrec.errors import first_few
from spkrec.logs import QuietableLog

log = QuietableLog(__name__)


def files_below(folder: Path) -> list[Path]:
    """The files at any depth, relative to `folder`, and without hidden ones.

    Links to folders are followed, but each folder is read once: under its own name if it has one here. Otherwise a
    loop would never end, and a second name for a speaker's folder would make two people of one.
    """
    files: list[Path] = []
    skipped: list[str] = []
    visited: set[Path] = set()
    root = folder.resolve()
    waiting = deque([Path()])  # real folders are taken from the left, before the links on the right
    while waiting:
        relative = waiting.popleft()
        real = (folder / relative).resolve()
        if real in visited or real in root.parents:
            skipped.append(str(relative))
            continue
        visited.add(real)
        for entry in sorted(os.scandir(folder / relative), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(relative / entry.name)
            elif entry.is_symlink() and Path(entry).is_dir():
                waiting.append(relative / entry.name)
            else:
                files.append(relative / entry.name)
    if skipped:
        log.warning(
            "%s: skipped links that lead back, or to a folder that is read anyway: %s", folder, first_few(skipped)
        )
    return sorted(files)
