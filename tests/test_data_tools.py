"""Making, combining, splitting and describing data directories."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ok, refused, require_kaldis_rules, stored, voice, write_recordings

from spkrec.io.data_dir import read_data


def put(*paths, samples=None):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, voice() if samples is None else samples, 8000)


def test_the_speakers_may_be_at_any_level():
    put("audio/north/zoe/1.wav", "audio/north/zoe/2.wav", "audio/south/anna/1.wav", "audio/south/anna-maria/x/1.wav")
    assert "speakers: 2 (north, south)" in ok("make-data audio first").stdout
    assert "speakers: 3 (anna-maria, anna/, zoe)" in ok("make-data --speaker-level 2 audio second").stdout
    require_kaldis_rules("second")


def test_a_flat_folder_has_no_labels():
    put("audio/1.wav", "audio/2.wav")
    assert "without a speaker: 2" in ok("make-data audio data").stdout
    assert not read_data(Path("data")).speakers
    require_kaldis_rules("data")
    for data, count in (("data", 2), ("audio", 2), ("audio/1.wav", 1)):
        assert f"wrote {count} utterances" in ok("extract-mfcc", data, "feats.h5").stderr


def test_both_sides_of_a_call_need_no_sox(monkeypatch):
    put("calls/my call.wav", samples=np.column_stack([voice(1), voice(2)]))
    ok("make-data --both-channels calls data")
    require_kaldis_rules("data")
    assert read_data(Path("data")).labels.sessions == dict.fromkeys(["my_call.wav-a", "my_call.wav-b"], "my_call.wav")
    monkeypatch.setenv("PATH", "")
    ok("extract-mfcc data both.h5")
    for channel in (0, 1):
        ok("extract-mfcc --channel", channel, f"calls {channel}.h5")
    expected = np.concatenate([stored(f"{channel}.h5", "features") for channel in (0, 1)])
    np.testing.assert_array_equal(stored("both.h5", "features"), expected)


def test_splitting_and_combining_lose_nothing():
    write_recordings(Path("audio"), range(7), 2)
    ok("make-data audio data")
    Path("data/spk2gender").write_text("".join(f"speaker_{k} {'fm'[k % 2]}\n" for k in range(7)))
    ok("split-data --speakers 2 data a b")
    first, second = (read_data(Path(name)).speakers for name in "ab")
    assert (len(first), len(second)) == (2, 5) and not set(first) & set(second)
    ok("combine-data b a again")
    for name in ("a", "b", "again"):
        require_kaldis_rules(name)
    assert {p.name: p.read_text() for p in Path("again").iterdir()} == {
        p.name: p.read_text() for p in Path("data").iterdir()
    }
    refused("combine-data data a other", naming=["both have the ids", first[0]])
    refused("split-data --speakers 7 data c d", naming=["7 speakers"])
    refused("split-data --seed 1 data c b", naming=["--force"])


def test_whole_files_and_segments_can_be_combined():
    put("audio/s1/1.wav", "long.wav")
    Path("cut").mkdir()
    for name, text in {"wav.scp": "r long.wav", "segments": "s2-x r 0.25 -1", "utt2spk": "s2-x s2"}.items():
        Path("cut", name).write_text(text)
    ok("combine-data audio cut both")
    require_kaldis_rules("both")
    assert read_data(Path("both")).durations == {"s1/1.wav": 1, "s2-x": 0.75}


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda: None, "problems: 0"),
        (lambda: Path("audio/speaker 0/take 1.wav").unlink(), "take_1.wav (/"),
        (lambda: Path("data/spk2utt").write_text("speaker_0 x\n"), "spk2utt disagrees"),
        (lambda: Path("data/utt2spk").write_text("ghost s\n"), "no audio: ghost"),
    ],
)
def test_info_lists_what_is_wrong(spoil, problem):
    write_recordings(Path("audio"), range(2), 2)
    ok("make-data audio data")
    spoil()
    printed = ok("info data").stdout
    assert "utterances: 4" in printed and "8000 Hz" in printed and problem in printed


def test_telephone_copies_keep_their_session_and_lose_their_band():
    for speaker, take in np.ndindex(6, 3):
        Path(f"audio/s{speaker}").mkdir(parents=True, exist_ok=True)
        soundfile.write(f"audio/s{speaker}/{take}.wav", voice(speaker, take, rate=16000), 16000)
    ok("augment-data --telephone audio phone")
    ok("augment-data --telephone --num-threads 3 audio phone")  # the same again
    ok("combine-data audio phone both")
    for name in ("phone", "both"):
        require_kaldis_rules(name)
    for source in read_data(Path("phone")).recordings:
        samples, rate = soundfile.read(source)
        power = np.abs(np.fft.rfft(samples)) ** 2
        assert (len(samples), rate) == (8000, 8000) and power[:100].sum() < 0.02 * power.sum()
    ok("make-trials both trials")
    pairs = [line.replace("-telephone", "").split() for line in Path("trials").read_text().splitlines()]
    assert len(pairs) == 2 * 6 * 12 and all(first != second for first, second, _ in pairs)
    refused("augment-data --telephone --seed 1 audio both", naming=["--force"])


def test_noise_has_its_level_and_an_echo_its_delay():
    clean = 0.5 * voice()
    put("audio/s/a.wav", samples=clean)
    put("noises/hum.wav", samples=voice(7, seconds=0.3))
    put("rooms/echo.wav", samples=np.bincount([10, 110], [0.5, 0.25]))
    ok("augment-data --noise noises --snr 10 10 audio noisy")
    ok("augment-data --reverb rooms audio echoing")
    noisy, echoing = (soundfile.read(read_data(Path(name)).recordings[0])[0] for name in ("noisy", "echoing"))
    assert 20 * np.log10(clean.std() / (noisy - clean).std()) == pytest.approx(10, abs=0.1)
    expected = clean + np.pad(clean, (100, 0))[:-100] / 2
    np.testing.assert_allclose(echoing, expected * clean.std() / expected.std(), atol=1e-3)


def test_two_sites_may_give_two_people_one_name():
    put("north/001/a.wav", "south/001/b.wav", "south/002/a.wav")
    refused("combine-data north south both", naming=["001", "--same-speakers", "--different-speakers"])
    assert "speakers: 2" in ok("combine-data --same-speakers north south same").stdout
    put("south/001/a.wav")
    ok("combine-data --different-speakers north south apart")
    assert read_data(Path("apart")).speakers == ["set1-001", "set2-001", "set2-002"]
    require_kaldis_rules("apart")


def test_each_folder_is_read_once_whatever_links_lead_to_it():
    put("audio/zoe/1.wav", "elsewhere/1.wav")
    for link, target in {"zoe/loop": "..", "zoe/up": "../..", "alias": "zoe", "bo": "../elsewhere"}.items():
        Path("audio", link).symlink_to(target)
    assert "alias" in ok("make-data audio data").stderr
    assert read_data(Path("data")).ids == ["bo/1.wav", "zoe/1.wav"]


def test_two_spellings_of_a_name_are_one_person():
    put("audio/Jos\u00e9/1.wav", "audio/Jose\u0301/1.wav", "audio/Jose/1.wav")
    assert "speakers: 2" in ok("make-data audio data").stdout


def test_a_folder_is_listed_once_however_many_copies_go_into_it(monkeypatch):
    write_recordings(Path("audio"), range(3), 4)
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: listed.append(folder) or glob(folder, pattern))
    ok("augment-data --telephone audio phone")
    assert listed.count(Path("phone/audio").resolve()) == 1


def test_all_pairs_from_two_sessions_are_listed():
    rows = [(f"u{k}", f"s{k % 3}", f"call{k // 2}") for k in range(9)]
    Path("speakers").write_text("".join(f"{name} {speaker}\n" for name, speaker, _ in rows))
    Path("sessions").write_text("".join(f"{name} {session}\n" for name, _, session in rows))
    ok("make-trials --all --utt2session sessions speakers trials")
    pairs = [(a, b) for a in rows for b in rows if a < b and a[2] != b[2]]
    expected = [f"{a[0]} {b[0]} {'target' if a[1] == b[1] else 'nontarget'}" for a, b in pairs]
    assert Path("trials").read_text().splitlines() == expected
    refused("make-trials --all --num-trials 4 speakers other", naming=["--num-trials"])
