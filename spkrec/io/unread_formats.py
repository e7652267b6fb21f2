"""Formats that users bring and that we do not read. Each is named, with the line that converts it."""

import re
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


def refuse_other_turns(path: Path) -> None:
    """The forms in which other programs say who spoke when. Each line below writes RTTM to the standard output."""
    if not path.is_file():  # a pipe can be read only once
        return
    start = head(path, 4096).replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")  # Praat may write UTF-16
    recording, file = shlex.quote("_".join(path.stem.split())), shlex.quote(str(path))
    fields = '"<NA> <NA>", name, "<NA> <NA>"'
    awk = f"""-v recording={recording} '{{sub(/\\r$/, ""); name = $3; gsub(/ /, "_", name); """
    awk += """sub(/,/, ".", $1); sub(/,/, ".", $2)} """  # awk would stop at a decimal comma
    awk += f"""$1 ~ /^[0-9]/ {{print "SPEAKER", recording, 1, $1, $2 - $1, {fields}}}' """
    if re.match(r"[\d.,]+\t[\d.,]+\t", start):
        form, advice = "a label track of Audacity", f"awk -F'\\t' {awk}{file}"
    elif "ooTextFile" in start:
        form = "a TextGrid of Praat"
        advice = (
            "in Praat, choose Tabulate, Down to Table with tier names and no line numbers, and save it with tabs as "
            f"""turns.tsv. If each tier is a speaker: awk -F'\\t' '{{print $1 "\\t" $4 "\\t" $2}}' turns.tsv | """
            f"awk -F'\\t' {awk.rstrip()}"
        )
    elif path.suffix.lower() in (".csv", ".tsv") and not re.search("SPEAKER[ \t]", start):
        separator = max(",;\t", key=start.count).replace("\t", "\\t")
        form = "a table"
        advice = f"put start, end and speaker in its first three columns. Then: awk -F'{separator}' {awk}{file}"
    else:
        return
    raise SpkrecError(f"{path} is {form}, and not RTTM. To convert it:\n  {advice} > reference.rttm")
