"""The page on which a user reviews people. Its markup, its style and its script are the files beside this one."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import fingerprint
from spkrec.diarization.turns import joined, total_seconds
from spkrec.reporting.files import PAGE_START
from spkrec.speakers.linking import Doubt

TIMELINE_STEPS = 200  # of one recording. A screen shows little more.


class ShownVoice(NamedTuple):
    recording: str
    label: str
    times: Array  # (turns, 2)
    clips: list[bytes]  # MP3


def review_page(title: str, voices: Sequence[ShownVoice], names: Mapping[str, str], doubts: Sequence[Doubt]) -> str:
    """`names` has the name of each label that is one."""
    lengths: dict[str, float] = {}
    for voice in voices:
        lengths[voice.recording] = max(lengths.get(voice.recording, 0), voice.times.max())
    numbers = {recording: number for number, recording in enumerate(lengths)}
    data = {
        # What was typed is kept under this, so it comes back only for the same voices.
        "id": fingerprint([(voice.recording, voice.label, voice.times) for voice in voices]),
        "recordings": list(lengths),
        "names": list(names.items()),
        "doubts": [doubt._asdict() for doubt in doubts],
        "voices": [
            {
                "recording": numbers[voice.recording],
                "label": voice.label,
                "seconds": round(total_seconds(voice.times), 1),
                "spans": _spans(voice.times / lengths[voice.recording]),
                "clips": [base64.b64encode(clip).decode() for clip in voice.clips],
            }
            for voice in voices
        ],
    }
    style, body, script = ((files(__name__) / f"page.{kind}").read_text("utf-8") for kind in ("css", "html", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # With this, the browser runs only our script, and loads nothing from anywhere.
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; media-src data:"
    as_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return (
        f'{PAGE_START}People in {escape(title)}</title><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<style>{style}</style></head><body>{body}<script type="application/json" id="data">{as_json}</script>'
        f"<script>{script}</script></body></html>\n"
    )


def _spans(shares: Array) -> list[list[float]]:
    """Turns (N, 2) as shares of their recording, widened to whole steps."""
    starts, ends = TIMELINE_STEPS * shares.T
    return (joined(np.column_stack([np.floor(starts), np.ceil(ends)])) / TIMELINE_STEPS).tolist()
