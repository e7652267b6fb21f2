"""Write the adults-to-children protocol as data directories and trials. Usage: prepare.py CORPUS DATA [adults]

Adults are out of domain, and the children of the train split are in domain. Each child of the test split enrols
with the first ten utterances, one at a time, and is tested with the last ten.
"""

import sys
from itertools import product
from pathlib import Path

from spkrec.data.directory import DataDirectory
from spkrec.errors import SpkrecError, reported
from spkrec.io.data_dir import write_data
from spkrec.io.layouts import WAV_SCP
from spkrec.io.lists import read_map, read_spk2utt
from spkrec.io.trials import write_trials

ADULT_AGE, ENROLMENT_UTTERANCES = 18, 10


def main(corpus: Path, data: Path, only_adults: bool) -> None:
    if not (corpus / "train/wav.scp").is_file():
        raise SpkrecError(f"{corpus} has no train/wav.scp. Give --corpus the unpacked speechocean762 folder.")
    audio: dict[str, str] = {}
    sets: dict[str, dict[str, str]] = {"ood": {}, "ind": {}, "enroll": {}, "test": {}}
    for split in ("train", "test"):
        audio |= read_map(corpus / split / "wav.scp", WAV_SCP)
        ages = read_map(corpus / split / "spk2age")
        for speaker, utterances in read_spk2utt(corpus / split / "spk2utt").items():
            for place, utterance in enumerate(sorted(utterances)):
                child = "ind" if split == "train" else "enroll" if place < ENROLMENT_UTTERANCES else "test"
                sets["ood" if int(ages[speaker]) >= ADULT_AGE else child][utterance] = speaker
    paths = {utterance: corpus.absolute() / path for utterance, path in audio.items()}
    for name in ["ood"] if only_adults else sets:
        write_data(data / name, DataDirectory.of_files(paths, sets[name]), force=True)
    if not only_adults:
        pairs = product(sorted(sets["enroll"]), sorted(sets["test"]))
        write_trials(data / "trials", pairs, sets["enroll"] | sets["test"], force=True)


if __name__ == "__main__":
    with reported():
        main(Path(sys.argv[1]), Path(sys.argv[2]), only_adults=len(sys.argv) > 3)
