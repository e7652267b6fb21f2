"""Hold FOLDER/.lock for as long as the process PID lives. Usage: lock.py FOLDER PID

Prints "locked", or why not. Many network disks ignore the system's locks, so the holder instead shows that it lives
by counting in the file. A lock whose count stands still was left by a crash, and is taken over.
"""

import hashlib
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from spkrec.errors import SpkrecError, reported

BEAT_SECONDS = 0.2
PATIENCE_SECONDS = 5


def create(path: Path, text: str) -> bool:
    with suppress(FileExistsError), path.open("x") as file:
        file.write(text)
        return True
    return False


def take(lock: Path, owner: str) -> None:
    while not create(lock, owner):
        with suppress(FileNotFoundError):  # its holder has just finished
            first, deadline = lock.read_text(), time.monotonic() + PATIENCE_SECONDS
            changes, last = 0, first
            while time.monotonic() < deadline:
                time.sleep(BEAT_SECONDS)
                changes, last = changes + ((now := lock.read_text()) != last), now
                if changes > 1:
                    raise SpkrecError(
                        f"another recipe ({last.partition(';')[0]}) is using {lock.parent}. "
                        "Wait until it ends, or name another folder."
                    )
            # Of several recipes that find the same dead lock, only the first may remove it.
            if create(claim := lock.with_suffix(f".{hashlib.sha256(last.encode()).hexdigest()[:8]}"), ""):
                if lock.read_text() == last:
                    lock.unlink()
                claim.unlink()


def hold(lock: Path, owner: str, recipe: int) -> None:
    beats = 0
    with suppress(OSError):
        while os.getppid() == recipe:
            with lock.open("r+") as file:
                if not file.read().startswith(owner):
                    return
                file.seek(len(owner))
                file.write(str(beats := beats + 1))
            time.sleep(BEAT_SECONDS)
        if lock.read_text().startswith(owner):
            lock.unlink()


if __name__ == "__main__":
    path, name = Path(sys.argv[1], ".lock"), f"process {sys.argv[2]} on {socket.gethostname()};"
    with reported():
        path.parent.mkdir(parents=True, exist_ok=True)
        take(path, name)
    os.setsid()  # Ctrl-Z stops the recipe, which still owns the folder
    print("locked", flush=True)
    hold(path.absolute(), name, int(sys.argv[2]))
