"""DER and JER against brute force and md-eval, and RTTM as people save it."""

import json
import tracemalloc
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from support import ok, refused, shell, turns_in

from spkrec.diarization.turns import Turn
from spkrec.evaluation.diarization import errors

LINE = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"


def random_timeline(random, speakers):
    starts = random.integers(0, 50, (speakers, 4))
    return {f"s{k}": np.column_stack([own, own + random.integers(1, 10, 4)]) for k, own in enumerate(starts)}


def seconds_of(turns):
    return {second for start, end in turns for second in range(start, end)}


@pytest.mark.parametrize("seed", range(10))
def test_the_errors_are_those_of_brute_force(seed):
    random, region = np.random.default_rng(seed), np.array([[3, 20], [25, 55]])
    reference, found = random_timeline(random, 3), random_timeline(random, 1 + seed % 4)
    true, ours = ([seconds_of(turns) & seconds_of(region) for turns in side.values()] for side in (reference, found))
    pairings = [list(zip(true, order, strict=True)) for order in permutations([*ours, set(), set()], 3)]
    right = max(sum(len(a & b) for a, b in pairs) for pairs in pairings)
    counts = np.array([[sum(second in own for own in side) for second in range(60)] for side in (true, ours)])
    jaccard = min(sum(len(a ^ b) / len(a | b) for a, b in pairs) for pairs in pairings)
    missed, false_alarm = (counts.max(axis=0) - counts[::-1]).sum(axis=1)
    expected = counts[0].sum(), missed, false_alarm, counts.min(axis=0).sum() - right, 3, jaccard
    assert errors(reference, found, region) == pytest.approx(expected)


def test_a_collar_and_overlap_are_left_out():
    reference, found = {"a": np.array([[0, 10]]), "b": np.array([[8, 20]])}, {"x": np.array([[0, 20]])}
    with_collar = errors(reference, found, collar=0.5)
    assert (with_collar.spoken, with_collar.missed, with_collar.confusion) == (18, 1, 7)
    assert errors(reference, found, skip_overlap=True)[:4] == (18, 0, 0, 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "der"), [("", 26.28), ("--collar 0.25", 17.27), ("--collar 0.25 --skip-overlap", 7.06)]
)
def test_it_gives_the_figures_of_md_eval(real_data, flags, der):
    files = (real_data / f"conversations/scored/ES2005a.{name}.rttm" for name in ("ref", "vbx"))
    (found,) = json.loads(ok("evaluate-diarization --json", flags, *files).stdout)
    assert 100 * found["der"] == pytest.approx(der, abs=0.006)


def test_results_are_compared_over_recordings():
    for name, lost in {"ref": 0, "good": 1, "bad": 2}.items():
        Path(name).write_text("".join(LINE.format(f"r{k}", 0, 10 - lost * (1 + k % 2), "a") for k in range(8)))
    good, bad = json.loads(ok("evaluate-diarization --json ref good bad").stdout)
    assert (good["der"], good["jer"], bad["missed"]) == pytest.approx((0.15, 0.15, 0.3))
    assert 0.1 < good["intervals"]["der"][0] < 0.15 < good["intervals"]["der"][1] < 0.2
    assert bad["difference"]["der"]["interval"] == pytest.approx(good["intervals"]["der"])
    assert "+15.00 (" in ok("evaluate-diarization ref good bad").stdout
    Path("uem").write_text("r0 1 0 9\n")
    assert json.loads(ok("evaluate-diarization --json --uem uem ref good").stdout)[0]["der"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff;; a comment\r\nSPKR-INFO r 1 <NA> <NA> <NA> unknown a\r\n\r\nSPEAKER r 1 1.5 2 <NA> <NA> a <NA>\r\n",
        "speaker\tr\t1\t1,5\t2,0\t<NA>\t<NA>\ta",
        "SPEAKER r 0 1.5 2 <NA> <NA> a 0.9 <NA>\nSPEAKER r 0 7 0 <NA> <NA> b <NA> <NA>\n",
    ],
)
def test_rttm_as_people_save_it(text):
    Path("in.rttm").write_bytes(text.encode())
    assert turns_in("in.rttm") == turns_in(".") == {"r": [Turn(1.5, 3.5, "a")]}


