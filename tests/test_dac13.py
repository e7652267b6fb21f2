"""The challenge recipe on a miniature of the LDC corpora: simulated voices in two-channel mu-law SPHERE files."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ok, shell, stored, voice, write_small_settings

from spkrec.io.data_dir import read_data
from spkrec.io.lists import read_labels


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def call(path, first, second, number):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.column_stack([voice(first, number), voice(second, number)]), 8000, "ULAW", format="NIST")


@pytest.fixture(autouse=True)
def corpora():
    def calls(folder, name, first):
        rows = [(2000 + k, first + k % 2, first + 2 + k // 2 % 2) for k in range(6)]
        for number, *speakers in rows:
            call(f"ldc/{folder}/{name.format(number)}", *speakers, number)
        return rows

    rows = calls("LDC97S62/swb1_d1/data", "sw0{}.sph", 1000)
    write("ldc/LDC97S62/docs/conv_tab.csv", [f'{n}, "Y", {a}, {b}, 303, 910304' for n, a, b in [*rows, (2999, 1, 2)]])
    rows = calls("LDC98S75/data", "SW_1{}.SPH", 1100)
    write("ldc/LDC98S75/doc/callstat.tbl", [f"sw_1{n}.sph,x,{a},{b},x,M,F" for n, a, b in rows])
    rows = calls("LDC99S79/DISC2", "sw_2{}.sph", 1200)
    write("ldc/LDC99S79/DISC1/doc/callstat.tbl", [f"x,x,{a},{b},M,F" for _, a, b in rows])
    write("ldc/LDC99S79/DISC1/doc/callinfo.tbl", [f"sw_2{n},{side}" for n, _, _ in rows for side in "AB"])
    rows = calls("ldc2002s06/data", "sw_{}.sph", 1300)
    write("ldc/ldc2002s06/docs/CALLSTAT.TBL", [f"{n},x,x,{a},{b},M,F" for n, a, b in rows])

    for number, first in (("LDC2001S13", 1400), ("LDC2004S07", 1500)):
        rows = calls(f"{number}/data", "sw_{}.sph", first)
        call(f"ldc/{number}/data/sw_40019.sph", 1, 2, 0)  # known for its bad audio
        write(f"ldc/{number}/doc/swb_callstats.tbl", [f"{n},{a},{b},M,F" for n, a, b in [*rows, (40019, 1, 2)]])

    # The same segment names recur in every year.
    years = {"2006S44": 4, "2011S01": 5, "2011S09": 6, "2011S05": 8}
    listed = [
        (year, row) for number, year in years.items() for row in calls(f"LDC{number}/train", "x{}.sph", 10 * year)
    ]
    write(
        "speakers",
        [f"{s} m sre200{year} x{n} {side}" for year, (n, *pair) in listed for s, side in zip(pair, "AB", strict=True)],
    )
    for number in ("2011S04", "2011S10", "2012S01", "2011S08"):
        Path(f"ldc/LDC{number}").mkdir()

    rows = calls("LDC2017S06/data/eval/data/phonecall/tel", "t{}.sph", 500)
    sides = [(n, side, speaker) for n, *pair in rows for side, speaker in zip("ab", pair, strict=True)]
    write(
        "ldc/LDC2017S06/data/eval/train/coreext.trn",
        [f"{n}{side} f phonecall/tel/t{n}.sph:{side.upper()}" for n, side, _ in sides[:4]],
    )
    key = [
        f"{m}{m_side},t{n},{side},{'target' if who == speaker else 'nontarget'},"
        f"{'YN'[n == 2005]},N,N,N,N,{'YN'[n == 2004]},N,N,N,N"
        for m, m_side, who in sides[:4]
        for n, side, speaker in sides[4:]
    ]
    write(
        "ldc/LDC2017S06/data/eval/keys/coreext-coreext.trialkey.csv",
        ["model,segment,side,target,is_scored,c1,c2,c3,c4,c5,c6,c7,c8,c9", *key],
    )
    write_small_settings(Path("conf"))


def recipe(*options, source=("--ldc", "ldc", "--speaker-list", "speakers"), check=True):
    return shell("spkrec", "recipe", "dac13", *source, "--conf", "conf", "--nj", 1, *options, check=check)


@pytest.mark.slow
def test_the_whole_recipe():
    done = recipe("exp")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    for count in (
        "SWB speakers 24 3,114",
        "SWB utterances 72 33,039",
        "SRE speakers 16 3,790",
        "SRE utterances 48 36,470",
        "target trials 2 7,169",
        "non-target trials 14 408,950",
    ):
        assert count in lines
    assert any(line.startswith("4-in-domain-extractor") and " 2.43 " in line for line in lines)
    assert "sw02999.sph" in done.stderr

    # Each utterance must be the right side of the right year's call.
    labels = read_labels(Path("exp/data/ood")).speakers | read_labels(Path("exp/data/ind")).speakers
    for utterance in (*read_data(Path("exp/data/ood")).utterances, *read_data(Path("exp/data/ind")).utterances):
        expected = voice(int(labels[utterance.id].split("_")[1]), int(Path(utterance.source).stem[-4:]))
        np.testing.assert_allclose(soundfile.read(utterance.source)[0][:, utterance.channel], expected, atol=0.02)

    recipe("--stop-stage", 1, "ready", source=("--data", "exp/data"))
    np.testing.assert_array_equal(stored("ready/features/test", "features"), stored("exp/features/test", "features"))


def test_only_shortened_files_need_sph2pipe(monkeypatch):
    path = Path("ldc/LDC97S62/swb1_d1/data/sw02000.sph")
    path.write_bytes(path.read_bytes().replace(b"-s4 ulaw", b"-s27 ulaw,embedded-shorten-v2.00"))
    assert "2 utterances are shorten-compressed" in recipe("exp", check=False).stderr
    soundfile.write("decoded.wav", voice(), 8000)
    write("bin/sph2pipe", ["#!/bin/sh", 'echo "$@" >>calls', "cat decoded.wav"])
    Path("bin/sph2pipe").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    recipe("--stop-stage", 1, "exp")
    assert sorted(Path("calls").read_text().splitlines()) == [
        f"-f wav -p -c {side} {path.absolute()}" for side in (1, 2)
    ]
    assert "utterances: 72" in ok("info exp/features/ood").stdout


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("ldc/LDC2011S04").rmdir(), "lacks LDC2011S04"),
        (lambda: Path("ldc/LDC98S75/doc/callstat.tbl").unlink(), "no callstat.tbl"),
        (lambda: write("ldc/LDC99S79/DISC1/doc/callinfo.tbl", ["sw_22000"]), "two lines for each"),
        (lambda: Path("ldc/LDC2017S06/data/eval/data/phonecall/tel/t2002.sph").unlink(), "t2002.sph"),
        (lambda: os.truncate("ldc/LDC2017S06/data/eval/data/phonecall/tel/t2002.sph", 5000), "truncated"),
        (lambda: write("conf/sweep.conf", ["--drwas=2"]), "Did you mean --draws"),
        (lambda: write("conf/umb.conf", []), "no stage reads"),
    ],
)
def test_inputs_are_checked_before_the_long_work(spoil, cause):
    spoil()
    done = recipe("exp", check=False)
    assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr
    assert not Path("exp/features").exists()
