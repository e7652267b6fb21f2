"""Decisions on audio that a system was not built on. The speakers and the channels are simulated."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
import stand_ins
from scipy.signal import butter, sosfilt
from support import ROOT, Voices, like_campplus, ok, refused, run, shell, voice, write_recordings

import spkrec
from spkrec.arrays import unit_length
from spkrec.backend.space import Space
from spkrec.backend.speakers import Labelled
from spkrec.decisions.familiarity import Familiarity
from spkrec.extraction.loading import load_extractor
from spkrec.system import ready_made


def old_voices(seed):
    """As in a real network, they hardly vary in some directions."""
    voices = Voices(seed, noise=0.6)
    voices.scales = np.geomspace(0.2, 1, len(voices.mean))
    return voices


def shifted_voices(size=0.5):
    """A new channel moves every vector the same way, and away from the old domain's mean."""
    voices = old_voices(7)
    voices.mean = np.random.default_rng(5).normal(0, size, len(voices.mean)) / voices.scales
    return voices


@pytest.fixture(scope="module")
def system():
    return spkrec.build_system(*old_voices(0).draw(120, 10))


def neighbours(system, vectors, step=1, rate=0.01):
    """The decisions on rows 0 and 1, then on rows `step` and `step + 1`, and so on."""
    each = system.queries(vectors)
    return [system.compare(each[row], each[row + 1], rate) for row in range(0, len(each) - 1, step)]


def share(decisions, status="accepted"):
    return np.mean([decision.status == status for decision in decisions])


def of_format_2(system):
    familiarity = Familiarity.of_space(system.fusion.describer.space)
    return spkrec.System(replace(system.judge, familiarity=familiarity), system.voice_model, {})


@pytest.mark.parametrize("as_stored", [lambda system: system, of_format_2], ids=["format 3", "format 2"])
def test_strangers_of_a_new_channel_are_not_accepted(system, as_stored):
    voices, system = shifted_voices(), as_stored(system)
    strangers = neighbours(system, voices.draw(400, 1, 4)[0])
    usual_threshold = system.judge.thresholds.at(0.01, 1, 4)
    assert np.mean([decision.llr > usual_threshold for decision in strangers]) > 0.5
    assert share(strangers) < 0.1 and share(strangers, "unfamiliar") > 0.5
    assert np.mean([decision.calibrated for decision in strangers]) < 0.1


def test_strong_evidence_still_decides_on_a_new_channel(system):
    assert share(neighbours(system, shifted_voices().draw(100, 2, 6)[0], step=2)) > 0.8


def test_its_own_domain_is_familiar_and_keeps_its_rate(system):
    voices = old_voices(8)
    strangers = neighbours(system, voices.draw(1500, 1)[0])
    assert share(strangers) < 0.01 and share(strangers, "rejected") > 0.95
    assert share(neighbours(system, voices.draw(500, 2)[0], step=2)) > 0.97
    assert np.mean([decision.calibrated for decision in strangers]) > 0.95


def test_a_gallery_shows_how_strangers_score_in_its_audio(system):
    voices, gallery = shifted_voices(size=1.2), spkrec.Gallery(system)
    known, _ = voices.draw(12, 4, 6)
    for person in range(12):
        gallery.enroll(f"p{person}", known.subset(range(4 * person, 4 * person + 3)), force=True)
    strangers = system.queries(voices.draw(200, 1, 6)[0])
    assert share([system.compare(known.subset([0]), query) for query in strangers]) > 0.2
    assert share([gallery.identify(query) for query in strangers]) < 0.03
    # Bare vectors of an unknown network cannot show that a high score is the voice, and not the channel.
    for person in range(12):
        decision = gallery.identify(known.subset([4 * person + 3]), top=1)
        assert decision.nearest[0].name == f"p{person}" and decision.status in ("accepted", "unfamiliar")


def test_cannot_tell_has_its_own_exit_status_and_says_what_to_do(system):
    system.save("system.h5")
    vectors, _ = shifted_voices().draw(2, 1, 4)
    for row in range(2):
        spkrec.save_vectors(f"{row}.npz", vectors.subset([row]))
    ok("enroll system.h5 Anna 0.npz gallery.h5")
    result = run("verify system.h5 gallery.h5 Anna 1.npz")
    assert result.exit_code == 4 and "cannot tell" in result.stdout and "twenty" in result.stdout


def test_twenty_unlabelled_recordings_make_a_system_that_knows_them():
    voices = shifted_voices()
    system = spkrec.build_system(voices.draw(20, 1, 4)[0])
    strangers = neighbours(system, voices.draw(400, 1, 4)[0])
    assert share(strangers) < 0.04 and share(strangers, "rejected") > 0.9
    assert share(neighbours(system, voices.draw(100, 2, 4)[0], step=2)) > 0.8


def test_score_counts_the_unfamiliar_vectors(system):
    system.save("system.h5")
    spkrec.save_vectors("old.npz", old_voices(8).draw(5, 1)[0])
    spkrec.save_vectors("new.npz", shifted_voices().draw(30, 1)[0])
    Path("trials").write_text("u0 u1\n")
    said = ok("score system.h5 old.npz new.npz trials out").stderr
    assert re.search(r"Warning: (2.|30) of the 30 vectors in new.npz are unfamiliar", said)
    assert re.search(r"^[01] of the 5 vectors in old.npz", said)


