"""Joining an RTTM's speakers to a transcript."""

import logging
import re
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from spkrec.data.ids import as_id
from spkrec.diarization.transcripts import with_speakers
from spkrec.errors import SpkrecError, first_few
from spkrec.io.rttm import Rttm, read_rttm
from spkrec.io.transcripts import FORMS, read_transcript
from spkrec.store.files import write_noted

log = logging.getLogger(__name__)

SPACE_IN_A_NAME = re.compile(r"(?<=[^\W\d_])_(?=[^\W\d_])")  # RTTM has _ for it


def label_transcript(
    rttm: Path, transcript: Path, output: Path, recording: str | None = None, force: bool = False
) -> None:
    turns = read_rttm(rttm)
    name = _recording(turns, rttm, transcript, recording)
    voices = [
        voice._replace(label=turns.names.get(voice.label) or SPACE_IN_A_NAME.sub(" ", voice.label))
        for voice in turns.speakers[name]
    ]
    segments = with_speakers(read_transcript(transcript), voices)
    if alone := [f"{segment.start:.1f} s" for segment in segments if segment.speaker is None]:
        if len(alone) == len(segments):
            raise SpkrecError(f"nobody in {name} speaks at the times of {transcript}. Are they of one recording?")
        log.warning("nobody in %s speaks at %s, so those words have no speaker", name, first_few(alone))
    write_noted(output, FORMS[output.suffix.lower()](segments), "transcript", force)


def _recording(turns: Rttm, rttm: Path, transcript: Path, asked: str | None) -> str:
    """The one that was asked for, the only one, or the one after which the transcript is named."""
    names = list(turns.speakers)
    if not names:
        raise SpkrecError(f"{rttm} has no turns. Give the RTTM that 'spkrec diarize' wrote.")
    wanted = as_id(normalize("NFC", asked or transcript.stem))
    found = [name for name in names if name == wanted] or [name for name in names if PurePosixPath(name).name == wanted]
    if len(names) == 1 and not asked:
        found = names
    if len(found) != 1:
        problem = f"has no recording {asked!r}" if asked and not found else "has several recordings"
        raise SpkrecError(f"{rttm} {problem}. Choose one with `recording`: {first_few(names)}.")
    return found.pop()
