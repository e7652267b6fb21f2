"""Print this run beside Garcia-Romero and McCree (2014). Usage: compare.py counts DATA | results TABLE1_TSV"""

import csv
import sys
from pathlib import Path

from spkrec.errors import reported
from spkrec.io.lists import read_labels
from spkrec.io.trials import as_key, read_trials
from spkrec.reporting.tables import Cells, as_text

PAPER_COUNTS = {
    "SWB speakers": 3114,
    "SWB utterances": 33_039,
    "SRE speakers": 3790,
    "SRE utterances": 36_470,
    "target trials": 7169,
    "non-target trials": 408_950,
}
PAPER_TABLE1 = {
    "EER %": ("6.92", "5.55", "2.32", "2.43"),
    "minDCF 0.01": ("0.485", "0.425", "0.235", "0.255"),
    "minDCF 0.001": ("0.682", "0.627", "0.399", "0.425"),
}


def counts(data: Path) -> Cells:
    found = []
    for labels in (read_labels(data / name).speakers for name in ("ood", "ind")):
        found += [len(set(labels.values())), len(labels)]
    is_target = as_key(read_trials(data / "trials")).is_target
    found += [is_target.sum(), (~is_target).sum()]
    rows = zip(PAPER_COUNTS.items(), found, strict=True)
    return [["", "here", "paper"]] + [[name, f"{here:,}", f"{paper:,}"] for (name, paper), here in rows]


def results(table1: Path) -> Cells:
    table = [["Table 1", *(heading for metric in PAPER_TABLE1 for heading in (metric, "paper"))]]
    rows = csv.DictReader(table1.read_text().splitlines(), delimiter="\t")
    for index, row in enumerate(row for row in rows if row["system"] != "plain-cosine"):  # the paper has no such row
        table.append(
            [row["system"], *(v for metric, paper in PAPER_TABLE1.items() for v in (row[metric], paper[index]))]
        )
    return table


if __name__ == "__main__":
    with reported():
        print(f"\n{as_text({'counts': counts, 'results': results}[sys.argv[1]](Path(sys.argv[2])))}\n")