def test_the_sound_shows_a_narrow_band_whatever_the_header_says(stand_in_models):
    for speaker, take in np.ndindex(12, 5):
        Path(f"audio/{speaker}").mkdir(parents=True, exist_ok=True)
        soundfile.write(f"audio/{speaker}/{take}.wav", voice(speaker, take, 1.5, 16000), 16000)
    ok("extract-embeddings campplus audio vectors.h5")
    ok("copy vectors.h5 vectors.npz")
    sounds = spkrec.load_vectors("vectors.h5").sounds
    np.testing.assert_array_equal(spkrec.load_vectors("vectors.npz").sounds, sounds)
    spkrec.build_system("audio").save("system.h5")
    system, band = spkrec.System.load("system.h5"), butter(12, [300, 3400], "bandpass", fs=16000, output="sos")

    def strangeness(samples):
        _, by_sound = system.judge.familiarity.strangeness(system.query((samples, 16000)).embedding.as_set).T
        return by_sound.item()

    wide = [voice(speaker, 0, 1.5, 16000) for speaker in range(20, 29)]
    assert np.median([strangeness(samples) for samples in wide]) < 2
    assert np.median([strangeness(sosfilt(band, samples)) for samples in wide]) > 2


def test_the_ready_made_system_serves_wherever_a_system_does():
    vectors, _ = like_campplus(2, 2)
    for row in range(4):
        spkrec.save_vectors(f"{row}.npz", vectors.subset([row]))
    (same,), (other,) = (json.loads(run("compare --json 0.npz", name).stdout) for name in ("1.npz", "2.npz"))
    assert same["accept"] and not other["accept"] and not same["calibrated"]
    ok("enroll default Anna 0.npz gallery.h5")
    assert "Anna" in ok("identify default gallery.h5 1.npz").stdout
    Path("trials").write_text("u0 u1\n")
    ok("score default 0.npz 1.npz trials out")
    assert float(Path("out").read_text().split()[2]) == pytest.approx(same["llr"], abs=1e-4)
    assert "kind: system" in ok("info default").stdout
    assert ready_made.FILE.stat().st_size < 2e6
    refused("compare 0.npz", naming=["two recordings"])


def test_the_ready_made_system_refuses_another_network(stand_in_models):
    soundfile.write("a.wav", voice(), 8000)
    refused("compare a.wav a.wav", naming=["campplus.onnx", "not the network"])


@pytest.mark.parametrize("file", [ready_made.FILE, ready_made.RESNET_FILE], ids=["campplus", "resnet34"])
def test_bare_vectors_get_a_second_opinion_only_if_they_are_of_its_network(file):
    vectors, speakers = like_campplus(30, 4, system=file)
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(vectors.values.shape[1],) * 2))
    for values, is_known in ((vectors.values, True), (vectors.values @ rotation, False)):
        space = Space.fit(Labelled(unit_length(values), speakers))
        assert (ready_made.share_for(space, vectors.lineage).second_opinion is not None) == is_known


@pytest.mark.parametrize(("network", "dim"), [("campplus", 192), ("resnet34", 256)])
def test_the_published_networks_are_known_by_their_signatures(network, dim, real_models):
    inherited = ready_made.share_for(Space.of_strangers(np.eye(dim)), load_extractor(network, vad=False).lineage)
    assert len(inherited.second_opinion.space.mean) == dim


@pytest.mark.slow
def test_the_recipe_of_the_ready_made_system(_stand_in_folder, monkeypatch):
    shutil.copytree(_stand_in_folder, "models")
    onnx.save(stand_ins.speaker_network(seed=1), "models/resnet34.onnx")
    monkeypatch.setenv("SPKREC_MODELS", str(Path("models").resolve()))
    write_recordings(Path("audio"), range(96), 4, seconds=1.6)
    for split in ("train", "test"):
        Path("sentences", split).mkdir(parents=True)
    for speaker, take in np.ndindex(96, 4):
        name = f"{speaker}-{take}"
        places = (f"books/{speaker}/1/{take}", f"sentences/{name}", f"words/w{take}/{speaker}_nohash_0")
        path = Path(places[speaker // 32] + ".wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(f"audio/speaker {speaker}/take {take}.wav", path)
    for split, speakers in (("train", range(32, 48)), ("test", range(48, 64))):
        names = [f"{speaker}-{take}" for speaker in speakers for take in range(4)]
        Path(f"sentences/{split}/wav.scp").write_text("".join(f"{name} {name}.wav\n" for name in names))
        Path(f"sentences/{split}/utt2spk").write_text("".join(f"{name} {name[:2]}\n" for name in names))
        Path(f"sentences/{split}/spk2gender").write_text("".join(f"{speaker} m\n" for speaker in speakers))
        Path(f"sentences/{split}/spk2age").write_text("".join(f"{speaker} 30\n" for speaker in speakers))
    corpora = ["--books", "books", "--corpus", "sentences", "--commands", "words"]
    assert "of strangers pass" in shell(ROOT / "recipes/default/run.sh", *corpora, "--channels", 2, "exp").stdout
    for name in ("default", "resnet34"):
        assert "array model_strangers_mean_weights" in ok(f"info exp/{name}.h5").stdout
