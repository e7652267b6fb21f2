"""Enrolling, verifying, identifying and forgetting, on simulated vectors."""

import errno
import json
import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import stand_ins
from support import Voices, needs, ok, refused, run, voice, write_recordings

import spkrec


@pytest.fixture
def people(simulated_system):
    """system.h5, and pK-J.npz: utterance J of person K. Persons 0 and 1 are in gallery.h5 as Anna and Bo."""
    simulated_system.save("system.h5")
    vectors, _ = Voices(seed=3, noise=0.4).draw(6, 4, 6)
    for row in range(24):
        spkrec.save_vectors(f"p{row // 4}-{row % 4}.npz", vectors.subset([row]))
    for person, name in enumerate(["Anna", "Bo"]):
        ok("enroll system.h5", name, f"p{person}-0.npz p{person}-1.npz gallery.h5")
    return vectors


def test_answers_and_exit_statuses(people):
    spkrec.save_vectors("brief.npz", spkrec.Vectors(["brief"], people.values[:1], [0.2]))
    verify = "verify system.h5 gallery.h5 Anna"
    for audio, status in {"p0-2.npz": 0, "p2-0.npz": 3, "p0-2.npz p2-0.npz": 3, "brief.npz": 4, "system.h5": 1}.items():
        assert run(verify, audio).exit_code == status
    answers = json.loads(ok("identify --json system.h5 gallery.h5 p1-3.npz p2-0.npz brief.npz").stdout)
    assert [answer["name"] for answer in answers] == ["Bo", None, None]
    assert answers[2]["llr"] is None and "too little speech" in answers[2]["reason"]
    assert "the same speaker (" in ok("compare system.h5 p3-0.npz p3-1.npz").stdout
    for other, status in {"p0-2.npz": 0, "p2-0.npz": 3, "brief.npz": 4}.items():
        assert run("compare system.h5 p0-0.npz", other).exit_code == status
    refused("verify system.h5 gallery.h5 anna p0-2.npz", naming=["anna is not Anna"])


@pytest.mark.parametrize("size", [1, 100])
def test_the_false_alarm_rate_is_for_the_whole_query(size, simulated_system):
    voices, accepted, found = Voices(seed=size), [], []
    for _ in range(300 // size if size == 1 else 3):
        gallery, (known, _) = spkrec.Gallery(simulated_system), voices.draw(size, 4)
        for person in range(size):
            gallery.enroll(f"p{person}", known.subset(range(4 * person, 4 * person + 3)), force=True)
        found += [gallery.identify(known.subset([4 * k + 3]), 0.05).name == f"p{k}" for k in range(size)]
        strangers, _ = voices.draw(5 * size, 1)
        accepted += [gallery.identify(query, 0.05).accept for query in simulated_system.queries(strangers)]
    assert 0 < np.mean(accepted) < 0.05 and np.mean(found) > 0.5


def test_enrolling_adds_counts_a_repeat_once_and_refuses_somebody_else(people):
    assert "with 3 recordings" in ok("enroll system.h5 Anna p0-1.npz p0-2.npz p0-2.npz gallery.h5").stdout
    refused("enroll system.h5 Anna p0-3.npz p1-2.npz gallery.h5", naming=["u6", "--force"])
    refused("enroll system.h5 Carl p1-0.npz gallery.h5", naming=["'Bo'"])
    assert "with 4 recordings" in ok("enroll --force system.h5 Anna p1-2.npz gallery.h5").stdout
    refused("enroll --force system.h5 Anna p0-3.npz p5-0.npz", naming=["p5-0.npz", "overwritten"])


def test_recordings_that_come_together_do_not_vouch_for_each_other(people):
    refused("enroll system.h5 Carl p1-2.npz p1-3.npz gallery.h5", naming=["sounds like 'Bo'"])
    refused("enroll system.h5 Anna p2-0.npz p2-1.npz p2-2.npz p2-3.npz gallery.h5", naming=["does not sound like"])
    assert "with 4 recordings" in ok("enroll system.h5 Bo p1-2.npz p1-3.npz gallery.h5").stdout


def test_a_gallery_is_private_and_can_forget(people):
    assert [stat.S_IMODE(Path(name).stat().st_mode) for name in ("gallery.h5", "system.h5")] == [0o600] * 2
    traces = [b"Anna", people.values[0].tobytes()[:16]]
    assert all(trace in Path("gallery.h5").read_bytes() for trace in traces)
    refused("forget Anna Nobody gallery.h5", naming=["'Nobody'"])
    ok("forget Anna gallery.h5")
    assert not any(trace in path.read_bytes() for trace in traces for path in Path().glob("*gallery*"))
    ok("forget Bo gallery.h5")
    assert "nobody is enrolled" in ok("identify system.h5 gallery.h5 p0-2.npz").stdout


def test_a_forgotten_name_or_gallery_and_swapped_samples_are_refused(people, simulated_system):
    Path("anna.wav").write_text("audio")
    refused("enroll system.h5 anna.wav p0-2.npz gallery.h5", naming=["is an audio file"])
    refused("enroll --force system.h5 Anna p0-2.npz anna.wav", naming=["Name another."])
    assert Path("anna.wav").read_text() == "audio"
    with pytest.raises(spkrec.SpkrecError, match="samples first"):
        simulated_system.query((16000, np.zeros(16000)))


def test_names_are_any_text(people):
    for person, name in enumerate(["Zoe\N{COMBINING DIAERESIS} O'Neil", "a/b\n\x1b[2J"], 2):
        ok("enroll system.h5", Path(name), f"p{person}-0.npz p{person}-1.npz gallery.h5")
    ok("verify system.h5 gallery.h5", Path("Zoë O'Neil"), "p2-2.npz")
    assert json.loads(ok("identify --json system.h5 gallery.h5 p3-2.npz").stdout)[0]["name"] == "a/b\n\x1b[2J"
    listed = ok("info gallery.h5").stdout
    assert "people: 4" in listed and "Zoë O'Neil: 2 recordings" in listed and "a/b\\n\\x1b[2J" in listed


def test_enrolments_at_once_lose_nothing(people):
    commands = [["spkrec", "enroll", "system.h5", f"n{k}", f"p{k}-0.npz", "gallery.h5"] for k in range(2, 6)]
    assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0] * 4
    system = spkrec.System.load("system.h5")
    stale = spkrec.Gallery.load(system, "gallery.h5")
    assert len(stale) == 6
    ok("forget n2 gallery.h5")
    with pytest.raises(spkrec.SpkrecError, match="would be lost"):
        stale.save("gallery.h5")


