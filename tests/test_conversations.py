"""Embeddings with several voices, from the command line and from Python. The voices and the models are stand-ins."""

import io
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import stand_ins
from stand_ins import hum
from support import RATE, ok, refused, require_kaldis_rules, run, talk, turns_in, voice, write_audio

import spkrec
from spkrec.diarization.pipeline import Diarizer
from spkrec.diarization.turns import Voice
from spkrec.extraction.loading import load_extractor
from spkrec.frontend import sides


@pytest.fixture
def calls(talk_system):
    """system.h5, a gallery with speaker 0 as Anna Lee and 1 as Bo, and the folder calls."""
    for speaker, name in enumerate(["Anna Lee", "Bo"]):
        write_audio(f"{speaker}.wav", talk(speaker, speaker, first_take=500))
        ok("enroll system.h5", Path(name), f"{speaker}.wav people.h5")
    write_audio("calls/a.wav", talk(2, 0, 2, 0))
    write_audio("calls/b.wav", talk(3, 3))
    write_audio("calls/more/c.flac", talk(2, 4, 2, 4))


def test_diarize_writes_the_turns_and_names_enrolled_people(calls):
    printed = ok("diarize --system system.h5 --gallery people.h5 --plot turns.svg calls out.rttm").stdout
    assert (
        printed.startswith("a: speaker1 10.")
        and ", Anna Lee 10." in printed
        and "Anna Lee" in Path("turns.svg").read_text()
    )
    found = turns_in("out.rttm")
    assert [turn.speaker for turn in found["a"]] == ["speaker1", "Anna_Lee"] * 2
    assert [turn.speaker for turn in found["b"]] == ["speaker1"] * 2
    np.testing.assert_allclose([turn[:2] for turn in found["more/c"]], 5.5 * np.arange(4)[:, None] + [0, 5], atol=0.1)


def test_diarize_is_a_stage_like_the_others(calls):
    command = "--reuse diarize --system system.h5"
    ok(command, "calls whole.rttm")
    assert "up to date" in ok(command, "calls whole.rttm").stderr
    for job in ("1/2", "2/2", "2/2"):
        said = ok(command, "--job", job, "calls shards").stderr
    assert "up to date" in said and turns_in("shards") == turns_in("whole.rttm")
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


def test_voices_have_turns_seconds_and_a_vector_that_serves_as_audio(calls):
    system = spkrec.System.load("system.h5")
    first, second = system.voices("calls/a.wav")
    assert sorted(first.turns + second.turns) == system.diarize("calls/a.wav")
    assert (second.label, second.seconds) == ("speaker2", pytest.approx(10, abs=0.3))
    assert system.compare(second, "0.wav") and system.compare(second.vector, "0.wav")
    assert not system.compare(first, "0.wav")
    (printed,) = json.loads(ok("diarize --json --system system.h5 calls/a.wav out.rttm").stdout)
    assert printed["recording"] == "a" and printed["voices"][1]["turns"] == second.times.tolist()
    np.testing.assert_allclose(printed["voices"][1]["vector"], second.vector)
    assert len(system.voices("calls/a.wav", num_speakers=3)) == 3


def test_a_query_is_heard_once_and_only_its_own_network_takes_it(calls, monkeypatch):
    system, runs = spkrec.System.load("system.h5"), []
    detect = system.extractor.detector.speech
    monkeypatch.setattr(system.extractor.detector, "speech", lambda *own: runs.append(1) or detect(*own))
    one, two = system.query("0.wav"), system.query("calls/a.wav")
    assert system.compare(one, one).accept and len(runs) == 2
    assert one.vector.shape == (system.dim,) and two.vector is None and len(two.voices) == 2
    assert spkrec.System.load("system.h5").compare(one, "0.wav") == system.compare("0.wav", "0.wav")
    onnx.save(stand_ins.speaker_network(seed=1), "other.onnx")
    system.lineage = system.lineage | load_extractor("other.onnx").lineage
    with pytest.raises(spkrec.SpkrecError, match="another neural extractor"):
        system.compare(one, one)


def test_three_seconds_of_each_are_two_voices(calls):
    write_audio("short.wav", np.concatenate([voice(speaker, take) for speaker in (2, 0) for take in range(3)]))
    system = spkrec.System.load("system.h5")
    assert len(system.voices("short.wav")) == len(system.query("short.wav").voices) == 2


