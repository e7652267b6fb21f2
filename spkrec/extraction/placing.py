"""Finding the speakers of an RTTM in their recording."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from spkrec.arrays import Array, covers
from spkrec.diarization.turns import Voice, alone
from spkrec.errors import SpkrecError
from spkrec.frontend import sides
from spkrec.frontend.tape import Tape
from spkrec.io.audio import OVERSHOOT_SECONDS


def on_their_sides(speakers: Sequence[Voice], tapes: Mapping[int | None, Tape]) -> list[Voice]:
    """Each speaker with the key of their tape as the channel, and with only the times when they are alone on it."""
    seconds = max(tape.seconds for tape in tapes.values())
    last = max(speaker.times.max() for speaker in speakers)
    if last > seconds + OVERSHOOT_SECONDS:
        raise SpkrecError(f"it ends at {seconds:.2f} s, but a turn at {last:.2f} s. Is it the right RTTM?")

    # A program that mixes the channels writes the first one for everybody. Then the sound itself must tell.
    are_channels_told = any(speaker.channel for speaker in speakers)
    times: dict[int | None, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    for speaker in speakers:
        is_told = are_channels_told and speaker.channel in tapes
        times[speaker.channel if is_told else _heard_side(speaker, tapes)][speaker.label].append(speaker.times)
    placed = []
    for side, own in times.items():
        each_alone = alone([np.concatenate(parts) for parts in own.values()])
        placed += [Voice(label, turns, side) for label, turns in zip(own, each_alone, strict=True)]
    return placed


def _heard_side(speaker: Voice, tapes: Mapping[int | None, Tape]) -> int | None:
    if len(tapes) == 1:
        return next(iter(tapes))
    steps = np.arange(0, speaker.times.max(), sides.STEP_SECONDS) + sides.STEP_SECONDS / 2
    return list(tapes)[sides.side_that_speaks([tape.levels for tape in tapes.values()], covers(speaker.times, steps))]
