"""Making changed copies of a set of recordings."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory, Utterance, by_recording
from spkrec.data.ids import fingerprint
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError, errors_about
from spkrec.frontend import augmentation
from spkrec.frontend.resampling import resampled
from spkrec.io.audio import open_recording
from spkrec.io.audio_folders import find_audio
from spkrec.io.codecs import CODECS, through_codec
from spkrec.io.data_dir import read_data, with_other_lists, write_data
from spkrec.logs import progress
from spkrec.resources import parallel_map
from spkrec.store.files import together, write_bytes
from spkrec.workflows.datasets.new_audio import audio_path, require_outside


def augment_data(
    path: Path,
    output: Path,
    telephone: bool = False,
    noise: Path | None = None,
    reverb: Path | None = None,
    snr: tuple[float, float] = (5, 20),
    channel: int = -1,
    seed: int = 0,
    force: bool = False,
) -> DataDirectory:
    """One copy of each utterance, with all the changes that are asked for: the room, then noise, then the line."""
    changes = [name for name, asked in {"reverb": reverb, "noise": noise, "telephone": telephone}.items() if asked]
    if not changes:
        raise SpkrecError("there is nothing to change. Give `telephone`, `noise` or `reverb`.")
    data, suffix = with_other_lists(read_data(path, channel)), "-" + "-".join(changes) + (f"{seed}" if seed else "")
    noises, responses = ([folder / file for file in find_audio(folder)] if folder else [] for folder in (noise, reverb))
    require_outside(output, path)

    def changed(utterance: Utterance, samples: Array, rate: int) -> bytes:
        random = np.random.default_rng([seed, int(fingerprint(utterance.id), 16)])
        if responses:
            with errors_about(file := responses[random.integers(len(responses))]):
                samples = augmentation.with_reverb(samples, _first_channel(file, rate))
        if noises:
            with errors_about(file := noises[random.integers(len(noises))]):
                samples = augmentation.with_noise(
                    samples, _first_channel(file, rate), random.uniform(min(snr), max(snr)), random
                )
        if telephone:
            narrow = augmentation.within_full_scale(augmentation.telephone_band(samples, rate))
            samples, rate = through_codec(narrow, CODECS[random.integers(len(CODECS))]), augmentation.TELEPHONE_RATE
        soundfile.write(content := io.BytesIO(), augmentation.within_full_scale(samples), rate, "PCM_16", format="WAV")
        return content.getvalue()

    def copy(group: list[Utterance]) -> Iterator[Utterance]:
        with errors_about(f"{group[0].id} ({group[0].source})"), open_recording(group[0]) as recording:
            for utterance in group:
                if not (blocks := list(recording.blocks(utterance))):
                    raise SpkrecError(f"{utterance.id} has no samples. Remove it.")
                write_bytes(
                    file := audio_path(output, utterance.id, suffix),
                    changed(utterance, np.concatenate(blocks), recording.rate),
                    force=force,
                )
                yield Utterance(utterance.id + suffix, str(file))

    recordings, labels = by_recording(data.utterances), data.labels
    with together():
        groups = progress(parallel_map(lambda group: list(copy(group)), recordings), len(recordings), "recordings")
        copies = Labels(
            {name + suffix: speaker for name, speaker in labels.speakers.items()},
            {name + suffix: labels.session(name) for name in data.ids},
            {name + suffix: labels.original(name) for name in data.ids},
        )
        lists = {
            file: values if file.startswith("spk2") else {name + suffix: value for name, value in values.items()}
            for file, values in data.other_lists.items()
        }
        write_data(
            output, result := DataDirectory(output, [u for group in groups for u in group], copies, lists), force=force
        )
    return result


def _first_channel(file: Path, rate: int) -> Array:
    with open_recording(utterance := Utterance("", str(file), 0)) as recording:
        return resampled(np.concatenate([np.empty(0, np.float32), *recording.blocks(utterance)]), recording.rate, rate)