def test_names_with_spaces_stay_apart():
    Path("in.rttm").write_text(LINE.format("r", 0, 1, "Speaker 1") + LINE.format("r", 1, 1, "Speaker 2"))
    assert [turn.speaker for turn in turns_in("in.rttm")["r"]] == ["Speaker 1", "Speaker 2"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINE.format("my call", 0, 1, "a"), "no space"),
        (LINE.format("r", 0, -1, "a"), "not a time"),
        (LINE.format("r", "0:01", 1, "a"), "not a time"),
        (LINE.format("r", 0, 1, "<NA>"), "no speaker"),
        (LINE.format("r", 0, 1, "a").strip() + LINE.format("r", 1, 1, "b"), "glued"),
        ("SPKR-INFO r 1 <NA> <NA> <NA> unknown a <NA>" + LINE.format("r", 1, 1, "b"), "glued"),
        ("SPEAKER r 1 0 1 <NA> <NA> Speaker 1 <NA>\nSPEAKER r 1 1 1 <NA> <NA> Speaker 2 <NA>", "two names"),
        ("SPEAKER r 1 0 1 <NA> <NA> Speaker 1\nSPEAKER r 1 1 1 <NA> <NA> Speaker", "two names"),
        (LINE.format("r.wav", 0, 1, "a"), "same name"),
    ],
)
def test_a_doubtful_file_is_refused(line, cause):
    Path("ref").write_text(LINE.format("r", 0, 1, "a"))
    Path("out").write_text(line)
    refused("evaluate-diarization ref out", naming=["out", cause])


def der(reference, found, flags=""):
    Path("ref").write_text(reference)
    Path("out").write_text(found)
    return json.loads(ok("evaluate-diarization --json", flags, "ref out").stdout)[0]["der"]


def test_each_channel_of_the_reference_is_scored_by_itself():
    line = "SPEAKER r {} {} {} <NA> <NA> {} <NA> <NA>\n".format
    reference = line(1, 0, 10, "a") + line(2, 5, 10, "b")
    assert der(reference, line("A", 0, 10, "x") + line("B", 5, 10, "x")) == 0
    assert der(reference, line(2, 0, 10, "x") + line(1, 5, 10, "y")) == 1
    Path("uem").write_text("audio/r.sph 1 0 5\naudio/r.sph 2 10 15\n")
    assert der(reference, line(1, 0, 5, "x") + line(2, 0, 15, "y"), "--uem uem") == 0
    assert der(line(1, 0, 10, "a") + line(1, 5, 10, "b"), line(1, 0, 10, "x") + line(2, 5, 10, "y")) == 0


def test_noscore_is_left_out():
    reference = LINE.format("r", 0, 10, "a") + "NOSCORE r 1 6 8 <NA> <NA> <NA> <NA> <NA>\n"
    assert der(reference, LINE.format("r", 0, 3, "x") + LINE.format("r", 8, 6, "y")) == 0.5


def test_noscore_does_not_decide_which_speakers_are_paired():
    reference = LINE.format("r", 0, 10, "a") + LINE.format("r", 10, 20, "b") + "NOSCORE r 1 10 20 <NA> <NA> <NA> <NA>\n"
    assert der(reference, LINE.format("r", 0, 30, "x")) == 0


@pytest.mark.parametrize("remark", [" ; checked", ";; the next file", " <NA> 0.3"])
def test_a_remark_after_a_line_is_no_part_of_the_name(remark):
    first, second = LINE.format("r", 0, 10, "a b"), LINE.format("r", 10, 5, "a b")
    sure = LINE.format("r", 15, 5, "a b").replace("b <NA> <NA>", "b 0.9 <NA> ; by ear")
    assert der(first.replace("\n", f"{remark}\n") + second + sure, LINE.format("r", 0, 20, "x")) == 0


def test_very_many_labels_need_little_memory():
    reference, found = ({f"s{k}": np.array([[k + late, k + 1 + late]]) for k in range(8000)} for late in (0, 0.25))
    tracemalloc.start()
    result = errors(reference, found)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6 and result.confusion == pytest.approx(7999 / 4)


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("r.txt", "1.0\t6.5\tthe host\r\n\\\t80\t900\r\n7.0\t12.0\tguest\r\n", "Audacity"),
        ("r.csv", "start;end;speaker\n1;6.5;the host\n7;12;guest\n", "table"),
        ("r.csv", "start;end;speaker\n1,0;6,5;the host\n7;12;guest\n", "table"),
    ],
)
def test_another_form_is_named_with_a_line_that_converts_it(name, text, form):
    Path(name).write_text(text)
    message = refused("evaluate-diarization", name, name, naming=[form])
    shell("bash", "-c", message[message.index("awk") :])
    assert turns_in("reference.rttm") == {"r": [Turn(1, 6.5, "the_host"), Turn(7, 12, "guest")]}


def test_a_textgrid_is_named():
    Path("r.TextGrid").write_text('File type = "ooTextFile"\nObject class = "TextGrid"\n', "utf-16")
    refused("evaluate-diarization r.TextGrid r.TextGrid", naming=["Praat", "Down to Table"])
