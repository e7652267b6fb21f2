"""Lists that map an id to something: speakers, sessions, enrolments, conditions and counts."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from spkrec.data.ids import ids_of_sides
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError
from spkrec.io import layouts
from spkrec.io.layouts import ListKind
from spkrec.io.manifests import manifest_labels, read_entries, utterance_ids
from spkrec.io.tables import Table

SESSION_LISTS = ("utt2session", "utt2uniq", "segments")


def read_map(path: Path, kind: ListKind = layouts.VALUES, value_column: str | None = None) -> dict[str, str]:
    """Two columns. In a wider table, the first holds the ids and the header names the `value_column`."""
    table = Table(path, kind, {"value": value_column} if value_column else {})
    key_role, value_role = kind.needs[0].split()
    mapping: dict[str, str] = {}
    for chunk in table.chunks():
        table.require_filled(chunk, key_role, *([] if value_column else [value_role]))
        for line, key, value in zip(chunk.lines, chunk.columns[key_role], chunk.columns[value_role], strict=True):
            if key in mapping:
                raise table.error(line, f"repeated id {key}. Give each id one line.")
            mapping[key] = value
    return mapping


def read_labels(path: Path, known: Container[str] = ()) -> Labels:
    """Labels from an utt2spk, a manifest, or a data directory. A file named utt2spk stands for its directory."""
    path = path / "utt2spk" if path.is_dir() else path
    if not path.exists():
        raise SpkrecError(f"{path} does not exist. Write lines of 'utterance speaker' there, or name another list.")
    entries = read_entries(path, layouts.UTT2SPK)
    ids = utterance_ids(entries, "utterance", known)
    labels = manifest_labels(entries, ids)
    return with_sessions_of(path.parent, labels) if path.name == "utt2spk" else labels


def with_sessions_of(folder: Path, labels: Labels) -> Labels:
    """Add what a data directory says about sessions. Without an utt2session, each recording in segments is one."""
    utt2session, utt2uniq, segments = (folder / name for name in SESSION_LISTS)
    sessions = labels.sessions
    if utt2session.exists():
        sessions = read_map(utt2session)
    elif segments.exists():
        table = Table(segments, layouts.SEGMENTS)
        name, recording = table.places["utterance"], table.places["recording"]
        sessions = {cells[name]: cells[recording] for _, cells in table.rows() if len(cells) > max(name, recording)}
    return replace(labels, sessions=sessions, originals=read_map(utt2uniq) if utt2uniq.exists() else {})


def read_spk2utt(path: Path, known: Container[str] = ()) -> dict[str, list[str]]:
    """A speaker's utterances may stand on one line, or on one line each as in NIST's enrolment tables."""
    table = Table(path, layouts.SPK2UTT)
    places, header = table.places, table.reading.header
    found: list[tuple[int, str, str, str]] = []
    for line, cells in table.rows():
        if len(cells) <= max(places.values()) or not cells[places["speaker"]]:
            raise table.error(line, f"{' '.join(cells)[:200]} has no utterances. Write 'speaker utterance ...'.")
        is_table = "side" in places or (header and len(header.cells) > 2) or places["speaker"]
        names = cells[places["utterance"] :][: 1 if is_table else None]
        side = cells[places["side"]].lower() if "side" in places else ""
        speaker = cells[places["speaker"]]
        before, _, last_word = speaker.replace("\t", " ").rpartition(" ")
        if before and last_word in known:  # as in ASVspoof, a space follows the speaker, and commas part the rest
            speaker, names = before.rstrip(), [last_word, *names]
        found += [(line, speaker, name, side) for name in " ".join(names).replace(",", " ").split()]
    ids = ids_of_sides([entry[2:] for entry in found], known)
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for (line, speaker, _, _), name in zip(found, ids, strict=True):
        if name in groups[speaker]:
            raise table.error(line, f"repeated id {name}. List each utterance once.")
        groups[speaker][name] = None
    return {speaker: list(names) for speaker, names in groups.items()}


def read_counts(path: Path) -> dict[str, int]:
    """Kaldi's num_utts.ark, as text."""
    counts = read_map(path)
    for name, count in counts.items():
        if not (count.isascii() and count.isdigit() and len(count) < 10 and int(count)):
            raise SpkrecError(f"{path}: {name} has {count[:80]!r} utterances. Give a whole number from 1.")
    return {name: int(count) for name, count in counts.items()}


def read_ids(path: Path) -> Sequence[str]:
    """The utterances of a data directory or a manifest, or the first column of any list."""
    entries = read_entries(path / "utt2spk" if path.is_dir() else path, layouts.IDS)
    return entries.columns.get("utterance") or utterance_ids(entries, "utterance")
