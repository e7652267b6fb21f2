"""Check the experiment's lists against each other, before any long work, and print their sizes.

Usage: check.py VECTORS ENROLL_MAP SKIP_MISSING ALLOW_OVERLAP TRIALS OOD IND ENROLL TEST. The first two may be empty.
"""

import sys
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from spkrec.data.ids import missing_ids
from spkrec.errors import SpkrecError, first_few, reported
from spkrec.io.data_dir import read_data
from spkrec.io.lists import read_labels, read_spk2utt
from spkrec.io.trials import as_key, read_trials
from spkrec.io.vectors import read_vectors
from spkrec.reporting.tables import as_text
from spkrec.workflows.experiments.leaks import require_unseen


def count_speakers(folder: Path, ids: set[str], labels: Mapping[str, str]) -> int:
    counts = Counter(speaker for name, speaker in labels.items() if name in ids)
    if (unknown := [name for name in labels if name not in ids]) and ids - set(labels):
        raise SpkrecError(
            f"{folder / 'utt2spk'} names unknown utterances: {missing_ids(unknown, ids, {})} Correct the ids."
        )
    if len(counts) < 2 or max(counts.values()) < 2:
        raise SpkrecError(f"{folder / 'utt2spk'} must name two speakers, one of them with two utterances. Label more.")
    return len(counts)


def require_held(source: Path, wanted: list[str], holder: Path, held: Collection[str], skip_missing: bool) -> None:
    if (lost := [name for name in wanted if name not in held]) and not (skip_missing and len(lost) < len(wanted)):
        raise SpkrecError(
            f"{source} names {len(lost):,} ids that {holder} lacks: {missing_ids(lost, held, {})} "
            "Add them, or give --skip-missing true. Enrolling by speaker needs --enroll-map."
        )


def check(
    vectors: str, enroll_map: str, skip_missing: bool, allow_overlap: bool, key: Path, folders: list[Path]
) -> None:
    if strays := [str(folder) for folder in folders if not folder.is_dir()]:
        raise SpkrecError(f"not a data directory: {first_few(strays)}. The order is OOD IND ENROLL TEST TRIALS.")
    sets = [set((read_vectors(f / vectors) if vectors else read_data(f, with_labels=False)).ids) for f in folders]
    labels = [read_labels(f).speakers if k < 2 or (f / "utt2spk").exists() else {} for k, f in enumerate(folders)]
    speakers = [f"{count_speakers(folders[k], sets[k], labels[k]):,}" for k in (0, 1)]
    trials = as_key(read_trials(key)).named_like(sets[3])
    enrolled = trials.enroll_ids
    if enroll_map:
        groups = read_spk2utt(Path(enroll_map), sets[2])
        require_held(key, enrolled, Path(enroll_map), groups, skip_missing)
        enrolled = [name for speaker in enrolled for name in groups.get(speaker, ())]
    require_held(Path(enroll_map or key), enrolled, folders[2], sets[2], skip_missing)
    require_held(key, trials.test_ids, folders[3], sets[3], skip_missing)
    for k in () if allow_overlap else (1, 0):
        require_unseen(
            folders[k], sets[k], labels[k], [*trials.test_ids, *trials.enroll_ids, *enrolled], labels[2] | labels[3]
        )
    names = ("out of domain", "in domain", "enrolment", "test")
    rows = zip(names, (f"{len(ids):,}" for ids in sets), [*speakers, "", ""], strict=True)
    print(as_text([["set", "utterances", "speakers"], *map(list, rows)]))


if __name__ == "__main__":
    with reported():
        trials_path, *data = map(Path, sys.argv[5:])
        check(sys.argv[1], sys.argv[2], sys.argv[3] == "true", sys.argv[4] == "true", trials_path, data)
