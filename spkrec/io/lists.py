"""Lists that map an id to something: utt2spk, spk2utt, conditions and .scp files."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from spkrec.errors import first_few
from spkrec.io.tables import Table


def read_map(path: Path, roles: tuple[str, str] = ("utterance", "speaker"), rest: bool = False) -> dict[str, str]:
    """Two columns; by default an utt2spk. With `rest`, the second runs to the end of the line."""
    table = Table(path, roles, 2, rest)
    mapping: dict[str, str] = {}
    for lines, columns in table.chunks():
        if len(columns) != 2 and not table.named:
            raise table.error(
                lines[0], f"expected '{' '.join(roles)}' but found {len(columns)} fields. Check that it is that list."
            )
        keys, values = (columns[table.named.get(role, place)] for place, role in enumerate(roles))
        for line, key, value in zip(lines, keys, values, strict=True):
            if key in mapping:
                raise table.error(line, f"repeated id {key}. Give each id one line.")
            if not (key and value):
                raise table.error(line, f"the {roles[bool(key)]} is empty. Fill it in, or remove the line.")
            mapping[key] = value
    return mapping


def read_utt2spk(path: Path) -> dict[str, str]:
    """A data directory stands for its utt2spk."""
    return read_map(path / "utt2spk" if path.is_dir() else path)


def read_spk2utt(path: Path) -> dict[str, list[str]]:
    table = Table(path, ("speaker", "utterance"), 2)
    groups: dict[str, list[str]] = {}
    for line, cells in table.rows():
        speaker = cells.pop(table.named.get("speaker", 0) if len(cells) == table.header_width else 0)
        utterances = " ".join(cells).split()  # a spreadsheet may hold them all in one cell
        if not utterances:
            raise table.error(line, f"{speaker} has no utterances. Write 'speaker utterance utterance ...'.")
        if speaker in groups:
            raise table.error(line, f"repeated id {speaker}. Put all of a speaker's utterances on one line.")
        if len(set(utterances)) < len(utterances):
            repeated = next(name for name in utterances if utterances.count(name) > 1)
            raise table.error(line, f"repeated id {repeated}. List each utterance once.")
        groups[speaker] = utterances
    return groups


def read_ids(path: Path) -> list[str]:
    """The first column of any list."""
    table = Table(path, ("utterance", "speaker", "path"), 2)
    return [cells[table.named.get("utterance", 0) % len(cells)] for _, cells in table.rows()]


def near_miss(wanted: Sequence[str], known: Iterable[str]) -> str:
    """A sentence about an id that is only spelt differently, as spreadsheets and file systems do; or nothing."""

    def plain(name: str) -> str:
        name = unicodedata.normalize("NFC", name).casefold()
        return name.removesuffix(PurePosixPath(name).suffix).lstrip("0")

    suspects = {plain(name): name for name in wanted[:20]}
    for name in known:
        if plain(name) in suspects:
            return f" Ids must match exactly: {suspects[plain(name)]} is not {name}."
    return ""


def missing_ids(wanted: Sequence[str], known: Collection[str], left_out: dict[str, str]) -> str:
    """The first few, each with the reason if an earlier stage left it out."""
    shown = [f"{name} (left out: {left_out[name]})" if name in left_out else name for name in wanted]
    return f"{first_few(shown)}.{near_miss(wanted, known)}"
