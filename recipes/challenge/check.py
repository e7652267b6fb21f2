"""Check the experiment's lists against each other, before any long work, and print their sizes.

Usage: check.py VECTORS ENROLL_MAP SKIP_MISSING TRIALS OOD IND ENROLL TEST, where the first two may be empty.
"""

import sys
from collections import Counter
from pathlib import Path

from spkrec.errors import SpkrecError, first_few, reported
from spkrec.evaluation.text import as_text
from spkrec.io.data_dir import read_cuts
from spkrec.io.lists import missing_ids, read_spk2utt, read_utt2spk
from spkrec.io.trials import read_key
from spkrec.io.vectors import read_vectors


def speakers_of(folder: Path, ids: set[str]) -> Counter[str]:
    labels = read_utt2spk(folder / "utt2spk")
    counts = Counter(speaker for name, speaker in labels.items() if name in ids)
    if (unknown := [name for name in labels if name not in ids]) and ids - set(labels):
        raise SpkrecError(f"{folder / 'utt2spk'} names unknown cuts: {missing_ids(unknown, ids, {})} Mend the ids.")
    if len(counts) < 2 or max(counts.values()) < 2:
        raise SpkrecError(f"{folder / 'utt2spk'} must name two speakers, one of them with two cuts. Label more.")
    return counts


def check(vectors: str, enroll_map: str, skip_missing: bool, trials_path: Path, folders: list[Path]) -> None:
    if strays := [str(folder) for folder in folders if not folder.is_dir()]:
        raise SpkrecError(f"not a data directory: {first_few(strays)}. The order is OOD IND ENROLL TEST TRIALS.")
    sets = [set(read_vectors(f / vectors).ids if vectors else (cut.id for cut in read_cuts(f))) for f in folders]
    speakers = [f"{len(speakers_of(folder, ids)):,}" for folder, ids in zip(folders[:2], sets, strict=False)]
    trials = read_key(trials_path)
    if shared := sorted(sets[1].intersection(trials.test_ids)):
        raise SpkrecError(f"{folders[1]} holds cuts that are tested: {first_few(shared)}. Adapt on other speakers.")

    needs = [(trials_path, trials.enroll_ids, folders[2], sets[2]), (trials_path, trials.test_ids, folders[3], sets[3])]
    if enroll_map:
        groups = read_spk2utt(source := Path(enroll_map))
        cuts = [name for speaker in trials.enroll_ids for name in groups.get(speaker, ())]
        needs[:1] = [(trials_path, trials.enroll_ids, source, set(groups)), (source, cuts, folders[2], sets[2])]
    for source, wanted, holder, held in needs:
        if (lost := [name for name in wanted if name not in held]) and not (skip_missing and len(lost) < len(wanted)):
            raise SpkrecError(
                f"{source} names {len(lost):,} ids that {holder} lacks: {missing_ids(lost, held, {})} "
                "Add them, or give --skip-missing true; enrolling by speaker needs --enroll-map."
            )
    names = ("out of domain", "in domain", "enrolment", "test")
    rows = zip(names, (f"{len(ids):,}" for ids in sets), [*speakers, "", ""], strict=True)
    print(as_text([["set", "cuts", "speakers"], *map(list, rows)]))


if __name__ == "__main__":
    with reported():
        check(sys.argv[1], sys.argv[2], sys.argv[3] == "true", Path(sys.argv[4]), list(map(Path, sys.argv[5:])))
