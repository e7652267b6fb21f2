"""Lists and config files as other tools, spreadsheets and people write them."""

import random
from pathlib import Path

import numpy as np
import pytest
from support import metrics, ok, refused, stored

from spkrec.io.data_dir import read_data
from spkrec.io.lists import read_labels, read_spk2utt
from spkrec.io.trials import read_scores, read_trials

ENROLL, TEST = ["007", "7", "id1/a.wav", "spk1", "spk10", "说话人"], ["0001", "1", "é/b.wav"]
TRIALS = [(a, b, (i + j) % 3 == 0, i - j / 4) for i, a in enumerate(ENROLL) for j, b in enumerate(TEST)]


def save(rows, header, separator=" ", end="\n", start="", quote=""):
    return start + "".join(separator.join(f"{quote}{cell}{quote}" for cell in row) + end for row in header + rows)


STYLES = {
    "plain": lambda rows, header: save(rows, []),
    "header": lambda rows, header: save(rows, [header]),
    "windows": lambda rows, header: save(rows, [], end="\r\n", start="\ufeff"),
    "old mac": lambda rows, header: save(rows, [], end="\r"),
    "csv": lambda rows, header: save(rows, [[name.title() for name in header]], ",", "\r\n", "\ufeff"),
    "quoted csv": lambda rows, header: save(rows, [header], ",", quote='"'),
    "semicolons and empty cells": lambda rows, header: save(rows, [], ";", ";;\n") + ";;;\n",
    "tabs": lambda rows, header: save(rows, [], "\t"),
    "reordered columns": lambda rows, header: save([row[::-1] for row in rows], [header[::-1]], "\t"),
    "typed": lambda rows, header: save(rows, [], " \t  ", "  \n\n", "# my list\n\n").rstrip(),
    "title": lambda rows, header: save(rows, [header], ",", start="Exported list\n\n"),
    "shuffled": lambda rows, header: save(random.Random(0).sample(rows, len(rows)), []),
}
style = pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)


def write(name, text):
    Path(name).write_bytes(text.encode())
    return Path(name)


def as_set(key_path, scores_path):
    key = read_trials(key_path)
    rows = zip(key.enroll, key.test, key.is_target, key.scores_from(read_scores(scores_path)), strict=True)
    return {(key.enroll_ids[a], key.test_ids[b], *rest) for a, b, *rest in rows}


@style
def test_trials_and_scores(style):
    key = write(
        "key",
        style([[a, b, "Target" if same else "NONTARGET"] for a, b, same, _ in TRIALS], ["enroll", "test", "label"]),
    )
    scores = write("scores", style([[a, b, score] for a, b, _, score in TRIALS[::-1]], ["enroll", "test", "score"]))
    assert as_set(key, scores) == set(TRIALS)


@pytest.mark.parametrize(
    ("trial", "score", "headers"),
    [
        ("{number} {a} {b}", "{score} {a} {b}", ("", "")),
        ("{a} {b} {voices}", "{a} {b} {score}", ("", "")),
        (
            "{a}\t{b}\ta\t{label}\tY",
            "{a}\t{b}\ta\t{score}",
            ("modelid\tsegmentid\tside\ttargettype\tphone_match\n", "modelid\tsegmentid\tside\tLLR\n"),
        ),
        ("{a};{b};{label}", "{a};{b};{comma}", ("", "")),
    ],
    ids=["VoxCeleb", "VOiCES", "NIST", "decimal commas"],
)
def test_published_layouts(trial, score, headers):
    cells = [
        {"a": a, "b": b, "number": int(same), "voices": ("imp", "tgt")[same], "label": ("nontarget", "target")[same]}
        | {"score": value, "comma": str(value).replace(".", ",")}
        for a, b, same, value in TRIALS
    ]
    key, scores = (
        write(name, header + "\n".join(line.format(**row) for row in cells))
        for name, header, line in zip(("key", "scores"), headers, (trial, score), strict=True)
    )
    assert as_set(key, scores) == set(TRIALS)


@style
def test_maps(style):
    utt2spk = {name: TEST[k % 3] for k, name in enumerate(ENROLL)}
    assert read_labels(write("utt2spk", style(list(utt2spk.items()), ["utterance", "speaker"]))).speakers == utt2spk
    groups = read_spk2utt(write("spk2utt", style(list(utt2spk.items()), ["speaker", "utterances"])))
    assert groups == {name: [other] for name, other in utt2spk.items()}


@style
def test_data_directories(style):
    write("wav.scp", style([["01", "my audio/a 1.wav"], ["02", "sox 'b 2.flac' -t wav - |"]], ["recording", "path"]))
    write("segments", style([["x", "01", 0.5, 2], ["y", "02", 0, -1]], ["utterance", "recording", "start", "end"]))
    assert {
        (utterance.id, utterance.source, utterance.start, utterance.end) for utterance in read_data(Path()).utterances
    } == {
        ("x", "my audio/a 1.wav", 0.5, 2),
        ("y", "sox 'b 2.flac' -t wav - |", 0, None),
    }


@pytest.mark.parametrize(
    "text",
    [
        "--rank=3\n--length-norm=false\n--shrink=0\n",
        "\ufeff# mine\r\n--rank=3  # small\r\n\r\n--no-length-norm\r\n--shrink=0",
        "rank = 3\nlength_norm = False\n\N{EN DASH}shrink 0\n",
    ],
)
def test_config_files(text, vector_files):
    write("conf", text)
    ok("train-plda --config conf ood.npz ood.utt2spk a.h5")
    ok("train-plda --rank 3 --no-length-norm --shrink 0 ood.npz ood.utt2spk b.h5")
    np.testing.assert_array_equal(stored("a.h5", "across_cov"), stored("b.h5", "across_cov"))
    ok("train-plda --rank 2 --config conf ood.npz ood.utt2spk c.h5")
    assert np.linalg.matrix_rank(stored("c.h5", "across_cov")) == 2


@pytest.mark.parametrize(
    ("line", "cause"), [("--rnak=3", "Did you mean --rank"), ("--rank=x", "'x'"), ("--rank=3 --wccn", "one setting")]
)
def test_bad_config_files(line, cause, vector_files):
    write("conf", f"--shrink=0\n{line}\n")
    refused("train-plda --config conf ood.npz ood.utt2spk a.h5", naming=["conf, line 2", cause])


def test_ambiguous_files_name_their_cause():
    write("key", "a x target\nb x nontarget\n")
    write("scores", "a\tx\t1,234\nb\tx\t2,500\n")
    refused("evaluate key scores", naming=["scores, line 1", "decimals or thousands"])
    Path("scores").write_text("a x 1\nb x 0\n", encoding="utf-16")
    refused("evaluate key scores", naming=["scores", "UTF-8"])
    write("scores", "enroll,test,score\na,x,1.5\nb,x,0.5\nTotal,,2\n")
    refused("evaluate key scores", naming=["scores, line 4", "id is empty"])
    write("key", "007 x target\nb x nontarget\n")
    write("scores", "7 x 1.5\nb x 0.5\n")
    refused("evaluate key scores", naming=["007 is not 7"])


def test_a_repeated_trial_counts_once(vector_files):
    write("twice", Path("trials").read_text() + Path("trials").read_text().partition("\n")[0])
    assert metrics("twice scores") == metrics("trials scores")