def test_whole_vectors_overrule_windows_that_took_one_person_for_two(calls, monkeypatch):
    write_audio("alone.wav", np.concatenate([talk(1, first_take=take) for take in range(0, 40, 10)]))
    searches = []

    def halves(self, tape, speech):
        searches.append(tape.seconds)
        return [Voice("", tape.seconds / 2 * np.array([[half, half + 1]])) for half in (0, 1)]

    monkeypatch.setattr(Diarizer, "voices", halves)
    query = spkrec.System.load("system.h5").query("alone.wav")
    assert searches and query.vector is not None and not query.voices


def test_verify_and_identify_judge_each_voice_and_say_when(calls):
    (found,) = json.loads(ok("identify --json --top 2 system.h5 people.h5 calls/a.wav").stdout)
    assert found["name"] == "Anna Lee" and [own["name"] for own in found["voices"]] == [None, "Anna Lee"]
    np.testing.assert_allclose(found["times"], [[5.5, 10.5], [16.5, 21.5]], atol=0.2)
    assert [near["name"] for near in found["nearest"]] == ["Anna Lee", "Bo"] and len(found["voices"][0]["nearest"]) == 2
    first, second = (near["stranger_rate"] for near in found["nearest"])
    assert first == found["stranger_rate"] < 0.01 < second
    assert "Bo: most strangers" in ok("identify --top 2 system.h5 people.h5 calls/a.wav").stdout
    strict = run("verify --false-alarm-rate 1e-12 system.h5 people.h5 Bo 1.wav")
    assert strict.exit_code == 4 and "you allow a share of 1e-12" in strict.stdout
    verify = "verify system.h5 people.h5"
    assert ", at 5." in ok(verify, Path("Anna Lee"), "calls/a.wav").stdout
    assert run(verify, "Bo calls/a.wav").exit_code in (3, 4)


def test_voices_share_the_false_alarm_rate(calls):
    gallery = spkrec.Gallery.load(spkrec.System.load("system.h5"), "people.h5")
    query = gallery.system.query("calls/a.wav")
    _, own = query.voices
    by_itself = gallery.verify("Anna Lee", own)
    assert gallery.verify("Anna Lee", query).stranger_rate == pytest.approx(2 * by_itself.stranger_rate, rel=0.01)


def test_a_shared_agent_does_not_make_two_customers_one(calls):
    result = run("compare --json system.h5 calls/a.wav calls/more/c.flac")
    (found,) = json.loads(result.stdout)
    assert result.exit_code == 4
    assert found["status"] == "several-voices" and not found["accept"] and "--voice" in found["reason"]
    answers = [run("compare --json system.h5 calls/a.wav calls/more/c.flac --voice", k) for k in (1, 2)]
    assert [json.loads(answer.stdout)[0]["accept"] for answer in answers] == [True, False]
    assert [answer.exit_code for answer in answers] == [0, 3]
    refused("enroll system.h5 Carl calls/more/c.flac people.h5", naming=["several voices", "voice 2 at 5."])
    refused("enroll --voice 3 system.h5 Carl calls/more/c.flac people.h5", naming=["no voice 3"])
    ok("enroll --voice 2 system.h5 Carl calls/more/c.flac people.h5")


def test_the_sides_of_a_stereo_call_are_voices(calls):
    write_audio("call.wav", np.column_stack([talk(2), talk(1)]))
    (found,) = json.loads(ok("identify --json system.h5 people.h5 call.wav").stdout)
    assert (found["name"], found["channel"]) == ("Bo", 1)
    write_audio("turns.wav", np.column_stack([talk(2, None), talk(None, 1)]))
    (found,) = json.loads(ok("identify --json system.h5 people.h5 turns.wav").stdout)
    np.testing.assert_allclose(found["times"], [[5.5, 10.5]], atol=0.2)
    write_audio("two-microphones.wav", np.column_stack([talk(1), np.roll(talk(1), 5)]))
    assert "the same speaker (" in ok("compare system.h5 1.wav two-microphones.wav").stdout


