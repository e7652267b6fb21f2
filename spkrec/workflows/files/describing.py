"""Saying what an archive, a file of vectors or a data directory holds."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from spkrec.data.directory import DataDirectory, by_recording
from spkrec.data.lineage import STAGES
from spkrec.errors import SpkrecError, first_few
from spkrec.io.audio import open_recording
from spkrec.io.data_dir import holds_audio, read_data, sorts_like_kaldi
from spkrec.io.lists import read_labels, read_spk2utt
from spkrec.io.vectors import read_vectors
from spkrec.logs import progress
from spkrec.reporting.findings import shown, system_text
from spkrec.reporting.tables import choice_text
from spkrec.store import models
from spkrec.store.archive import is_archive, open_archive, open_shard
from spkrec.store.galleries import load_people
from spkrec.store.utterances import KINDS, UtteranceArchive
from spkrec.system import ready_made
from spkrec.system.system import System

BOOKKEEPING = ("ids", "offsets", "left_out", "reasons", "enroll_ids", "test_ids", "names")
LOADERS: dict[str, Callable[[Path], object]] = {
    "ubm": models.load_ubm,
    "tvm": models.load_tvm,
    "backend": models.Model.load,
    "calibration": models.load_calibration,
    "system": System.load,
    "gallery": load_people,
}


def list_ids(path: Path) -> list[str]:
    if holds_audio(path):
        return read_data(path, with_labels=False).ids
    return UtteranceArchive(path, *KINDS).ids if is_archive(path) else read_vectors(path, skip_nan=True).ids


def describe(path: Path) -> Iterator[str]:
    if ready_made.is_named(path):
        yield from _describe_archive(ready_made.FILE)
        yield f"This is the ready-made system, for the network {ready_made.NETWORK}. Its scores are not calibrated."
    elif holds_audio(path):
        yield from _describe_data(read_data(path))
    elif is_archive(path):
        yield from _describe_archive(path)
    else:
        vectors = read_vectors(path, skip_nan=True)
        yield from (
            "kind: vectors",
            f"utterances: {len(vectors)} ({first_few(vectors.ids)})",
            f"dimensions: {vectors.dim}",
        )
        if vectors.durations is not None:
            yield f"seconds of speech: {vectors.durations.sum():.1f}"
        yield from (f"left out {name}: {reason}" for name, reason in vectors.left_out.items())


def fingerprint_of(path: Path) -> str:
    path = ready_made.FILE if ready_made.is_named(path) else path
    archive = open_archive(path)
    if archive.stamp.kind in LOADERS:
        LOADERS[archive.stamp.kind](path)
    return archive.fingerprint


def describe_choice(path: Path) -> str:
    return choice_text(open_archive(path, "backend").stamp.settings)


def _describe_archive(path: Path) -> Iterator[str]:
    archive = open_archive(path) if path.is_dir() else open_shard(path)
    if archive.stamp.kind in LOADERS:
        LOADERS[archive.stamp.kind](path)  # so that a damaged file is not described as if it were whole
    shards, kind = range(len(archive.files)), archive.stamp.kind
    lines = {"kind": kind, "format version": archive.version, "fingerprint": archive.fingerprint}
    if archive.job.total > 1:
        lines |= {"shards": len(shards)} if path.is_dir() else {"shard": archive.job}
    lines |= {"command": archive.command} if archive.command else {}
    lines |= {STAGES[stage]: mark for stage, mark in archive.stamp.lineage.items() if stage in STAGES}
    shapes = [archive.shapes(shard) for shard in shards]
    if kind in KINDS:
        lines["utterances"] = sum(shape["ids"][0] for shape in shapes)
        lines["left out"] = sum(shape["left_out"][0] for shape in shapes)
    for name, shape in shapes[-1].items():
        if shape and name not in BOOKKEEPING:
            rows = sum(each[name][0] for each in shapes if name in each)
            lines[f"array {name}"] = " x ".join(map(str, (rows, *shape[1:])))
    yield from (f"{name}: {value}" for name, value in lines.items())
    for name, value in archive.stamp.settings.items():
        if name == "front_end" and value:
            yield from (
                f"front end --{key.replace('_', '-')}={json.dumps(item).strip(chr(34))}" for key, item in value.items()
            )
        else:
            yield from (f"setting {name}: {json.dumps(item)}" for item in (value if name == "tried" else [value]))
    if kind == "system" and "utterances" in archive.stamp.settings:  # a system need not have a report
        try:
            yield from system_text(archive.stamp.settings)
        except (KeyError, TypeError, ValueError) as error:
            raise SpkrecError(f"{path} is damaged: its report is not whole ({error}). Build it again.") from None
    if kind == "gallery":
        people, _ = load_people(path)
        yield f"people: {len(people)}"
        for name, person in people.items():
            speech = "" if np.isnan(seconds := person.seconds.sum()) else f", {seconds:.1f} s of speech"
            yield f"person {shown(name)}: {len(person.vectors)} recordings{speech}"
    for shard in shards if kind in KINDS else ():
        for name, reason in zip(archive.read("left_out", shard), archive.read("reasons", shard), strict=True):
            yield f"left out {name}: {reason}"


def summarise(data: DataDirectory) -> list[str]:
    """What the lists alone say."""
    speakers, ids = data.speakers, data.ids
    counts = Counter(data.labels.speakers.get(name) for name in ids)
    lines = [f"utterances: {len(ids)} ({first_few(ids)})", f"recordings: {len(data.recordings)}"]
    if unlabelled := counts.pop(None, 0):
        lines.append(f"utterances without a speaker: {unlabelled}")
    if speakers:
        lines.append(f"speakers: {len(speakers)} ({first_few(speakers, 5)})")
        lines.append(f"utterances for each speaker: {min(counts.values())} to {max(counts.values())}")
    if sessions := data.sessions:
        lines.append(f"sessions: {len(sessions)} ({first_few(sessions)})")
    return lines


def _describe_data(data: DataDirectory) -> Iterator[str]:
    yield from ("kind: data directory", *summarise(data))
    problems, seconds, rates = list(_list_problems(data)), data.durations, set()
    files = [group for group in by_recording(data.utterances) if not group[0].is_pipe]
    for group in progress(files, len(files), "headers"):
        name = group[0].id
        try:
            with open_recording(group[0], header_only=True) as recording:
                rates.add(recording.rate)
                for utterance in group:
                    name, samples = utterance.id, recording.samples(utterance)
                    seconds |= {name: len(samples) / recording.rate} if recording.has_length else {}
        except SpkrecError as error:
            problems.append(f"{name} ({group[0].source}): {error}")
    if rates:
        yield f"sample rates: {', '.join(map(str, sorted(rates)))} Hz"
    if seconds:
        known = (
            "" if len(seconds) == len(data.utterances) else f", in the {len(seconds)} utterances whose length is known"
        )
        lengths = list(seconds.values())
        yield f"seconds: {sum(lengths):.1f} ({min(lengths):.1f} to {max(lengths):.1f} each){known}"
    yield f"problems: {len(problems)}"
    yield from (f"problem: {problem}" for problem in problems)


def _list_problems(data: DataDirectory) -> Iterator[str]:
    folder, ids = Path(data.path), set(data.ids)
    places = Counter((u.source, u.channel, u.start, u.end) for u in data.utterances)
    if repeated := [u.id for u in data.utterances if places[u.source, u.channel, u.start, u.end] > 1]:
        yield f"these utterances are the same audio: {first_few(repeated)}. Keep one of each."
    if not (folder / "wav.scp").exists():
        return
    if not (folder / "utt2spk").exists():
        yield "there is no utt2spk, so no speaker is known."
        return
    utt2spk = read_labels(folder).speakers
    for name, listed in (("utt2spk", utt2spk), ("utt2session", data.labels.sessions or utt2spk)):
        if unknown := [utterance for utterance in listed if utterance not in ids]:
            yield f"{name} names utterances that have no audio: {first_few(unknown)}. Remove them, or correct the ids."
        if unlisted := sorted(ids - listed.keys()):
            yield f"{name} lacks {first_few(unlisted)}. Add them."
        if not (folder / "utt2session").exists():
            break
    if (folder / "spk2utt").exists():
        inverted = {name: who for who, names in read_spk2utt(folder / "spk2utt").items() for name in names}
        if inverted != utt2spk:
            yield "spk2utt disagrees with utt2spk, which spkrec uses. 'spkrec combine-data' writes both again."
    if list(utt2spk) != sorted(utt2spk) or data.ids != sorted(ids):
        yield "the lists are not sorted, which only Kaldi's scripts need. 'spkrec combine-data' writes them sorted."
    if not sorts_like_kaldi(utt2spk):
        yield "the utterance ids do not begin with their speaker's id, which only Kaldi's scripts need."
