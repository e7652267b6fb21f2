"""The LDC corpora's tables, read as lists of call sides.

The layouts are inferred from public recipes that read these corpora, and have not been tried on the originals.
"""

import csv
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from spkrec.errors import SpkrecError
from spkrec.io.text import text_blocks

CHANNELS = {"a": 0, "b": 1}
BAD_CELLULAR_CALLS = ("40019", "40022", "45024")  # Kaldi's recipes leave them out for their audio


class Side(NamedTuple):
    """One side of a call, which is one utterance."""

    speaker: str
    audio: str  # the file's name in lower case, without its suffix
    channel: int


class Corpus:
    """Folders whose files are found by base name, in any letter case and at any depth."""

    def __init__(self, *folders: Path) -> None:
        self.folders = folders

    @cached_property
    def files(self) -> dict[str, Path]:
        walks = (step for folder in self.folders for step in os.walk(folder.absolute(), followlinks=True))
        paths = sorted(Path(parent, name) for parent, _, names in walks for name in names)
        return {path.name.lower(): path for path in reversed(paths)}

    def rows(self, width: int, *names: str, commas: bool = True) -> list[list[str]]:
        """The table that has one of these names."""
        if not (found := [self.files[name] for name in names if name in self.files]):
            raise SpkrecError(f"{self.folders[0]} has no {' or '.join(names)}. Unpack its documentation there too.")
        return read_rows(found[0], width, commas)


def read_rows(path: Path, width: int, commas: bool) -> list[list[str]]:
    rows = []
    for number, line in enumerate("".join(text_blocks(path)).splitlines(), 1):
        cells = next(csv.reader([line], skipinitialspace=True), []) if commas else line.split()
        if any(cells := [cell.strip(" \t'\"").lower() for cell in cells]):
            if len(cells) < width:
                raise SpkrecError(f"{path}, line {number}: expected {width} fields. Copy the table again.")
            rows.append(cells)
    return rows


def stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".sph")


def channel(side: str, table: object) -> int:
    if side not in CHANNELS:
        raise SpkrecError(f"{table}: a call has sides A and B, not {side!r}. Check that it is the right table.")
    return CHANNELS[side]


def both_sides(audio: str, speakers: list[str]) -> Iterator[Side]:
    """A header has no number for a speaker, and so gives no side."""
    return (Side(speaker, stem(audio), side) for side, speaker in enumerate(speakers) if speaker.isdigit())


def switchboard1(corpus: Corpus) -> list[Side]:
    return [s for row in corpus.rows(4, "conv.tab", "conv_tab.csv") for s in both_sides(f"sw0{row[0]}", row[2:4])]


def switchboard2_phase1(corpus: Corpus) -> list[Side]:
    return [side for row in corpus.rows(4, "callstat.tbl") for side in both_sides(row[0], row[2:4])]


def switchboard2_phase2(corpus: Corpus) -> list[Side]:
    calls, names = corpus.rows(4, "callstat.tbl"), corpus.rows(1, "callinfo.tbl")
    if len(names) != 2 * len(calls):  # they are paired only by order, so one lost line would mislabel the rest
        raise SpkrecError(f"{corpus.folders[0]}: callinfo.tbl must have two lines for each of callstat.tbl. Copy both.")
    return [side for row, name in zip(calls, names[::2], strict=True) for side in both_sides(name[0], row[2:4])]


def switchboard2_phase3(corpus: Corpus) -> list[Side]:
    return [side for row in corpus.rows(5, "callstat.tbl") for side in both_sides(f"sw_{row[0]}", row[3:5])]


def cellular(corpus: Corpus) -> list[Side]:
    rows = [row for row in corpus.rows(3, "swb_callstats.tbl") if row[0] not in BAD_CELLULAR_CALLS]
    return [side for row in rows for side in both_sides(f"sw_{row[0]}", row[1:3])]


def sre(speaker_list: Path, year: str) -> list[Side]:
    rows = read_rows(speaker_list, 5, commas=False)
    return [Side(row[0], stem(row[3]), channel(row[4], speaker_list)) for row in rows if row[2] == year]


def sre10(corpus: Corpus) -> tuple[dict[str, Side], list[tuple[str, Side, bool]]]:
    """Condition 5 of the extended core test: each model's enrolment, and the trials."""
    models = {}
    for model, _, place, *_ in corpus.rows(3, "coreext.trn", commas=False):
        audio, _, side = place.rpartition(":")
        models[model] = Side(model, stem(audio), channel(side, "coreext.trn"))
    key = "coreext-coreext.trialkey.csv"
    trials = []
    for model, audio, side, label, scored, *conditions in corpus.rows(10, key):
        if scored == conditions[4] == "y":
            if model not in models or label not in ("target", "nontarget"):
                raise SpkrecError(f"{key}: '{model},{audio}' has no model in coreext.trn, or no label. Copy both.")
            trials.append((model, Side("", stem(audio), channel(side, key)), label == "target"))
    return {model: models[model] for model, _, _ in trials}, trials


SWITCHBOARD = {
    "LDC97S62": switchboard1,
    "LDC98S75": switchboard2_phase1,
    "LDC99S79": switchboard2_phase2,
    "LDC2002S06": switchboard2_phase3,
    # That the paper used these two is our inference: without them there are about 2,500 speakers, and it has 3,114.
    "LDC2001S13": cellular,
    "LDC2004S07": cellular,
}
# Segment names recur between years, so each year's audio is looked for only in its own corpora.
SRE = {
    "sre2004": ("LDC2006S44",),
    "sre2005": ("LDC2011S01", "LDC2011S04"),
    "sre2006": ("LDC2011S09", "LDC2011S10", "LDC2012S01"),
    "sre2008": ("LDC2011S05", "LDC2011S08"),
}
SRE10 = "LDC2017S06"