def test_an_archive_is_searched_and_survives_a_bad_file(calls):
    Path("calls/bad.wav").write_text("not audio")
    stopped = run("identify --json system.h5 people.h5 calls")
    assert stopped.exit_code == 1 and "--skip-unreadable" in stopped.stderr and len(json.loads(stopped.stdout)) == 2
    result = ok("identify --json --skip-unreadable system.h5 people.h5 calls calls/bad.wav 1.wav")
    names = {answer["audio"]: answer["name"] for answer in json.loads(result.stdout)}
    assert names == {"calls/a.wav": "Anna Lee", "calls/b.wav": None, "calls/more/c.flac": None, "1.wav": "Bo"}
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


def test_a_voice_that_is_not_there_is_never_another_one(calls):
    refused("enroll --voice 2 system.h5 Carl calls/b.wav people.h5", naming=["no voice 2", "calls/b.wav"])
    refused("compare --voice 2 system.h5 0.wav calls/a.wav", naming=["no voice 2", "0.wav", "--voice 1,2"])
    assert [run("compare system.h5 0.wav calls/a.wav --voice", both).exit_code for both in ("1,2", "1")] == [0, 3]
    refused("compare --voice 1,2,3 system.h5 0.wav calls/a.wav", naming=["N,M"])


def test_an_answer_names_a_file_that_can_be_opened(calls):
    names = ["jan/my call.wav", "jan/my_call.wav", "feb/my call.wav"]
    for name in names:
        write_audio(name, talk(1))
    assert [answer["audio"] for answer in json.loads(ok("identify --json system.h5 people.h5 jan feb").stdout)] == names


@pytest.mark.parametrize("names", [("Anna Maria", "Anna_Maria"), ("<NA>", "a,b"), ("a b", "a;b")])
def test_two_names_are_two_speakers_in_rttm(calls, names):
    for speaker, name in enumerate(names):
        ok("enroll system.h5", Path(name), f"{speaker}.wav odd.h5")
    write_audio("both.wav", talk(0, 1, 0, 1))
    ok("diarize --system system.h5 --gallery odd.h5 both.wav out.rttm")
    first, second, *later = [turn.speaker for turn in turns_in("out.rttm")["both"]]
    assert first != second and later == [first, second] and not first.startswith("speaker")


SEARCHES = [
    "identify system.h5 people.h5 {}",
    "--reuse diarize --system system.h5 {} out.rttm",
    "make-data --rttm in.rttm {} data",
    "link-speakers --system system.h5 in.rttm {} out.rttm",
    "review-speakers --system system.h5 in.rttm {} out.html",
    "build-system {} new.h5",
]


@pytest.mark.parametrize("command", SEARCHES)
def test_a_list_that_lies_in_a_folder_runs_nothing(calls, command):
    Path("in.rttm").write_text("SPEAKER a 1 0 5 <NA> <NA> x <NA> <NA>\n")
    listing = "".join(f"{name} touch ran; cat 0.wav |\n" for name in "abcdefghijklmnop")
    Path("only").mkdir()
    for folder in ("calls", "only"):
        Path(folder, "wav.scp").write_text(listing)
    Path("calls/x; touch ran |").write_bytes(Path("0.wav").read_bytes())
    assert "does not list a.wav" in run(command.format("calls")).stderr
    refused(command.format("only"), naming=["would run commands", "only/wav.scp"])
    assert not Path("ran").exists()
    run(command.format("only/wav.scp"))
    assert Path("ran").exists()


def test_a_list_hides_no_recording_and_a_star_names_no_list(calls):
    Path("calls/wav.scp").write_text("a calls/a.wav\n")
    assert len(json.loads(ok("identify --json system.h5 people.h5 calls").stdout)) == 3
    Path("calls/wav.scp").write_text("a touch ran; cat 0.wav |\n")
    refused("identify system.h5 people.h5", *sorted(Path("calls").iterdir()), naming=["would run commands"])


def test_audio_is_known_by_its_content_if_not_by_its_suffix(calls):
    Path("calls/b.wav").rename("calls/b.take")
    Path("calls/more/c.flac").rename("calls/more/c")
    Path("calls/noise.bin").write_bytes(np.random.default_rng(0).bytes(300_000))
    assert "noise.bin" in ok("diarize --system system.h5 calls all.rttm").stderr
    ok("diarize --system system.h5 calls/b.take one.rttm")
    assert list(turns_in("all.rttm")) == ["a", "b", "more/c"] and list(turns_in("one.rttm")) == ["b"]


