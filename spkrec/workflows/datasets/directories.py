"""Making, combining and splitting data directories, and drawing trials among their utterances."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

import numpy as np

from spkrec.arrays import Array
from spkrec.data.directory import DataDirectory
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError, errors_about, first_few
from spkrec.evaluation.trial_design import all_trials, balanced_trials
from spkrec.io.audio_folders import read_audio_folder
from spkrec.io.data_dir import read_data, with_other_lists, write_data
from spkrec.io.lists import read_labels, read_map
from spkrec.io.trials import write_trials
from spkrec.resources import require_memory
from spkrec.store.files import together

log = logging.getLogger(__name__)

USUAL_TRIALS = 100_000
MOST_FOR_ALL_PAIRS = 15_000  # utterances. They make over 100 million trials, and a file of several GB.


def make_data(
    audio: Path, output: Path, speaker_level: int | None = None, both_channels: bool = False, force: bool = False
) -> DataDirectory:
    if not audio.is_dir():
        raise SpkrecError(f"{audio} is a file. Give the folder that holds the recordings.")
    data = read_audio_folder(audio, speaker_level, both_channels=both_channels)
    # "anna-maria/1.wav" sorts before "anna/1.wav". Kaldi needs the speakers in the same order, and "anna/" is.
    speakers = data.speakers
    clashing = {a for a, b in pairwise(speakers) if b.startswith(a) and b[len(a)] < "/"}
    if clashing:
        log.info("added / to the speakers %s, so that the lists sort as Kaldi needs", first_few(sorted(clashing)))
    renamed = {name: speaker + "/" * (speaker in clashing) for name, speaker in data.labels.speakers.items()}
    write_data(output, data := replace(data, labels=replace(data.labels, speakers=renamed)), force=force)
    return data


def combine_data(
    inputs: Sequence[Path], output: Path, same_speakers: bool | None = None, force: bool = False
) -> DataDirectory:
    """`same_speakers` says whether a name in two inputs is one person. None lets their audio say it, or refuses."""
    parts = [with_other_lists(read_data(path)) for path in inputs]
    if same_speakers is None:
        _require_known_namesakes(parts)
    elif not same_speakers:
        parts = [_with_prefix(part, f"set{number}-") for number, part in enumerate(parts, 1)]
    write_data(output, combined := combine(parts, output), force=force)
    return combined


def _require_known_namesakes(parts: Sequence[DataDirectory]) -> None:
    """Two sites may both call a speaker 001. A name is known to be one person only if the inputs share their audio."""
    holders: dict[str, object] = {}  # by speaker
    origins: dict[str, set[str]] = defaultdict(set)  # each speaker's recordings, and the originals of their copies
    for part in parts:
        own: dict[str, set[str]] = defaultdict(set)
        for utterance in part.utterances:
            if speaker := part.labels.speakers.get(utterance.id):
                own[normalize("NFC", speaker)] |= {utterance.source, part.labels.original(utterance.id)}
        if doubtful := [name for name in own if name in origins and own[name].isdisjoint(origins[name])]:
            raise SpkrecError(
                f"{holders[doubtful[0]]} and {part.path} both have the speakers {first_few(doubtful)}. "
                "If those are the same people, add --same-speakers. If they are not, add --different-speakers."
            )
        for name, sources in own.items():
            origins[name] |= sources
            holders.setdefault(name, part.path)


def _with_prefix(data: DataDirectory, prefix: str) -> DataDirectory:
    """Every name of an utterance, a speaker or a session begins with `prefix`."""

    def renamed(names: dict[str, str]) -> dict[str, str]:
        return {prefix + key: prefix + name for key, name in names.items()}

    labels = data.labels
    return DataDirectory(
        data.path,
        [replace(utterance, id=prefix + utterance.id) for utterance in data.utterances],
        Labels(renamed(labels.speakers), renamed(labels.sessions), renamed(labels.originals), labels.path),
        {file: {prefix + key: value for key, value in values.items()} for file, values in data.other_lists.items()},
    )


def combine(parts: Sequence[DataDirectory], path: Path) -> DataDirectory:
    """A speaker's or a session's name means the same in all the parts. An utterance's id may be in only one."""
    holders: dict[str, object] = {}
    labels: dict[str, dict[str, str]] = {"speakers": {}, "sessions": {}, "originals": {}}
    lists: dict[str, dict[str, str]] = {}
    for part in parts:
        if shared := [name for name in part.ids if name in holders]:
            raise SpkrecError(
                f"{part.path} and {holders[shared[0]]} both have the ids {first_few(shared)}. "
                "Leave one out or, if they are other people's recordings, add --different-speakers."
            )
        holders |= dict.fromkeys(ids := part.ids, part.path)
        for field, merged in labels.items():
            own = getattr(part.labels, field)
            merged.update({name: own[name] for name in ids if name in own})
        for file, values in part.other_lists.items():
            merged = lists.setdefault(file, {})
            if clashes := [key for key, value in values.items() if merged.setdefault(key, value) != value]:
                raise SpkrecError(
                    f"{part.path}: {file} disagrees with another input about {first_few(clashes)}. "
                    "If they are different people, rename them."
                )
    utterances = [utterance for part in parts for utterance in part.utterances]
    return DataDirectory(path, utterances, Labels(**labels, path=path), lists)


