"""Lists with a row for each utterance: wav.scp, utt2spk, and the manifests of SpeechBrain, NeMo and Common Voice."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from spkrec.data.directory import Utterance
from spkrec.data.ids import as_id, ids_of_sides
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError
from spkrec.io.layouts import WAV_SCP, ListKind
from spkrec.io.tables import Table, named_columns, numbers
from spkrec.io.text import text_blocks
from spkrec.io.unread_formats import is_packed_manifest, refuse_lhotse

JSON_SUFFIXES = (".json", ".jsonl")
NEMO_UNKNOWN_SPEAKER = "infer"
DATA_ROOT = re.compile(r"^(\$data_root|\$?\{data_root\})/*")  # SpeechBrain's placeholder for the corpus's folder


@dataclass(frozen=True)
class Entries:
    path: Path
    lines: list[int]
    columns: dict[str, list[str]]  # by role; an empty cell is ""
    is_manifest: bool  # its columns have names

    def error(self, line: int, message: str) -> SpkrecError:
        return SpkrecError(f"{self.path}, line {line}: {message}")

    def numbers(self, role: str, if_empty: float) -> list[float]:
        cells = [cell or str(if_empty) for cell in self.columns.get(role, [""] * len(self.lines))]
        return numbers(self.path, cells, self.lines).tolist()


def read_entries(path: Path, kind: ListKind) -> Entries:
    refuse_lhotse(path)
    if path.suffix.lower() in JSON_SUFFIXES:
        return _read_json_lines(path, kind)
    table = Table(path, kind)
    lines: list[int] = []
    columns: dict[str, list[str]] = defaultdict(list)
    for chunk in table.chunks():
        table.require_filled(chunk, "utterance", "recording", "path")
        lines += chunk.lines
        for role, cells in chunk.columns.items():
            columns[role] += cells
    return Entries(path, lines, dict(columns), table.reading.header is not None)


def _read_json_lines(path: Path, kind: ListKind) -> Entries:
    records = {}
    for number, line in enumerate("".join(text_blocks(path)).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = {key: "" if value is None else str(value) for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            raise SpkrecError(f"{path}, line {number}: this is not a JSON object. Write one on each line.") from None
        values = list(record.values())
        if "path" not in named_columns(list(record), ["path"]):
            refuse_lhotse(path, record)
        records[number] = {role: values[place] for role, place in named_columns(list(record), kind.roles).items()}
        if records[number].get("speaker") == NEMO_UNKNOWN_SPEAKER:
            records[number]["speaker"] = ""
        if not any(set(roles.split()) <= records[number].keys() for roles in kind.needs):
            raise SpkrecError(
                f"{path}, line {number}: this entry needs {kind.needs[-1].replace(' ', ' and ')}. Add it."
            )
    if not records:
        raise SpkrecError(f"{path} is empty. Check the step that was to write it.")
    roles = {role for record in records.values() for role in record}
    return Entries(path, list(records), {role: [r.get(role, "") for r in records.values()] for role in roles}, True)


def utterance_ids(entries: Entries, role: str, known: Container[str] = ()) -> list[str]:
    """Where a manifest has no ids, the path serves. The start is added if a file holds several utterances."""
    if role in entries.columns:
        ids = entries.columns[role]
    else:
        paths, counts = entries.columns["path"], Counter(entries.columns["path"])
        starts = entries.numbers("start", 0) if "start" in entries.columns else None
        ids = [
            as_id(path) + (f"@{starts[row]:.10g}" if starts and counts[path] > 1 else "")
            for row, path in enumerate(paths)
        ]
    if "side" in entries.columns:
        ids = ids_of_sides(list(zip(ids, map(str.lower, entries.columns["side"]), strict=True)), known)
    first_lines: dict[str, int] = {}
    for line, name in zip(entries.lines, ids, strict=True):
        if first_lines.setdefault(name, line) != line:
            raise entries.error(line, f"repeated id {name}. Give each id one line.")
    return ids


def manifest_labels(entries: Entries, ids: list[str]) -> Labels:
    """Without a column of sessions, the utterances that are cut from one file are one session."""

    def column(role: str) -> dict[str, str]:
        return {
            name: " ".join(cell.split()) for name, cell in zip(ids, entries.columns.get(role, ()), strict=False) if cell
        }

    paths = column("path")
    sessions = column("session") or (paths if len(set(paths.values())) < len(paths) else {})
    return Labels(column("speaker"), sessions, path=entries.path)


def is_manifest(path: Path) -> bool:
    """Whether a file lists audio under named columns."""
    if path.suffix.lower() in (".csv", ".tsv"):
        with suppress(SpkrecError):
            return Table(path, WAV_SCP).reading.header is not None
    return path.suffix.lower() in JSON_SUFFIXES or is_packed_manifest(path)


def read_utterances(entries: Entries, ids: list[str], sources: list[str], channel: int | None) -> list[Utterance]:
    """Utterances with the times and channels that `entries` gives them.

    Times are seconds, except SpeechBrain's whole-numbered 'start' and 'stop', which count samples, and which mean "to
    the end" if they are equal. NeMo's JSON always cuts at its duration. In a table, a duration counts only beside a
    start and without an end, because SpeechBrain's is that of the whole file.
    """
    starts, ends = entries.numbers("start", 0), entries.numbers("stop" if "stop" in entries.columns else "end", -1)
    in_samples = entries.is_manifest and "stop" in entries.columns
    in_samples = in_samples and "path" in entries.columns and all(time.is_integer() for time in starts + ends)
    for line, cell in zip(entries.lines, entries.columns["stop"] if in_samples else (), strict=False):
        if re.fullmatch(r"\d{1,3}\.000", cell):
            raise entries.error(line, f"the point in {cell!r} could mark decimals or thousands. Write a whole number.")
    if in_samples:
        ends = [-1 if start == end else end for start, end in zip(starts, ends, strict=True)]
    is_cut_by_duration = "start" in entries.columns or entries.path.suffix.lower() in JSON_SUFFIXES
    if is_cut_by_duration and not entries.columns.keys() & {"end", "stop"}:
        durations = entries.numbers("duration", -1)
        ends = [-1 if span in (-1, 0) else start + span for start, span in zip(starts, durations, strict=True)]
    channels = entries.columns.get("channel", [""] * len(ids))
    recordings = entries.columns["recording"] if "utterance" in entries.columns else [""] * len(ids)
    utterances = []
    for row, (line, name, start, end, side) in enumerate(zip(entries.lines, ids, starts, ends, channels, strict=True)):
        if not (0 <= start < 1e12 and (start < end < 1e12 or end == -1)):
            raise entries.error(line, f"{name} runs from {start:g} to {end:g}. Give a later end, or -1.")
        if side and not (side.isascii() and side.isdigit() and len(side) < 5):
            raise entries.error(line, f"the channel is {side!r}. Count channels from 0: side A is 0 and B is 1.")
        own_channel = int(side) if side else channel
        own_end = None if end == -1 else end
        utterances.append(Utterance(name, sources[row], own_channel, start, own_end, recordings[row], in_samples))
    return utterances


def located_paths(entries: Entries) -> list[str]:
    """A manifest's relative paths may start from here, from its own folder, or from Common Voice's clips folder.

    So may SpeechBrain's $data_root, unless the environment variable data_root says where it is.
    """
    paths = entries.columns["path"]
    if not entries.is_manifest or any(path.endswith("|") for path in paths):
        return paths
    root = os.environ.get("data_root", "")  # noqa: SIM112
    rooted = [str(Path(root, DATA_ROOT.sub("", path))) if DATA_ROOT.match(path) else path for path in paths]
    for folder in (Path(), entries.path.parent, entries.path.parent / "clips"):
        if any((folder / path).exists() for path in rooted[:20]):
            return [str(folder / path) for path in rooted]
    if DATA_ROOT.match(paths[0]):
        raise entries.error(
            entries.lines[0], f"cannot find {paths[0]}. Set the environment variable data_root to the corpus's folder."
        )
    return paths
