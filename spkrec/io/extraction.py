"""Running the front end over recordings, and keeping track of the cuts that give no features."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import soundfile

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.frontend.dsp import resample
from spkrec.frontend.features import make_features
from spkrec.frontend.mfcc import Mfcc
from spkrec.io.audio import open_audio, read_blocks, sample_range
from spkrec.io.data_dir import Cut

LISTED_PROBLEMS = 200

Outcome = TypeVar("Outcome")
Problems = dict[str, str]  # what is wrong with the audio, by id


def _each_cut(
    recording: Sequence[Cut], action: Callable[[soundfile.SoundFile, Cut], Outcome]
) -> tuple[dict[str, Outcome], Problems]:
    """Open a recording once. A fault is noted and not raised, so that the user hears of all faults together."""
    outcomes, problems = {}, {}
    try:
        with open_audio(recording[0]) as audio:
            for cut in recording:
                try:
                    outcomes[cut.id] = action(audio, cut)
                except SpkrecError as error:
                    problems[cut.id] = str(error)
    except SpkrecError as error:
        problems = {cut.id: str(error) for cut in recording}
    return outcomes, problems


def header_problems(recordings: Iterable[Sequence[Cut]], rate: int) -> Problems:
    """What the headers alone can tell. No pipe is run."""
    problems: Problems = {}
    for recording in recordings:
        if not recording[0].is_pipe:
            problems |= _each_cut(recording, lambda audio, cut: sample_range(audio, cut, rate))[1]
    return problems


def extract(recording: Sequence[Cut], mfcc: Mfcc) -> tuple[dict[str, Array | str], Problems]:
    """For each readable cut, its features or the reason why it has none."""

    def features(audio: soundfile.SoundFile, cut: Cut) -> Array | str:
        blocks = read_blocks(audio, sample_range(audio, cut, mfcc.settings.rate), cut.channel)
        cepstra, log_energy = mfcc(resample(blocks, audio.samplerate, mfcc.settings.rate))
        if not len(cepstra):
            return "too short for one frame"
        frames = make_features(cepstra, log_energy, mfcc.settings)
        return frames if len(frames) else "silence, with no voiced frame"

    return _each_cut(recording, features)


def refuse_problems(data: Path, cuts: list[Cut], problems: Problems) -> None:
    if lines := [f"  {cut.id} ({cut.source}): {problems[cut.id]}" for cut in cuts if cut.id in problems]:
        more = [f"  and {len(lines) - LISTED_PROBLEMS:,} more"] * (len(lines) > LISTED_PROBLEMS)
        heading = (
            f"{data}: {len(lines):,} of {len(cuts):,} utterances cannot be read. Mend them, or add --skip-unreadable."
        )
        raise SpkrecError("\n".join([heading, *lines[:LISTED_PROBLEMS], *more]))
