"""Build the challenge's sets from the LDC corpora. Usage: make_sets.py LDC SPEAKER_LIST PARTIAL DATA"""

import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import ldc
from ldc import Corpus, Side

from spkrec.data.directory import DataDirectory, Utterance
from spkrec.data.labels import Labels
from spkrec.errors import SpkrecError, first_few, reported
from spkrec.io.containers import needs_sph2pipe
from spkrec.io.data_dir import write_data
from spkrec.store.files import write_lines


@dataclass
class DataSet:
    utterances: dict[str, Utterance] = field(default_factory=dict)
    utt2spk: dict[str, str] = field(default_factory=dict)

    def add(self, corpus: Corpus, sides: dict[str, Side]) -> list[str]:
        """Add utterances by id, and return the audio files that the corpus lacks."""
        lost = []
        for name, side in sides.items():
            if not (path := corpus.files.get(f"{side.audio}.sph")):
                lost.append(f"{side.audio}.sph")
                continue
            with path.open("rb") as file:
                piped = needs_sph2pipe(file.read(1024))
            decode = f"sph2pipe -f wav -p -c {side.channel + 1} {shlex.quote(str(path))} |"
            self.utterances[name] = Utterance(name, decode) if piped else Utterance(name, str(path), side.channel)
            self.utt2spk[name] = side.speaker or name
        return list(dict.fromkeys(lost))

    def add_training(self, corpus: Corpus, source: str, group: str, sides: list[Side]) -> None:
        """Speaker numbers are unique within a `group`. The tables list some calls that were never published."""
        sides = [side._replace(speaker=f"{group}_{side.speaker}") for side in sides]
        before = len(self.utt2spk)
        lost = self.add(corpus, {f"{side.speaker}-{source}_{utterance_name(side)}": side for side in sides})
        if lost and len(self.utt2spk) == before:
            raise SpkrecError(f"{corpus.folders[0]} has none of its audio, such as {first_few(lost)}. Unpack it there.")
        if lost:
            print(f"Warning: {source} lists {len(lost):,} calls that have no audio: {first_few(lost)}", file=sys.stderr)


def utterance_name(side: Side) -> str:
    return f"{side.audio}-{'ab'[side.channel]}"


def find_corpora(root: Path, partial: bool) -> dict[str, Path]:
    held = {folder.name.upper(): folder for folder in root.iterdir() if folder.is_dir()}
    training = [*ldc.SWITCHBOARD, *(number for numbers in ldc.SRE.values() for number in numbers)]
    absent = [number for number in (*training, ldc.SRE10) if number not in held]
    if absent and (not partial or ldc.SRE10 in absent):
        raise SpkrecError(
            f"{root} lacks {', '.join(absent)}. Link each there under that name. "
            f"With --partial true, only {ldc.SRE10} and some training data of each domain are needed."
        )
    return held


def main(root: Path, speaker_list: Path, partial: bool, data: Path) -> None:
    held = find_corpora(root, partial)
    sets = {name: DataSet() for name in ("ood", "ind", "enroll", "test")}
    for number, read in ldc.SWITCHBOARD.items():
        if number in held:
            corpus = Corpus(held[number])
            sets["ood"].add_training(corpus, number, number, read(corpus))
    for year, numbers in ldc.SRE.items():
        if folders := [held[number] for number in numbers if number in held]:
            sets["ind"].add_training(Corpus(*folders), year, "sre", ldc.sre(speaker_list, year))

    corpus = Corpus(held[ldc.SRE10])
    models, trials = ldc.sre10(corpus)
    lost = sets["enroll"].add(corpus, models) + sets["test"].add(corpus, {utterance_name(s): s for _, s, _ in trials})
    if lost:
        raise SpkrecError(f"{held[ldc.SRE10]} lacks {len(lost):,} files that trials need: {first_few(lost)}. Add them.")
    if empty := [name for name, utterances in sets.items() if not utterances.utt2spk]:
        raise SpkrecError(f"{root} and {speaker_list} give no utterances for {first_few(empty, 4)}. Check both.")
    piped = sum(utterance.is_pipe for chosen in sets.values() for utterance in chosen.utterances.values())
    if piped and not shutil.which("sph2pipe"):
        raise SpkrecError(
            f"{piped:,} utterances are shorten-compressed, and sph2pipe is not on PATH. Get it from the LDC."
        )
    for name, chosen in sets.items():
        write_data(
            data / name, DataDirectory(name, list(chosen.utterances.values()), Labels(chosen.utt2spk)), force=True
        )
    write_lines(
        data / "trials",
        (f"{m} {utterance_name(s)} {'target' if same else 'nontarget'}" for m, s, same in trials),
        force=True,
    )


if __name__ == "__main__":
    with reported():
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "true", Path(sys.argv[4]))
