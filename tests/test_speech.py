"""From audio to decisions through the speech detector and a network, with stand-ins for both."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from scipy.special import expit
from stand_ins import hum
from support import ok, stored, voice

import spkrec
from spkrec.arrays import unit_length
from spkrec.extraction.loading import load_detector, load_extractor
from spkrec.frontend.offset import without_offset
from spkrec.neural import fast_silero, silero
from spkrec.neural.network import Network
from spkrec.neural.speech import find_speech, lone_word

pytestmark = pytest.mark.usefixtures("stand_in_models")


def said(speaker, utterance=0, seconds=2):
    return voice(speaker, utterance, seconds, 16000)


def embed(*parts, vad=True):
    (outcome,) = load_extractor("campplus", vad).embed([[np.concatenate(parts, dtype=np.float32)]])
    return outcome


def cosine(first, second):
    return unit_length(first.vector) @ unit_length(second.vector)


def test_other_sound_is_cut_out_and_alone_gives_no_vector():
    clean, held = embed(said(0)), embed(hum(6), said(0), hum(3))
    assert held.seconds == pytest.approx(2, abs=0.15)
    assert 1 - cosine(clean, held) < (1 - cosine(clean, embed(hum(6), said(0), hum(3), vad=False))) / 3
    assert "too little speech" in embed(hum(5))


@pytest.mark.parametrize("rate", [8000, 16000])
def test_speech_carries_its_times_across_pieces(rate):
    def burst(seconds):
        return voice(0, 0, seconds, rate)

    samples = np.concatenate([hum(3, rate), burst(2), hum(30, rate), burst(4), hum(12, rate), burst(1)], dtype="f4")
    parts = list(next(load_detector().speech([np.array_split(samples, 7)], rate)))
    np.testing.assert_allclose(np.vstack([part.times for part in parts]), [[3, 5], [35, 39], [51, 52]], atol=0.07)
    assert 7 < sum(len(part.samples) for part in parts) / rate < 10


def test_a_constant_offset_is_removed_also_beside_a_gap_and_plain_audio_is_untouched():
    plain = said(0).astype(np.float32)
    assert without_offset(plain) is plain
    gap = np.zeros(len(plain), np.float32)
    cleaned = without_offset(np.concatenate([plain - 0.08, gap]))
    assert np.mean(np.abs(cleaned - np.append(plain, gap)) < 0.01) > 0.98


def test_an_offset_hides_no_speech_from_the_real_detector(real_data, monkeypatch):
    monkeypatch.setenv("SPKREC_MODELS", str(real_data / "models"))
    takes = [soundfile.read(path, dtype="float32")[0] for path in sorted(real_data.glob("corpora/pins/*/*"))[::6]]
    heard = load_detector().speech([[take + offset] for take in takes for offset in (0, -0.08)], 16000)
    plain, shifted = np.reshape([sum(part.seconds for part in parts) for parts in heard], (-1, 2)).T
    assert (shifted > 0.8 * plain).all()


def test_every_piece_of_long_speech_counts():
    first, second = (np.concatenate([said(speaker, k) for k in range(15)]) for speaker in (0, 1))
    both = embed(first, second)
    np.testing.assert_allclose(both.vector, (embed(first).vector + embed(second).vector) / 2, atol=1e-3)
    assert both.seconds == pytest.approx(60, abs=0.5)


@pytest.mark.parametrize("seed", range(3))
def test_lanes_give_each_window_its_own_probability(seed):
    """The stand-in has no memory, so its answer for a window can be computed alone."""
    random = np.random.default_rng(seed)
    lengths = [0, 1, 56 * 512, 56 * 512 + 1, *random.integers(200 * 512, size=3)]
    signals = [(0.02 * random.standard_normal(n) * np.sin(np.arange(n) / 999)).astype("f4") for n in lengths]
    for signal, found in zip(signals, silero.speech_probabilities(load_detector().network, signals), strict=True):
        padded = np.pad(signal, (64, 512))
        powers = np.array([np.mean(np.diff(padded[k : k + 576]) ** 2) for k in range(0, len(signal), 512)])
        np.testing.assert_allclose(found, powers / (powers + 1e-4), atol=1e-3)


def test_the_detector_also_serves_the_mfccs():
    soundfile.write("a.wav", np.concatenate([hum(6), said(0)]), 16000)
    ok("extract-mfcc --sample-frequency 16000 --no-vad --speech-detector a.wav feats.h5")
    assert 200 < len(stored("feats.h5", "features")) < 300


def test_a_system_on_a_network_holds_all_that_it_needs(monkeypatch):
    for speaker, take in np.ndindex(12, 5):
        Path(f"audio/s{speaker}").mkdir(parents=True, exist_ok=True)
        soundfile.write(f"audio/s{speaker}/{take}.wav", said(speaker, take, 2.5), 16000)
    ok("build-system audio system.h5")
    for name, speaker, take in [("anna1", 20, 0), ("anna2", 20, 1), ("call", 20, 2), ("stranger", 21, 0)]:
        soundfile.write(f"{name}.wav", np.concatenate([hum(2), said(speaker, take, 2.5)]), 16000)
    soundfile.write("music.wav", hum(4), 16000)
    vectors = spkrec.extract_embeddings("campplus", "call.wav")

    monkeypatch.setenv("SPKREC_MODELS", "nowhere")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    ok("enroll system.h5 Anna anna1.wav anna2.wav people.h5")
    call, stranger, music = json.loads(ok("identify --json system.h5 people.h5 call.wav stranger.wav music.wav").stdout)
    assert call["llr"] > stranger["llr"] + 3 and stranger["name"] is None and "too little" in music["reason"]
    system = spkrec.System.load("system.h5")
    assert spkrec.Gallery.load(system, "people.h5").identify(vectors).llr == pytest.approx(call["llr"], abs=1e-3)
    assert system.fusion.describer.limits.shortness.high > 0.9, "excerpts of about a second were learnt from"


def test_faint_speech_is_heard_at_the_second_try():
    assert embed(said(0) / 300).seconds == pytest.approx(2, abs=0.15)


def test_a_doubtful_word_counts_if_it_is_the_only_sound():
    probabilities, decibels = np.zeros(100), np.full(100, -40.0)
    probabilities[10:18], decibels[10:18] = 0.4, 0
    assert not find_speech(probabilities, decibels).any()
    assert np.flatnonzero(lone_word(probabilities, decibels)).tolist() == list(range(10, 18))
    decibels[50:80] = -5
    assert not lone_word(probabilities, decibels).any()


def silero_like(random):
    """A model that holds random weights under Silero's names, and those weights."""
    shapes = {"stft.forward_basis_buffer": (258, 1, 256), "decoder.decoder.2.weight": (1, 128, 1)}
    for layer, shape in enumerate([(128, 129, 3), (64, 128, 3), (64, 64, 3), (128, 64, 3)]):
        shapes |= {f"encoder.{layer}.reparam_conv.weight": shape, f"encoder.{layer}.reparam_conv.bias": shape[:1]}
    for part in ("ih", "hh"):
        shapes |= {f"decoder.rnn.weight_{part}": (512, 128), f"decoder.rnn.bias_{part}": (512,)}
    shapes["decoder.decoder.2.bias"] = (1,)
    weights = {name: random.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    constants = [
        helper.make_node("Constant", [], [fast_silero.WEIGHTS_PREFIX + name], value=numpy_helper.from_array(values))
        for name, values in weights.items()
    ]
    branch = helper.make_node("If", [], [], then_branch=helper.make_graph(constants, "branch", [], []))
    return helper.make_model(helper.make_graph([branch], "silero", [], [])), weights


def test_the_whole_lane_graph_is_silero_step_by_step():
    random = np.random.default_rng(0)
    model, weights = silero_like(random)
    windows = random.normal(size=(5, 576)).astype(np.float32)
    hidden, cell, expected = np.zeros(128), np.zeros(128), []
    for window in windows:
        frames = sliding_window_view(np.pad(window, (0, 64), "reflect"), 256)[::128]
        x = np.hypot(*np.split(weights["stft.forward_basis_buffer"][:, 0] @ frames.T, 2))
        for layer, stride in enumerate((1, 2, 2, 1)):
            kernel, bias = (weights[f"encoder.{layer}.reparam_conv.{part}"] for part in ("weight", "bias"))
            patches = sliding_window_view(np.pad(x, ((0, 0), (1, 1))), 3, axis=1)[:, ::stride]
            x = (np.einsum("oik,itk->ot", kernel, patches) + bias[:, None]).clip(0)
        parts = {"ih": x.ravel(), "hh": hidden}
        gates = sum(
            weights[f"decoder.rnn.weight_{k}"] @ own + weights[f"decoder.rnn.bias_{k}"] for k, own in parts.items()
        )
        let_in, keep, new, let_out = np.split(gates, 4)
        cell = expit(keep) * cell + expit(let_in) * np.tanh(new)
        hidden = expit(let_out) * np.tanh(cell)
        expected.append(
            expit(weights["decoder.decoder.2.weight"].ravel() @ hidden.clip(0) + weights["decoder.decoder.2.bias"])
        )
    (found,) = Network(fast_silero.whole_lane_graph(model, 576)).run({"windows": windows[:, None]})
    np.testing.assert_allclose(found.ravel(), np.ravel(expected), atol=1e-5)


def test_the_published_detector_runs_whole_lanes(real_data):
    assert silero.silero_network((real_data / "models/silero-vad.onnx").read_bytes()).is_fast_form