def test_threads_share_a_gallery(simulated_system):
    gallery, (vectors, _) = spkrec.Gallery(simulated_system), Voices(seed=4, noise=0.3).draw(40, 3, 6)

    def visit(person):
        gallery.enroll(f"p{person}", vectors.subset([3 * person, 3 * person + 1]), force=True)
        return gallery.identify(vectors.subset([3 * person + 2])).name

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(visit, range(40))) == [f"p{person}" for person in range(40)]


def test_a_gallery_outlives_its_system(people):
    spkrec.build_system(*Voices(seed=9).draw(30, 6)).save("system.h5")
    assert "Anna" in ok("identify system.h5 gallery.h5 p0-2.npz").stdout
    spkrec.build_system(*Voices(dim=24).draw(30, 6)).save("other.h5")
    refused("identify other.h5 gallery.h5 p0-2.npz", naming=["another extractor"])


def test_a_gallery_knows_its_network_by_its_vectors():
    write_recordings(Path("audio"), range(8), 4)
    same = stand_ins.speaker_network()
    same.doc_string = "the same weights in other bytes"
    networks = {"first": stand_ins.speaker_network(), "same": same, "other": stand_ins.speaker_network(seed=1)}
    for name, network in networks.items():
        onnx.save(network, f"{name}.onnx")
        ok(f"build-system --no-vad --extractor {name}.onnx audio {name}.h5")
    first, second, query = (Path(f"audio/speaker 0/take {take}.wav") for take in range(3))
    ok("enroll first.h5 Anna", first, second, "gallery.h5")
    expected = json.loads(ok("identify --json first.h5 gallery.h5", query).stdout)[0]["llr"]
    ok("extract-embeddings --no-vad first.onnx", query, "query.h5")
    answers = json.loads(ok("identify --json same.h5 gallery.h5", query, "query.h5").stdout)
    assert [answer["llr"] for answer in answers] == pytest.approx([expected] * 2)
    refused("identify other.h5 gallery.h5", query, naming=["another extractor"])


def test_a_forgotten_person_does_not_come_back(people, simulated_system):
    gallery = spkrec.Gallery.load(simulated_system, "gallery.h5")
    gallery.save("gallery.h5")
    gallery.enroll("Carl", people.subset([8, 9]))
    gallery.save("gallery.h5")
    ok("forget Carl gallery.h5")
    with pytest.raises(spkrec.SpkrecError, match="would be lost"):
        gallery.save("gallery.h5")
    assert "Carl" not in spkrec.Gallery.load(simulated_system, "gallery.h5")


