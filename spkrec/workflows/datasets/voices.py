"""A data directory with each voice of each conversation as an utterance."""

from pathlib import Path
from typing import NamedTuple

import soundfile

from spkrec.data.directory import DataDirectory, Utterance
from spkrec.data.ids import require_unique
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError, errors_about
from spkrec.io.data_dir import write_data
from spkrec.io.rttm import rttm_labels
from spkrec.store.files import replacing, together
from spkrec.workflows.conversations.collection import Alone, Collection
from spkrec.workflows.datasets.new_audio import audio_path, require_outside

LEAST_SECONDS = 1  # a voice with less speech of its own is as often an error of diarization


class _Written(NamedTuple):
    utterance: Utterance
    label: str
    recording: str


def make_voice_data(rttm: Path, audio: Path, output: Path, linked: bool = False, force: bool = False) -> DataDirectory:
    """Each recording is a session. Labels are speakers only if they are `linked`, and so hold in all recordings."""
    collection = Collection.read(rttm, audio)
    if linked:
        collection.warn_if_not_linked()
    require_outside(output, audio)
    labels = rttm_labels(voice.label for voices in collection.rttm.speakers.values() for voice in voices)

    def of_recording(recording: str, alone: dict[str, Alone]) -> list[_Written]:
        written = []
        for label, voice in alone.items():
            # Kaldi wants an utterance's id to start with its speaker.
            name = f"{labels[label]}-{recording}" if linked else f"{recording}-{labels[label]}"
            if voice.seconds >= LEAST_SECONDS:
                written.append(_Written(_write(voice, name, output, force), labels[label], recording))
        return written

    with together():
        voices = [voice for own in collection.each_recording(of_recording) for voice in own]
        if not voices:
            raise SpkrecError(f"{rttm}: nobody speaks alone for {LEAST_SECONDS} s. Check its times.")
        with errors_about(rttm):
            require_unique([voice.utterance.id for voice in voices], "its speakers' names")
        speakers = {voice.utterance.id: voice.label for voice in voices if linked}
        sessions = {voice.utterance.id: voice.recording for voice in voices}
        result = DataDirectory(output, [voice.utterance for voice in voices], Labels(speakers, sessions))
        write_data(output, result, force=force)
    return result


def _write(voice: Alone, name: str, output: Path, force: bool) -> Utterance:
    """Its turns are joined into one file, without the parts where somebody else speaks on its side too."""
    path = audio_path(output, name)
    with (
        replacing(path, force=force) as file,
        soundfile.SoundFile(file, "w", voice.tape.rate, 1, "PCM_16", format="WAV") as sound,
    ):
        for block in voice.tape.stream(voice.times):
            sound.write(block.clip(-1, 1))
    return Utterance(name, str(path))
