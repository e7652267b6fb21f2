"""A data directory with each voice of each conversation as an utterance."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import soundfile

from spkrec.data.directory import DataDirectory, Utterance
from spkrec.data.ids import require_unique
from spkrec.data.labels import Labels
from spkrec.diarization.turns import Speaker
from spkrec.errors import SpkrecError, errors_about, first_few
from spkrec.extraction.placing import on_their_sides
from spkrec.extraction.sources import Source, each_source
from spkrec.extraction.tape import recorded_sides
from spkrec.io.data_dir import write_data
from spkrec.io.recordings import read_conversations
from spkrec.io.rttm import read_rttm, rttm_labels
from spkrec.logs import progress
from spkrec.store.files import replacing, together
from spkrec.workflows.datasets.new_audio import audio_path, require_outside

log = logging.getLogger(__name__)

LEAST_SECONDS = 1  # a voice with less speech of its own is as often an error of diarization


def make_voice_data(rttm: Path, audio: Path, output: Path, force: bool = False) -> DataDirectory:
    """Names in RTTM hold only within a recording, so the voices get no labels. Each recording is a session."""
    timelines = read_rttm(rttm).speakers
    data = DataDirectory(audio, [conversation.recording for conversation in read_conversations(audio).values()])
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


def _write_voices(source: Source, speakers: Sequence[Speaker], output: Path, force: bool) -> list[Utterance]:
    """Each voice's turns are joined into one file, without the parts where somebody else speaks on its side too."""
    voices = []
    labels = rttm_labels(speaker.label for speaker in speakers)
    with recorded_sides(source.sides, source.rate) as tapes:
        for speaker in on_their_sides(speakers, tapes):
            if speaker.seconds < LEAST_SECONDS:
                continue
            is_on_two_sides = sum(other.label == speaker.label for other in speakers) > 1
            name = f"{source.name}-{labels[speaker.label]}" + f"-{speaker.channel or 0}" * is_on_two_sides
            path = audio_path(output, name)
            with (
                replacing(path, force=force) as file,
                soundfile.SoundFile(file, "w", source.rate, 1, "PCM_16", format="WAV") as sound,
            ):
                for block in tapes[speaker.channel].stream(speaker.times):
                    sound.write(block.clip(-1, 1))
            voices.append(Utterance(name, str(path), recording=source.name))
    return voices
