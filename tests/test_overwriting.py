"""A result may replace an earlier result of its kind. Anything else needs --force, or the same content."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ok, refused, shell, write_recordings

from spkrec.store import files

SCORE = "score plda.h5 eval.npz eval.npz trials"


@pytest.mark.parametrize(
    ("command", "victim", "content"),
    [
        ("copy ood.npz x.scp", "x.ark", "a [ 1 2 ]\n"),
        ("copy ood.npz x.scp", "x.scp", "a a.wav\n"),
        ("copy ood.npz ind.npz", "ind.npz", None),
        ("export-kaldi plda.h5 .", "plda", "<Plda> [ 0 ]"),
        ("make-trials eval.utt2spk trials", "trials", None),
        (f"{SCORE} segments", "segments", "u r 0.5 1.25\n"),
        (f"{SCORE} key", "key", "a b 1\nc d 0\n"),
        (f"{SCORE} key", "key", "1 0001 0002\n0 0001 0003\n"),
        (f"{SCORE} wav.scp", "wav.scp", "a a.wav\n"),
        ("evaluate --tsv meta.tsv trials scores", "meta.tsv", "id\tgender\n"),
        ("evaluate --report index.html trials scores", "index.html", "<!doctype html>mine"),
        ("evaluate --det photo.png trials scores", "photo.png", "\x89PNG"),
    ],
)
def test_what_could_be_the_users_needs_force(command, victim, content, vector_files):
    if content:
        Path(victim).write_text(content)
    before = Path(victim).read_bytes()
    refused(command, naming=[victim, "--force"])
    ok(command, "--force")
    assert Path(victim).read_bytes() != before
    ok(command)  # the same content, or an earlier result


def test_a_copy_replaces_only_the_same_content(vector_files):
    ok("copy ood.npz v.h5")
    ok("copy ./ood.npz v.h5")
    refused("copy ind.npz v.h5", naming=["v.h5", "--force"])
    refused("copy --force v.h5 v.h5", naming=["spoil the input"])


def test_results_replace_results(vector_files):
    ok("train-plda --shrink 0 ind.npz ind.utt2spk plda.h5")
    before = Path("scores").read_text()
    ok(SCORE, "scores")
    assert Path("scores").read_text() != before


def test_a_corrected_data_directory_is_kept_whole():
    write_recordings(Path("audio"), [1, 2], 2)
    ok("make-data audio data")
    ok("make-data audio data")
    Path("data/utt2spk").write_text(Path("data/utt2spk").read_text().replace("_2\n", "_1\n"))
    Path("data/wav.scp").unlink()
    refused("make-data audio data", naming=["utt2spk", "--force"])


def test_a_full_disk_replaces_none_of_several_files(vector_files):
    ok("export-kaldi plda.h5 kaldi")
    before = {path: path.read_bytes() for path in Path("kaldi").iterdir()}
    ok("train-plda --shrink 0 ind.npz ind.utt2spk plda.h5")
    done = shell("bash", "-c", "trap '' XFSZ; ulimit -f 1; spkrec export-kaldi --force plda.h5 kaldi", check=False)
    assert "cannot write" in done.stderr
    assert {path: path.read_bytes() for path in Path("kaldi").iterdir()} == before


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_scores_are_appended_to_the_standard_output(name, vector_files):
    Path("all").write_text("earlier\n")
    with Path("all").open("a") as output:
        subprocess.run(["spkrec", *SCORE.split(), name], stdout=output, check=True)
    assert Path("all").read_text() == "earlier\n" + Path("scores").read_text()
    assert not Path("-").exists()


def test_writers_with_similar_long_names_do_not_disturb_each_other():
    first, second = (Path("x" * 200 + end) for end in "ab")
    with files.replacing(first) as file:
        file.write(b"1")
        shell("python", "-c", f"from spkrec.store.files import *; write_bytes(Path('{second}'), b'2')")
    assert (first.read_bytes(), second.read_bytes()) == (b"1", b"2")


def test_reuse_notices_labels_and_sessions_beside_an_archive(vector_files):
    Path("set").mkdir()
    ok("copy ind.npz set/vectors.h5")
    shutil.copy("ind.utt2spk", "set/utt2spk")
    for labels in ("set", "set/utt2spk"):
        command = f"--reuse train-plda --shrink 0 set/vectors.h5 {labels} out.h5"
        ok(command)
        os.utime("set/utt2spk")
        assert "up to date" in ok(command).stderr
        Path("set/utt2spk").write_text(Path("set/utt2spk").read_text().replace(" ind00", " ind01", 3))
        assert "up to date" not in ok(command).stderr
    shutil.copy("ind.utt2spk", "set/utt2session")
    assert "up to date" not in ok(command).stderr


@pytest.mark.parametrize(
    "command",
    [
        "extract-mfcc data OUT.h5",
        "train-ubm --num-gauss 2 --num-iters 1 feats.h5 OUT.h5",
        "accumulate-stats ubm.h5 feats.h5 OUT.h5",
        "train-tvm --ivector-dim 2 --num-iters 1 ubm.h5 stats.h5 OUT.h5",
        "extract-ivectors tvm.h5 stats.h5 OUT.h5",
        "extract-ivectors tvm.h5 data OUT.npz",
        "build-system --extractor tvm.h5 data OUT.h5",
        "build-system --report OUT.html --utt2spk ind.utt2spk ind.npz system.h5",
        "train-plda --shrink 0 ood.npz ood.utt2spk OUT.h5",
        "adapt-plda plda.h5 ind.npz OUT.h5",
        "score plda.h5 eval.npz eval.npz trials OUT.h5",
        "calibrate train trials scores OUT.h5",
        "evaluate --bootstrap 0 --tsv OUT.tsv trials scores",
        "cluster ind.npz OUT.txt",
        "make-trials data OUT.txt",
        "copy feats.h5 OUT.h5",
    ],
)
def test_force_reaches_every_writer(command, audio_files, vector_files):
    output = Path(next(word for word in command.split() if word.startswith("OUT")))
    output.write_text("my notes")
    refused(command, naming=["--force"])
    ok(command, "--force")
    assert output.read_bytes() != b"my notes"
