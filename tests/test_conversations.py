"""Recordings with several voices, from the command line and from Python. The voices and the models are stand-ins."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ok, refused, require_kaldis_rules, run, voice

import spkrec
from spkrec.io.rttm import read_rttm

RATE, TURN_SECONDS, PAUSE_SECONDS = 8000, 5, 0.5


def talk(*speakers, first_take=10):
    """A turn of five seconds for each entry, and a pause after it. None is a silent turn."""
    parts = []
    for turn, speaker in enumerate(speakers):
        takes = range(first_take + 10 * turn, first_take + 10 * turn + TURN_SECONDS)
        parts += [np.zeros(RATE) if speaker is None else voice(speaker, take) for take in takes]
        parts.append(np.zeros(int(PAUSE_SECONDS * RATE)))
    return np.concatenate(parts)


def write(path, samples):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    soundfile.write(path, samples, RATE)


@pytest.fixture(scope="module")
def _system_file(_stand_in_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    for speaker, take in np.ndindex(40, 3):
        write(folder / f"audio/{speaker}/{take}.wav", talk(100 + speaker, first_take=10 * take))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPKREC_MODELS", str(_stand_in_folder))
        spkrec.build_system(folder / "audio").save(folder / "system.h5")
    return folder / "system.h5"


@pytest.fixture
def calls(_system_file, stand_in_models):
    """system.h5, a gallery with speaker 0 as Anna Lee and 1 as Bo, and the folder calls."""
    Path("system.h5").write_bytes(_system_file.read_bytes())
    for speaker, name in enumerate(["Anna Lee", "Bo"]):
        write(f"{speaker}.wav", talk(speaker, speaker, first_take=500))
        ok("enroll system.h5", Path(name), f"{speaker}.wav people.h5")
    write("calls/a.wav", talk(2, 0, 2, 0))
    write("calls/b.wav", talk(3, 3))
    write("calls/more/c.flac", talk(2, 4, 2, 4))


def test_diarize_writes_the_turns_and_names_enrolled_people(calls):
    printed = ok("diarize --system system.h5 --gallery people.h5 --plot turns.svg calls out.rttm").stdout
    assert (
        printed.startswith("a: speaker1 10.")
        and ", Anna Lee 10." in printed
        and "Anna Lee" in Path("turns.svg").read_text()
    )
    found = read_rttm(Path("out.rttm"))
    assert [turn.speaker for turn in found["a"]] == ["speaker1", "Anna_Lee"] * 2
    assert [turn.speaker for turn in found["b"]] == ["speaker1"] * 2
    np.testing.assert_allclose([turn[:2] for turn in found["more/c"]], 5.5 * np.arange(4)[:, None] + [0, 5], atol=0.1)


def test_diarize_is_a_stage_like_the_others(calls):
    command = "--reuse diarize --system system.h5"
    ok(command, "calls whole.rttm")
    assert "up to date" in ok(command, "calls whole.rttm").stderr
    for job in ("1/2", "2/2", "2/2"):
        said = ok(command, "--job", job, "calls shards").stderr
    assert "up to date" in said and read_rttm(Path("shards")) == read_rttm(Path("whole.rttm"))
    ok(command, "--num-speakers 1 calls whole.rttm")
    assert "speaker2" not in Path("whole.rttm").read_text()
    Path("reference.rttm").write_text(Path("whole.rttm").read_text())
    refused(command, "calls reference.rttm", naming=["overwritten"])
    Path("calls/bad.wav").write_text("not audio")
    refused(command, "calls other.rttm", naming=["bad.wav", "--skip-unreadable"])
    assert "left out bad" in ok(command, "--skip-unreadable calls other.rttm").stderr


def test_python_takes_any_form_of_audio(calls):
    system, content = spkrec.System.load("system.h5"), Path("calls/a.wav").read_bytes()
    turns = system.diarize("calls/a.wav")
    assert len(turns) == 4 and turns == system.diarize(content) == system.diarize(soundfile.read("calls/a.wav"))
    stereo = np.column_stack([talk(2, None, 2, None), talk(None, 0, None, 0)])
    assert [turn.speaker for turn in system.diarize((stereo, RATE))] == [turn.speaker for turn in turns]
    assert system.diarize((np.zeros(RATE), RATE)) == system.diarize((np.zeros(0), RATE)) == []
    with Path("0.wav").open("rb") as file:
        assert system.compare(file, io.BytesIO(Path("0.wav").read_bytes())).llr == system.compare("0.wav", "0.wav").llr
    with pytest.raises(spkrec.SpkrecError, match=r"^audio: "):
        system.compare(b"not audio", content)


def test_verify_and_identify_judge_each_voice_and_say_when(calls):
    (found,) = json.loads(ok("identify --json --top 2 system.h5 people.h5 calls/a.wav").stdout)
    assert found["name"] == "Anna Lee" and [own["name"] for own in found["voices"]] == [None, "Anna Lee"]
    np.testing.assert_allclose(found["times"], [[5.5, 10.5], [16.5, 21.5]], atol=0.2)
    assert [near["name"] for near in found["nearest"]] == ["Anna Lee", "Bo"] and len(found["voices"][0]["nearest"]) == 2
    verify = "verify system.h5 people.h5"
    assert ", at 5." in ok(verify, Path("Anna Lee"), "calls/a.wav").stdout
    assert run(verify, "Bo calls/a.wav").exit_code in (3, 4)


def test_voices_share_the_false_alarm_rate(calls):
    gallery = spkrec.Gallery.load(spkrec.System.load("system.h5"), "people.h5")
    query = gallery.system.query("calls/a.wav")
    _, own = query.voices
    by_itself = gallery.verify("Anna Lee", query._replace(embedding=own.embedding, voices=()), 1e-6 / 2)
    assert gallery.verify("Anna Lee", query, 1e-6).threshold == by_itself.threshold > 0


def test_a_shared_agent_does_not_make_two_customers_one(calls):
    (found,) = json.loads(ok("compare --json system.h5 calls/a.wav calls/more/c.flac").stdout)
    assert found["status"] == "several-voices" and not found["accept"] and "--voice" in found["reason"]
    answers = [ok("compare --json system.h5 calls/a.wav calls/more/c.flac --voice", k).stdout for k in (1, 2)]
    assert [json.loads(answer)[0]["accept"] for answer in answers] == [True, False]
    refused("enroll system.h5 Carl calls/more/c.flac people.h5", naming=["several voices", "voice 2 at 5."])
    refused("enroll --voice 3 system.h5 Carl calls/more/c.flac people.h5", naming=["no voice 3"])
    ok("enroll --voice 2 system.h5 Carl calls/more/c.flac people.h5")


def test_the_sides_of_a_stereo_call_are_voices(calls):
    write("call.wav", np.column_stack([talk(2), talk(1)]))
    (found,) = json.loads(ok("identify --json system.h5 people.h5 call.wav").stdout)
    assert (found["name"], found["channel"]) == ("Bo", 1)
    write("two-microphones.wav", np.column_stack([talk(1), np.roll(talk(1), 5)]))
    assert "the same speaker (" in ok("compare system.h5 1.wav two-microphones.wav").stdout


def test_an_archive_is_searched_and_survives_a_bad_file(calls):
    Path("calls/bad.wav").write_text("not audio")
    stopped = run("identify --json system.h5 people.h5 calls")
    assert stopped.exit_code == 1 and "--skip-unreadable" in stopped.stderr and len(json.loads(stopped.stdout)) == 2
    result = ok("identify --json --skip-unreadable system.h5 people.h5 calls calls/bad.wav 1.wav")
    names = {answer["audio"]: answer["name"] for answer in json.loads(result.stdout)}
    assert names == {"a.wav": "Anna Lee", "b.wav": None, "more/c.flac": None, "1.wav": "Bo"}
    assert result.stderr.count("left out") == 2


def test_each_voice_becomes_an_utterance(calls):
    line = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"
    turns = [("a", 0, 6, "x"), ("a", 5, 3, "y"), ("a", 11, 2, "x"), ("b", 0, 4, "x"), ("b", 5, 0.5, "y")]
    Path("in.rttm").write_text("".join(line.format(*turn) for turn in turns))
    assert "no turns for more/c" in ok("make-data --rttm in.rttm calls data").stderr
    require_kaldis_rules("data")
    assert Path("data/utt2session").read_text().split() == ["a-x", "a", "a-y", "a", "b-x", "b"]
    whole, (own, _) = soundfile.read("calls/a.wav")[0], soundfile.read(next(Path("data/audio").glob("a-x*")))
    np.testing.assert_allclose(own, np.append(whole[: 5 * RATE], whole[11 * RATE : 13 * RATE]), atol=1e-4)
    Path("in.rttm").write_text(line.format("a", 0, 100, "x"))
    refused("make-data --rttm in.rttm calls other", naming=["a turn at 100"])


@pytest.mark.slow
def test_real_conversations(real_data, real_models):
    folder = real_data / "conversations/real"
    ok("diarize", folder, "out.rttm")
    (found,) = json.loads(ok("evaluate-diarization --json --collar 0.25", folder / "ref.rttm", "out.rttm").stdout)
    assert found["der"] < 0.14
    assert "several voices" in ok("compare", folder / "call-sample.flac", folder / "call-sample.flac").stdout
