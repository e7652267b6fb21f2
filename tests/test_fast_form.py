"""The 8-bit form of CAM++, against the float network that it is made from."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
import stand_ins
from support import ok, shell, stored, write_recordings

import spkrec
from spkrec.arrays import unit_length
from spkrec.cache import user_folder
from spkrec.extraction.loading import load_extractor
from spkrec.neural import campplus, fast_campplus, fast_form, graphs
from spkrec.neural.babble import babble
from spkrec.neural.network import Network
from spkrec.neural.speaker_network import SpeakerNetwork

LAYERS = (2, 3)
CONTENT = stand_ins.small_campplus(LAYERS).SerializeToString()


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture
def small_campplus(monkeypatch, tmp_path):
    """A small CAM++ in small.onnx is taken for the published one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(campplus, "read_layers", partial(campplus.read_layers, block_layers=LAYERS))
    monkeypatch.setattr(fast_form, "CAMPPLUS_PROBE", SpeakerNetwork(Network(CONTENT)).probe_vector()[:8])
    Path("small.onnx").write_bytes(CONTENT)


@pytest.mark.parametrize("seconds", [0.6, 2.02, 7])
def test_it_gives_the_float_vectors(seconds, small_campplus):
    samples = np.concatenate([babble(seed) * 10.0 ** -(seed % 2) for seed in range(100, 106)])[: int(seconds * 16000)]
    fast = fast_form.fast_network(CONTENT)
    assert fast.is_fast_form
    assert error(SpeakerNetwork(fast).vector(samples), SpeakerNetwork(Network(CONTENT)).vector(samples)) < 0.05


def test_signals_get_the_same_vectors_together_as_alone(small_campplus):
    network = SpeakerNetwork(fast_form.fast_network(CONTENT))
    # The long ones have several segments each, whose gates must not be mixed up between the signals.
    lengths = [70_000, 9000, 70_000, 70_000, 9000, 24_000]
    signals = [np.resize(babble(seed) * (seed + 1) / 6, length) for seed, length in enumerate(lengths)]
    for together, samples in zip(network.vectors(signals), signals, strict=True):
        assert error(together, network.vector(samples)) < 1e-4


def test_every_processor_gets_the_same_vectors(small_campplus):
    unsigned = Network(CONTENT, fast_form._prepared(CONTENT, signed_weights=False))
    assert unsigned.is_fast_form
    own, portable = (SpeakerNetwork(network).probe_vector() for network in (fast_form.fast_network(CONTENT), unsigned))
    assert error(own, portable) < 0.002


def test_a_damaged_cache_is_made_again(small_campplus):
    expected = SpeakerNetwork(fast_form.fast_network(CONTENT)).probe_vector()
    (entry,) = user_folder().glob("network-*")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:9000] + bytes(500) + whole[9500:])
    np.testing.assert_array_equal(SpeakerNetwork(fast_form.fast_network(CONTENT)).probe_vector(), expected)
    assert bytes(500) not in entry.read_bytes()[8900:9600]


def test_another_network_or_a_wrong_graph_stays_in_float(small_campplus, monkeypatch):
    for other in (stand_ins.small_campplus(LAYERS, seed=1), stand_ins.speaker_network()):
        assert not fast_form.fast_network(other.SerializeToString()).is_fast_form
    monkeypatch.setattr("spkrec.neural.fast_campplus.HEADROOM", 0.01)
    assert not fast_form.fast_network(CONTENT).is_fast_form


@pytest.mark.parametrize(
    ("broken", "value", "cause"),
    [("HEADROOM", 0.01, "no 8-bit graph"), ("eight_bit_graph", lambda *_: b"not a graph", "rejects the 8-bit graph")],
)
def test_it_says_why_campplus_runs_in_float(small_campplus, monkeypatch, broken, value, cause):
    monkeypatch.setattr(fast_campplus, broken, value)
    soundfile.write("a.wav", babble(0), 16000)
    for _ in range(2):  # the second time from the cache
        said = ok("extract-embeddings --no-vad small.onnx a.wav v.h5").stderr
        assert cause in said and "ownload" not in said