def test_saving_while_editing_does_not_wait_for_itself(people, simulated_system, monkeypatch):
    monkeypatch.setattr("spkrec.store.galleries.WAIT_SECONDS", 1)
    with spkrec.Gallery.editing(simulated_system, "gallery.h5") as gallery, ThreadPoolExecutor(1) as pool:
        gallery.forget("Bo")
        gallery.save("gallery.h5")
        pool.submit(gallery.save, "gallery.h5").result()
        spkrec.Gallery.load(simulated_system, "gallery.h5").save("gallery.h5")
        gallery.enroll("Carl", people.subset([8, 9]))
    assert spkrec.Gallery.load(simulated_system, "gallery.h5").names == ["Anna", "Carl"]


def test_root_leaves_a_gallery_and_its_lock_to_their_owner(people):
    needs(os.geteuid() == 0, "run the tests as root")
    Path(".gallery.h5.lock").unlink(missing_ok=True)
    os.chown("gallery.h5", 1234, 4321)
    ok("forget Anna gallery.h5")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in Path().glob("*gallery*")} == {(1234, 4321)}


def test_a_disk_without_locks_gets_a_message(people, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    result = run("forget Anna gallery.h5")
    assert result.exit_code == 1 and "a disk that has file locks" in result.stderr


def test_a_decision_is_true_only_if_it_accepts(people, simulated_system):
    gallery = spkrec.Gallery.load(simulated_system, "gallery.h5")
    assert gallery.verify("Anna", "p0-2.npz") and not gallery.verify("Anna", "p2-0.npz")
    assert not gallery.identify(spkrec.Vectors(["brief"], people.values[:1], [0.2]))


@pytest.mark.parametrize("utterances", [6, 1], ids=["calibrated", "uncalibrated"])
def test_a_second_person_is_seldom_let_in_and_the_right_one_seldom_refused(utterances):
    voices = Voices(noise=0.6)
    system, (vectors, _) = spkrec.build_system(voices.draw(100, utterances)[0]), voices.draw(300, 2)

    def refuses(first, second):
        try:
            spkrec.Gallery(system).enroll("Anna", vectors.subset([first, second]))
        except spkrec.SpkrecError:
            return True
        return False

    assert system.domain.calibrated == (utterances > 1)
    assert np.mean([refuses(row, row + 1) for row in range(0, 600, 2)]) < 0.08
    assert np.mean([refuses(row, row + 2) for row in range(0, 598, 2)]) > 0.92


def test_without_durations_a_system_still_needs_enough_speech():
    vectors, speakers = Voices().draw(30, 5)
    system = spkrec.build_system(vectors.values, speakers)
    assert "too little" in system.compare(vectors.values[0], spkrec.Vectors(["u"], vectors.values[:1], [0.3])).reason


def test_channel_minus_one_chooses_no_side(audio_files):
    system = spkrec.build_system("data", extractor="tvm.h5")
    call = np.column_stack([voice(0), voice(1)])
    soundfile.write("call.wav", call, 8000)
    for audio in ("call.wav", (call, 8000)):
        assert system.compare((voice(1, 1), 8000), audio, channel=1).llr is not None
        for channel in (-1, None):
            assert system.compare((voice(1, 1), 8000), audio, channel=channel).status == "several-voices"
        with pytest.raises(spkrec.SpkrecError, match="channel"):
            system.compare((voice(1, 1), 8000), audio, channel=-2)


def test_a_person_who_is_forgotten_or_changed_after_a_search_is_so_in_the_next(people, simulated_system):
    gallery = spkrec.Gallery.load(simulated_system, "gallery.h5")
    assert gallery.identify("p0-2.npz").name == "Anna"
    gallery.forget("Anna")
    assert gallery.identify("p0-2.npz").name is None
    assert gallery.identify("p1-2.npz").name == "Bo"
    gallery.enroll("Bo", "p1-3.npz")
    gallery.enroll("Carl", ["p2-0.npz", "p2-1.npz"])
    assert gallery.identify("p1-2.npz").llr == pytest.approx(gallery.verify("Bo", "p1-2.npz").llr, abs=1e-3)
    assert gallery.identify("p2-2.npz").name == "Carl"
