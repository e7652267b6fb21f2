"""Where a data directory keeps the audio that spkrec makes for it."""

import re
from pathlib import Path

from spkrec.data.ids import fingerprint
from spkrec.errors import SpkrecError


def audio_path(folder: Path, utterance: str, suffix: str = "") -> Path:
    """An id may hold anything, so a file's name keeps only its plain characters, and a hash of the whole."""
    plain = re.sub(r"[^A-Za-z0-9-]", "_", utterance)[-80:]
    return folder / "audio" / f"{plain}{suffix}-{fingerprint(utterance)[:12]}.wav"


def require_outside(output: Path, originals: Path) -> None:
    if output.resolve().is_relative_to(originals.resolve()) and not (originals / "wav.scp").exists():
        raise SpkrecError(
            f"{output} is inside the folder of audio, so its copies would join the originals. Name another."
        )