def test_a_manifest_gives_the_part_to_hear_and_the_number_of_speakers(calls):
    def heard(**entry):
        Path("m.json").write_text(json.dumps({"audio_filepath": "calls/a.wav", "label": "infer"} | entry))
        ok("diarize --system system.h5 m.json out.rttm")
        return turns_in("out.rttm")["a"]

    turns = heard(offset=6, duration=9, num_speakers=None)
    np.testing.assert_allclose([turn[:2] for turn in turns], [[6, 10.5], [11, 15]], atol=0.1)
    assert [len({turn.speaker for turn in heard(num_speakers=count)}) for count in (1, None)] == [1, 2]


def test_a_manifest_that_cannot_be_followed_is_refused(calls):
    def entries(*each):
        Path("m.json").write_text("\n".join(json.dumps({"audio_filepath": "calls/a.wav"} | own) for own in each))

    entries({"offset": 500, "duration": 9})
    refused("diarize --system system.h5 m.json out.rttm", naming=["a.wav", "starts at 500"])
    entries({"offset": 0, "duration": 5, "num_speakers": 1}, {"offset": 6, "duration": 5})
    refused("diarize --system system.h5 m.json out.rttm", naming=["several parts"])


def test_each_answer_about_a_list_says_which_recording_it_means(calls):
    def answered(paths):
        return [answer["audio"] for answer in json.loads(ok("identify --json system.h5 people.h5", paths).stdout)]

    for folder in ("jan", "feb"):
        write_audio(f"{folder}/my call.wav", talk(1))
        Path(folder, "wav.scp").write_text(f"call {folder}/my call.wav\n")
    Path("m.json").write_text(json.dumps({"audio_filepath": "jan/my call.wav"}))
    assert answered("jan") == ["call"]
    assert answered("jan feb") == ["jan/my call.wav", "feb/my call.wav"]
    write_audio("two.wav", np.column_stack([talk(2), talk(1)]))
    for channel in (0, 1):
        Path(f"{channel}.csv").write_text(f"id,path,channel\ncall,two.wav,{channel}\n")
    assert answered("0.csv 1.csv") == ["0.csv:call", "1.csv:call"]
    Path("jan/wav.scp").write_text("")
    assert answered("m.json") == answered("jan") == ["jan/my call.wav"]


def hiss(seed, length):
    return 1e-3 * np.random.default_rng(seed).standard_normal(length)


def test_channels_of_opposite_phase_do_not_cancel(calls):
    mono = talk(2, 0, 2, 0) / 10
    write_audio("tape.wav", np.column_stack([mono + 3 * hiss(0, len(mono)), 3 * hiss(1, len(mono)) - mono]))
    ok("diarize --system system.h5 tape.wav out.rttm")
    ok("make-data --rttm out.rttm tape.wav data")
    assert len({turn.speaker for turn in turns_in("out.rttm")["tape"]}) == 2
    assert all(soundfile.read(path)[0].std() > mono.std() for path in Path("data/audio").iterdir())


@pytest.mark.parametrize("crosstalk", [0, 0.1])
def test_two_sides_are_two_speakers_however_alike_they_sound(calls, crosstalk):
    left, right = talk(2, None, 2, None), talk(None, 2, None, 2)
    write_audio("call.wav", np.column_stack([left + crosstalk * right, right + crosstalk * left]))
    ok("diarize --system system.h5 call.wav out.rttm")
    lines = [line.split() for line in Path("out.rttm").read_text().splitlines()]
    assert [(line[2], line[7]) for line in lines] == [("1", "speaker1"), ("2", "speaker2")] * 2


def test_a_loud_persons_leak_is_no_speaker_on_a_quiet_side(calls):
    left, right = talk(2, None, 2, None) / 4, talk(None, 0, None, 0)
    write_audio("call.wav", np.column_stack([left + 0.1 * right, right + 0.1 * left]))
    ok("diarize --system system.h5 call.wav out.rttm")
    assert [turn.speaker for turn in turns_in("out.rttm")["call"]] == ["speaker1", "speaker2"] * 2


