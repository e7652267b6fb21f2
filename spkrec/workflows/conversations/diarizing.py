"""Diarizing a set of recordings."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path

from spkrec.data.directory import DataDirectory
from spkrec.diarization.turns import Voice
from spkrec.errors import SpkrecError
from spkrec.extraction.recordings import AudioRun
from spkrec.extraction.sources import Source, each_source
from spkrec.frontend.streams import SampleRate
from spkrec.io.pretrained import SEGMENTER, SPEECH_DETECTOR, find_model
from spkrec.io.recordings import read_conversations
from spkrec.io.rttm import require_replaceable, write_rttm
from spkrec.logs import progress
from spkrec.reporting.files import require_replaceable_figure, write_figure
from spkrec.speakers.bounds import Bounds
from spkrec.store.files import together
from spkrec.store.shards import Job, shard_path, share
from spkrec.system import ready_made
from spkrec.system.decision import FALSE_ALARM_RATE
from spkrec.system.gallery import Gallery
from spkrec.system.system import System

log = logging.getLogger(__name__)

PLOTTED_RECORDINGS = 20  # more would not be legible on one page


def diarize(
    data: Path,
    output: Path,
    system: Path,
    gallery: Path | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    num_speakers: int | None = None,
    max_speakers: int | None = None,
    plot: Path | None = None,
    channel: int = -1,
    skip_unreadable: bool = False,
    check: bool = False,
    job: Job | None = None,
    force: bool = False,
    with_vectors: bool = False,
) -> dict[str, list[Voice]]:
    """The speakers of each recording. With `check`, only fetch the models and read the audio's headers."""
    Bounds.of(num_speakers, max_speakers)
    target = shard_path(output, job, ".rttm")
    require_replaceable(target, force)
    if plot:
        require_replaceable_figure(plot, force)
    conversations = read_conversations(data, channel)
    recordings = DataDirectory(data, [conversation.recording for conversation in conversations.values()])
    loaded = _system(system, is_job=bool(job))
    people = Gallery.load(loaded, gallery) if gallery else None
    finder = loaded.voice_finder
    if not skip_unreadable:
        _check_headers(recordings, finder.extractor.rate, job)
    if check:
        return {}

    def work(source: Source) -> tuple[str, list[Voice]]:
        conversation = conversations[source.name]
        count = num_speakers if num_speakers or max_speakers else conversation.num_speakers  # flags beat files
        bounds, parts = Bounds.of(count, max_speakers), conversation.times(source.rate)
        voices = finder.voices(source, bounds, with_vectors or bool(people), parts)
        return source.name, people.named(voices, false_alarm_rate) if people else voices

    mine = [recordings.utterances[index] for index in share(job, len(recordings.utterances))]
    found = dict(filter(None, progress(each_source(mine, work, skip_unreadable), len(mine), "recordings")))
    if not (found or job):
        raise SpkrecError(f"{data}: every recording was left out, for the reasons above. Check the audio.")
    with together():
        write_rttm(target, found, people.names if people else (), force)
        if plot and found:
            _draw(plot, found, force)
    return found


def _system(path: Path, is_job: bool) -> System:
    """Many jobs must not all download the models at once. So a job only looks for them."""
    if is_job and ready_made.is_named(path):
        for model in (ready_made.NETWORK, SPEECH_DETECTOR):
            find_model(model, is_job)
    system = System.load_lazily(path)
    if is_job:
        find_model(SEGMENTER, is_job)
        if system.require_network().detector is None:
            find_model(SPEECH_DETECTOR, is_job)
    return system


def _check_headers(recordings: DataDirectory, rate: SampleRate, job: Job | None) -> None:
    """Now, and not after hours of work. Stereo is welcome here, so one channel stands for all."""
    first_channels = [replace(recording, channel=recording.channel or 0) for recording in recordings.utterances]
    AudioRun[None](replace(recordings, utterances=first_channels), rate, job=job).check_headers()


def _draw(path: Path, speakers: dict[str, list[Voice]], force: bool) -> None:
    from spkrec.reporting.plots import timelines

    if len(speakers) > PLOTTED_RECORDINGS:
        log.info("%s shows the first %d of the %d recordings", path, PLOTTED_RECORDINGS, len(speakers))
    write_figure(path, timelines(dict(islice(speakers.items(), PLOTTED_RECORDINGS))), force=force)
