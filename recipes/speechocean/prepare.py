"""Write the adults-to-children protocol as data directories and trials. Usage: prepare.py CORPUS DATA

Adults are out of domain, and the children of the train split are in domain. Each child of the test split enrols
with the first ten utterances, one at a time, and is tested with the last ten.
"""

import sys
from itertools import product
from pathlib import Path

from spkrec.errors import SpkrecError, reported
from spkrec.io.data_dir import write_data_dir
from spkrec.io.lists import read_map, read_spk2utt
from spkrec.io.trials import write_trials

ADULT_AGE, ENROLMENT_CUTS = 18, 10


def main(corpus: Path, data: Path) -> None:
    if not (corpus / "train/wav.scp").is_file():
        raise SpkrecError(f"{corpus} has no train/wav.scp. Give --corpus the unpacked speechocean762 folder.")
    audio: dict[str, str] = {}
    sets: dict[str, dict[str, str]] = {"ood": {}, "ind": {}, "enroll": {}, "test": {}}
    for split in ("train", "test"):
        audio |= read_map(corpus / split / "wav.scp", ("recording", "path"), rest=True)
        ages = read_map(corpus / split / "spk2age", ("item", "condition"))
        for speaker, utterances in read_spk2utt(corpus / split / "spk2utt").items():
            for place, utterance in enumerate(sorted(utterances)):
                child = "ind" if split == "train" else "enroll" if place < ENROLMENT_CUTS else "test"
                sets["ood" if int(ages[speaker]) >= ADULT_AGE else child][utterance] = speaker
    for name, utt2spk in sets.items():
        write_data_dir(data / name, {cut: str(corpus.absolute() / audio[cut]) for cut in utt2spk}, utt2spk)
    write_trials(data / "trials", product(sorted(sets["enroll"]), sorted(sets["test"])), sets["enroll"] | sets["test"])


if __name__ == "__main__":
    with reported():
        main(*map(Path, sys.argv[1:]))