def split_data(
    path: Path, first: Path, second: Path, speakers: int | None = None, seed: int = 0, force: bool = False
) -> list[DataDirectory]:
    """`speakers` speakers, by default half, are drawn for `first`. The others go to `second`."""
    data = with_other_lists(read_data(path))
    names, utt2spk = data.speakers, data.labels.speakers
    if unlabelled := [name for name in data.ids if name not in utt2spk]:
        raise SpkrecError(
            f"{path} gives no speaker for {first_few(unlabelled)}, so a speaker could end up on both sides. Label them."
        )
    count = speakers or len(names) // 2
    if not 0 < count < len(names):
        raise SpkrecError(f"{path} has {len(names)} speakers, and both sides need some. Lower `speakers`, or add data.")
    if first.resolve() == second.resolve():
        raise SpkrecError(f"both outputs are {first}. Name two folders.")
    chosen = set(np.random.default_rng(seed).permutation(names)[:count].tolist())
    parts = [data.subset({name for name in data.ids if (utt2spk[name] in chosen) == side}) for side in (True, False)]
    with together():
        write_data(first, parts[0], force=force)
        write_data(second, parts[1], force=force)
    return parts


def make_trials(
    utt2spk: Path,
    output: Path,
    num_trials: int | None = None,
    all_pairs: bool = False,
    utt2session: Path | None = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    if all_pairs and num_trials:
        raise SpkrecError("`all` lists every pair, however many they are. Leave out `num_trials`.")
    is_audio_folder = utt2spk.is_dir() and not (utt2spk / "utt2spk").exists()
    labels = read_data(utt2spk).labels if is_audio_folder else read_labels(utt2spk).without_placeholders()
    labels = replace(labels, sessions=read_map(utt2session)) if utt2session else labels
    ids = sorted(labels.speakers)
    if len(set(labels.speakers.values())) < 2:
        raise SpkrecError(f"{utt2spk}: trials need two speakers. Label more.")
    labels.require_sessions_of(ids, utt2spk)
    if not labels.sessions:
        log.info(
            "no sessions are known. If a speaker's utterances come from one recording, the error rates will flatter."
        )
    speakers, sessions = np.array([labels.speakers[name] for name in ids]), labels.session_numbers(ids)
    with errors_about(utt2spk):
        pairs = _all_pairs(speakers, sessions) if all_pairs else _drawn_pairs(speakers, sessions, num_trials, seed)
    write_trials(output, ((ids[a], ids[b]) for a, b in pairs), labels.speakers, force=force)


def _all_pairs(speakers: Array, sessions: Array) -> Iterable[Sequence[int]]:
    if len(speakers) > MOST_FOR_ALL_PAIRS:
        raise SpkrecError(
            f"{len(speakers):,} utterances make too many pairs. Give up to {MOST_FOR_ALL_PAIRS:,}, or leave out `all`."
        )
    log.info("listing every pair from two sessions among %d utterances", len(speakers))
    return all_trials(speakers, sessions)


def _drawn_pairs(speakers: Array, sessions: Array, most: int | None, seed: int) -> Iterable[Sequence[int]]:
    most = most or USUAL_TRIALS
    require_memory(200 * min(most, len(speakers) ** 2 // 2), f"{most:,} trials", "Lower `num_trials`.")
    pairs = balanced_trials(speakers, most, seed, sessions).tolist()
    log.info("drew %d target and as many non-target trials", len(pairs) // 2)
    return pairs
