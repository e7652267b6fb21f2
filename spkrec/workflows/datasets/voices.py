"""A data directory with each voice of each conversation as an utterance."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory, Utterance
from spkrec.data.ids import as_id, require_unique
from spkrec.data.labels import Labels
from spkrec.diarization.turns import alone, timeline
from spkrec.errors import SpkrecError, errors_about, first_few
from spkrec.extraction.sources import Source, each_source
from spkrec.extraction.tape import recorded
from spkrec.io.audio import OVERSHOOT_SECONDS
from spkrec.io.data_dir import read_recordings, write_data
from spkrec.io.rttm import read_rttm
from spkrec.logs import progress
from spkrec.store.files import replacing, together
from spkrec.workflows.datasets.new_audio import audio_path, require_outside

log = logging.getLogger(__name__)

LEAST_SECONDS = 1  # a voice with less speech of its own is as often an error of diarization


def make_voice_data(rttm: Path, audio: Path, output: Path, force: bool = False) -> DataDirectory:
    """Names in RTTM hold only within a recording, so the voices get no labels. Each recording is a session."""
    timelines = {name: timeline(turns) for name, turns in read_rttm(rttm).items()}
    data = read_recordings(audio)
    if unknown := sorted(timelines.keys() - set(data.ids)):
        raise SpkrecError(
            f"{rttm} has the recordings {first_few(unknown)}, but those of {audio} are {first_few(data.ids)}. "
            "Give the audio that was diarized."
        )
    if silent := [name for name in data.ids if name not in timelines]:
        log.warning("%s has no turns for %s", rttm, first_few(silent))
    require_outside(output, audio)

    def cut(source: Source) -> list[Utterance]:
        return _write_voices(source, timelines[source.name], output, force)

    recordings = data.subset(timelines.keys()).utterances
    with together():
        groups = progress(each_source(recordings, cut), len(recordings), "recordings")
        voices = [voice for group in groups for voice in group or ()]
        if not voices:
            raise SpkrecError(f"{rttm}: nobody speaks alone for {LEAST_SECONDS} s. Check its times.")
        with errors_about(rttm):
            require_unique([voice.id for voice in voices], "its speakers' names")
        sessions = {voice.id: voice.recording for voice in voices}
        result = DataDirectory(output, [replace(voice, recording="") for voice in voices], Labels({}, sessions))
        write_data(output, result, force=force)
    return result


def _write_voices(source: Source, speakers: Mapping[str, Array], output: Path, force: bool) -> list[Utterance]:
    """Each voice's turns are joined into one file, without the parts where somebody else speaks too."""
    voices = []
    with recorded(source.sides.values(), source.rate) as tape:
        last = max(times.max() for times in speakers.values())
        if last > tape.seconds + OVERSHOOT_SECONDS:
            raise SpkrecError(f"it ends at {tape.seconds:.2f} s, but a turn at {last:.2f} s. Is it the right RTTM?")
        for speaker, times in alone(speakers).items():
            if np.diff(times).sum() < LEAST_SECONDS:
                continue
            name = f"{source.name}-{as_id(speaker)}"
            path = audio_path(output, name)
            with (
                replacing(path, force=force) as file,
                soundfile.SoundFile(file, "w", source.rate, 1, "PCM_16", format="WAV") as sound,
            ):
                for block in tape.stream(times):
                    sound.write(block.clip(-1, 1))
            voices.append(Utterance(name, str(path), recording=source.name))
    return voices
