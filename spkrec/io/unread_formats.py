"""Formats that users bring and that we do not read. Each is named, with the line that converts it."""

import shlex
from collections.abc import Collection
from pathlib import Path

from spkrec.errors import SpkrecError
from spkrec.store.files import head

LHOTSE_SUFFIXES = (".jsonl.gz", ".json.gz")
LHOTSE_KEYS = {"supervisions", "sources", "tracks", "recording_id"}


def refuse_parquet(path: Path) -> None:
    if path.is_file() and head(path, 4) == b"PAR1":
        table = f"pandas.read_parquet({str(path)!r})"
        raise SpkrecError(
            f"{path} is a Parquet file, which spkrec does not read. Convert it in Python.\n"
            f"  A table: {table}.to_csv('table.csv', index=False)\n"
            f"  Audio inside it: for k, row in {table}.iterrows(): "
            "folder = pathlib.Path('audio', str(row.speaker_id)); "
            "folder.mkdir(parents=True, exist_ok=True); (folder / f'{k}.wav').write_bytes(row.audio['bytes'])"
        )


def is_packed_manifest(path: Path) -> bool:
    return path.name.lower().endswith(LHOTSE_SUFFIXES)


def refuse_lhotse(path: Path, keys: Collection[str] = ()) -> None:
    """`keys` are those of an entry, if the file is not packed."""
    if is_packed_manifest(path) or LHOTSE_KEYS.intersection(keys):
        raise SpkrecError(
            f"{path} seems to be a Lhotse manifest, which spkrec does not read. Make a data directory of it.\n"
            f"  Cuts first need: lhotse cut decompose {shlex.quote(str(path))} .\n"
            "  Then: lhotse kaldi export recordings.jsonl.gz supervisions.jsonl.gz data"
        )