def test_only_the_fast_form_repeats_very_short_speech(small_campplus):
    word = babble(0)[:9000]
    for exact, heard in {True: word, False: np.tile(word, 3)}.items():
        extractor = load_extractor("small.onnx", vad=False, exact=exact)
        (embedding,) = extractor.embed([[word]])
        np.testing.assert_allclose(embedding.vector, extractor.network.vector(heard), rtol=1e-6)
        assert embedding.seconds == 9000 / 16000


def test_a_system_keeps_its_form_and_shares_its_gallery(small_campplus):
    write_recordings(Path("rec"), range(8), 4)
    first, second = sorted(Path("rec").glob("*/*"))[:2]
    for form in ("exact", "no-exact"):
        ok(f"build-system --no-vad --{form} --extractor small.onnx rec {form}.h5")
        ok(f"extract-embeddings --no-vad --{form} small.onnx", first, f"{form}-vector.h5")
        own = spkrec.System.load(f"{form}.h5").query(first).embedding.vector
        np.testing.assert_array_equal(own, stored(f"{form}-vector.h5", "vectors")[0])
    assert 0 < error(stored("no-exact-vector.h5", "vectors"), stored("exact-vector.h5", "vectors")) < 0.05
    ok("enroll exact.h5 Anna", second, "people.h5")
    exact, fast = (spkrec.Gallery.load(spkrec.System.load(name), "people.h5") for name in ("exact.h5", "no-exact.h5"))
    assert fast.verify("Anna", second).llr > exact.verify("Anna", sorted(Path("rec").glob("*/*"))[-1]).llr


def test_the_published_network_has_a_fast_form_that_is_close_on_real_speech(real_models, real_data):
    fast, exact = (load_extractor("campplus", vad=False, exact=exact).network for exact in (False, True))
    assert fast.model.is_fast_form
    for path in sorted(real_data.glob("corpora/librispeech/*/*/*/*.opus"))[::200]:
        samples, _ = soundfile.read(path, dtype="float32")
        assert unit_length(fast.vector(samples)) @ unit_length(exact.vector(samples)) > 0.99


def test_a_program_may_fork_after_a_query_on_two_threads():
    Path("small.onnx").write_bytes(CONTENT)
    program = """
import os, sys, numpy
from spkrec.neural.network import Network
from spkrec.resources import set_num_threads
set_num_threads(2)
content = open("small.onnx", "rb").read()
network, inputs = Network(content, fast_graph=content), {"x": numpy.ones((1, 99, 80), "f4")}
network.run(inputs)
child = os.fork()
network.run(inputs)
del network
sys.exit(os.waitpid(child, 0)[1] if child else 0)
"""
    assert shell("timeout", 30, sys.executable, "-c", program, check=False).returncode == 0


def test_each_frame_gets_the_gate_of_its_own_segment(monkeypatch):
    content = stand_ins.small_campplus(LAYERS, gate_gain=4).SerializeToString()
    random = np.random.default_rng(0)
    features = np.concatenate([random.normal(mean, 1, (200, 80)) for mean in (-4, 4, 0)], dtype=np.float32)[None, :530]
    (expected,) = Network(content).run({"x": features})
    errors = []
    for frames in (campplus.SEGMENT_FRAMES, 1000):
        monkeypatch.setattr(fast_campplus, "SEGMENT_FRAMES", frames)
        model = graphs.parse(content)
        graph = fast_campplus.eight_bit_graph(
            model, campplus.read_layers(model, LAYERS), features, signed_weights=False
        )
        errors.append(error(*Network(content, graph).run({"x": features}), expected))
    own_segments, one_segment = errors
    assert own_segments < one_segment / 2
