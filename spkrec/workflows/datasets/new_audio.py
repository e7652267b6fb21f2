"""Where a data directory keeps the audio that spkrec makes for it."""

import re
from pathlib import Path

from spkrec.data.ids import fingerprint
from spkrec.errors import SpkrecError

NAME_BYTES = 160  # of an id. With its suffixes, a name then stays under the 255 that file systems allow.


def audio_path(folder: Path, utterance: str, suffix: str = "") -> Path:
    """An id may hold anything. A file's name keeps its start, without the signs of a shell, and a hash of the whole."""
    plain = re.sub(r"[^A-Za-z0-9\u00a1-\U0010ffff-]", "_", utterance)
    plain = plain.encode(errors="ignore")[:NAME_BYTES].decode(errors="ignore")
    return folder / "audio" / f"{plain}{suffix}-{fingerprint(utterance)[:12]}.wav"


def require_outside(output: Path, originals: Path) -> None:
    if output.resolve().is_relative_to(originals.resolve()) and not (originals / "wav.scp").exists():
        raise SpkrecError(
            f"{output} is inside the folder of audio, so its copies would join the originals. Name another."
        )