def test_a_late_echo_in_the_other_channel_is_no_speaker(calls):
    speech = talk(2, 2, 2, 2)
    write_audio("echo.wav", np.column_stack([speech, 0.5 * np.roll(speech, RATE // 4)]))
    ok("diarize --system system.h5 echo.wav out.rttm")
    assert {turn.speaker for turn in turns_in("out.rttm")["echo"]} == {"speaker1"}


def test_in_doubt_a_turn_lies_on_the_first_side():
    turns = np.arange(100) < 50
    first, second = np.where(turns, 0, -18), np.where(turns, 0, -19)
    assert sides.side_that_speaks([first, second], turns) == 0
    assert sides.side_that_speaks([first[::-1], second], turns) == 1


def test_two_voices_are_looked_for_as_soon_as_both_could_count(calls):
    write_audio("short.wav", np.concatenate([talk(2)[: round(1.9 * RATE)], talk(0)[: round(1.9 * RATE)]]))
    assert "several voices" in run("compare system.h5 short.wav 1.wav").stdout


def test_microphones_that_hear_each_other_well_give_no_speaker_twice(calls):
    left, right = talk(2, None, 2, None), talk(None, 0, None, 0)
    write_audio("room.wav", np.column_stack([left + 0.3 * right, right + 0.3 * left]) / 2)
    ok("diarize --system system.h5 room.wav out.rttm")
    assert [turn.speaker for turn in turns_in("out.rttm")["room"]] == ["speaker1", "speaker2"] * 2


@pytest.mark.parametrize("flags", ["", "--channel 0", "--channel 1"])
def test_a_voice_holds_only_its_own_side(calls, flags):
    channels = np.column_stack([talk(2, 2, None), talk(None, 3, 3)])
    write_audio("call.wav", channels)
    ok("diarize --system system.h5", flags, "call.wav out.rttm")
    ok("make-data --rttm out.rttm call.wav data")
    files = sorted(Path("data/audio").iterdir())
    for path, side in zip(files, [int(flags[-1])] if flags else [0, 1], strict=True):
        energy = np.sum(soundfile.read(path)[0] ** 2)
        assert energy == pytest.approx(np.sum(channels[:, side] ** 2), rel=0.01)


def test_the_chosen_channel_is_written_for_later_commands(calls):
    write_audio("call.wav", np.column_stack([talk(2), talk(1) / 2]))
    ok("diarize --system system.h5 --channel 1 call.wav out.rttm")
    assert {line.split()[2] for line in Path("out.rttm").read_text().splitlines()} == {"2"}


def test_one_speaker_may_be_heard_on_two_sides(calls):
    write_audio("call.wav", np.column_stack([talk(2, None), talk(None, 2)]))
    ok("diarize --system system.h5 --num-speakers 1 call.wav out.rttm")
    turns = turns_in("out.rttm")["call"]
    assert {turn.speaker for turn in turns} == {"speaker1"} and sum(turn.end - turn.start for turn in turns) > 9


def test_music_is_given_to_nobody(calls):
    write_audio("hold.wav", np.concatenate([talk(2), hum(12, RATE), talk(0)]))
    ok("diarize --system system.h5 hold.wav out.rttm")
    np.testing.assert_allclose([turn[:2] for turn in turns_in("out.rttm")["hold"]], [[0, 5], [17.5, 22.5]], atol=0.8)


def test_a_refused_output_costs_no_work_and_no_earlier_result(calls):
    refused("diarize --system system.h5 calls out.srt", naming=["out.rttm"])
    refused("diarize --system system.h5 --plot out.png calls out.png", naming=["out.rttm"])
    ok("diarize --system system.h5 calls/b.wav out.rttm")
    Path("mine.png").write_text("a photograph")
    refused("diarize --system system.h5 --plot mine.png calls out.rttm", naming=["mine.png"])


def test_a_letter_that_no_font_has_gets_one_plain_warning(calls, recwarn):
    ok("enroll system.h5 \u738b\U00013000 0.wav odd.h5")
    said = ok("diarize --system system.h5 --gallery odd.h5 --plot a.png calls/a.wav out.rttm").stderr
    assert said.count("Warning") == 1 and ".svg" in said and not [w for w in recwarn if "Glyph" in str(w.message)]


@pytest.mark.slow
def test_real_conversations(real_data, real_models):
    folder = real_data / "conversations/real"
    ok("diarize", folder, "out.rttm")
    (found,) = json.loads(ok("evaluate-diarization --json --collar 0.25", folder / "ref.rttm", "out.rttm").stdout)
    assert found["der"] < 0.14
    assert "several voices" in run("compare", folder / "call-sample.flac", folder / "call-sample.flac").stdout
