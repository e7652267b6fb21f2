"""Write the new domain of the adults-to-commands protocol. Usage: prepare_words.py CORPUS DATA

Every fourth speaker, in the order of their ids, is held out for testing. A word stands for a session, so each trial
compares two different words.
"""

import sys
from itertools import combinations
from pathlib import Path

from spkrec.data.directory import DataDirectory
from spkrec.errors import SpkrecError, reported
from spkrec.io.audio_folders import is_audio_file
from spkrec.io.data_dir import write_data
from spkrec.io.trials import write_trials

HELD_OUT_EVERY = 4


def main(corpus: Path, data: Path) -> None:
    files = sorted(path for path in corpus.glob("*/[!.]*_nohash_*") if is_audio_file(path))
    if not files:
        raise SpkrecError(f"{corpus} has no WORD/SPEAKER_nohash_N files. Give --commands the unpacked folder.")
    audio = {path.stem.replace("_nohash_", f"-{path.parent.name}-"): path for path in files}
    speakers, words = ({name: name.split("-")[field] for name in audio} for field in (0, 1))
    held_out = set(sorted(set(speakers.values()))[::HELD_OUT_EVERY])
    for name, is_tested in (("ind", False), ("enroll", True), ("test", True)):
        utt2spk = {utterance: who for utterance, who in speakers.items() if (who in held_out) == is_tested}
        write_data(data / name, DataDirectory.of_files(audio, utt2spk, words), force=True)
    write_trials(
        data / "trials",
        ((a, b) for a, b in combinations(sorted(utt2spk), 2) if words[a] != words[b]),
        utt2spk,
        force=True,
    )


if __name__ == "__main__":
    with reported():
        main(*map(Path, sys.argv[1:]))
