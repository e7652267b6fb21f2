"""Pretrained networks: tiny stand-ins that need no download, and the real ones where the test data has them."""

import hashlib
import json
import os
from pathlib import Path

import huggingface_hub
import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soundfile
import stand_ins
from onnx import helper
from scipy.signal import resample_poly
from support import ok, refused, run, shell, stored, voice, write_recordings

import spkrec
from spkrec.arrays import unit_length
from spkrec.frontend.filter_bank import FilterBank
from spkrec.frontend.streams import pieces
from spkrec.io import pretrained
from spkrec.neural import graphs
from spkrec.neural.network import Network
from spkrec.neural.speaker_network import FAMILIES
from spkrec.neural.speech import find_speech, with_margins


def write_network(path, names=("x", "embedding"), shape=("N", "T", 80), **metadata):
    """Its vector is each bin's highest value."""
    node = helper.make_node("ReduceMax", names[:1], names[1:], axes=[1], keepdims=0)
    onnx.save(stand_ins.model([node], {names[0]: shape}, {names[1]: ("N", 80)}, **metadata), path)


def oracle(samples, family):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    options.frame_opts.window_type = {"3d-speaker": "povey", "wespeaker": "hamming"}[family]
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(16000, samples * (32768 if family == "wespeaker" else 1))
    return np.array([bank.get_frame(k) for k in range(bank.num_frames_ready)])


@pytest.mark.parametrize("family", FAMILIES)
def test_the_filter_bank_is_kaldis(family):
    samples = np.concatenate([voice(rate=16000), np.zeros(900), 1e-4 * voice(1)]).astype(np.float32)
    np.testing.assert_allclose(FilterBank(16000, 80, *FAMILIES[family])(samples), oracle(samples, family), atol=5e-3)


@pytest.mark.parametrize(
    ("family", "options", "settings"),
    [
        ("3d-speaker", "", {"framework": "3d-speaker"}),
        ("wespeaker", "", {"names": ("feats", "embs")}),
        ("wespeaker", "--family wespeaker", {}),
    ],
)
def test_each_family_gets_its_own_front_end(family, options, settings):
    write_network("net.onnx", **settings)
    soundfile.write("a.wav", voice(rate=16000), 16000, "FLOAT")
    ok("extract-embeddings --no-vad", options, "net.onnx a.wav out.npz")
    expected = oracle(soundfile.read("a.wav", dtype="float32")[0], family)
    np.testing.assert_allclose(
        np.load("out.npz")["vectors"][0], (expected - expected.mean(axis=0)).max(axis=0), atol=2e-3
    )
    assert np.load("out.npz")["durations"] == [1]


def test_a_model_that_is_not_understood_is_refused():
    soundfile.write("a.wav", voice(), 8000)
    write_network("plain.onnx")
    write_network("nemo.onnx", framework="nemo")
    write_network("text.onnx", shape=("N", "T", "D"))
    for name, cause in {
        "plain.onnx": "--family",
        "nemo.onnx": "nemo",
        "text.onnx": "not a speaker model",
        "a.wav": "ONNX",
        "camplus": "campplus",
    }.items():
        refused("extract-embeddings --no-vad", name, "a.wav out.h5", naming=[name, cause])


def pooling_network(pads):
    node = helper.make_node(
        "AveragePool", ["x"], ["y"], kernel_shape=[4], strides=[4], pads=pads, ceil_mode=1, count_include_pad=1
    )
    return stand_ins.model([node], {"x": [1, 1, "T"]}, {"y": [1, 1, "U"]}).SerializeToString()


def test_every_runtime_averages_a_short_last_window_rightly(monkeypatch):
    monkeypatch.setattr("onnxruntime.__version__", "1.22.0")
    (pooled,) = Network(pooling_network([0, 0])).run({"x": np.ones((1, 1, 6), np.float32)})
    assert pooled.ravel().tolist() == [1, 1]
    (node,) = graphs.parse(graphs.prepared(pooling_network([0, 0]), (1, 22))).graph.node
    assert helper.get_node_attr_value(node, "count_include_pad") == 0
    with pytest.raises(spkrec.SpkrecError, match="gives wrong vectors"):
        Network(pooling_network([1, 1]))


def test_it_is_a_stage_like_the_others(monkeypatch):
    write_recordings(Path("audio"), range(3), 3)
    soundfile.write("audio/speaker 0/quiet.wav", np.zeros(8000), 8000)
    monkeypatch.setenv("SPKREC_MODELS", ".")
    write_network("mine.onnx", framework="wespeaker")
    command = "--reuse extract-embeddings --no-vad mine audio"
    assert "from 8000 Hz to 16000 Hz" in ok(command, "whole.h5").stderr
    assert "up to date" in ok(command, "whole.h5").stderr and "quiet.wav: silence" in ok("info whole.h5").stdout
    for job in ("1/2", "2/2"):
        ok(command, "--job", job, "shards")
    for name in ("vectors", "durations", "ids"):
        np.testing.assert_array_equal(stored("shards", name), stored("whole.h5", name))
    write_network("mine.onnx", framework="3d-speaker")
    assert "up to date" not in ok(command, "whole.h5").stderr
    refused("copy whole.h5 shards out.h5", naming=["another neural extractor"])


def test_downloads_are_pinned_and_private_and_jobs_never_download(monkeypatch):
    write_network("net.onnx")
    downloads = []

    def download(repository, file, revision, token, local_files_only, force_download):
        assert token is False and huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
        if repository == "gone" or (local_files_only and not Path("cached").exists()):
            raise FileNotFoundError
        if force_download:
            downloads.append(revision)
            Path("cached").write_bytes(Path("net.onnx").read_bytes())
        return "cached"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.delenv("SPKREC_MODELS", raising=False)
    assert all(len(model.revision) == 40 and len(model.sha256) == 64 for model in pretrained.PUBLISHED.values())
    with pytest.raises(spkrec.SpkrecError, match=r"never downloads.*resolve/0743f3.*campplus.onnx.*SPKREC_MODELS"):
        pretrained.find_model("campplus", is_job=True)
    with pytest.raises(spkrec.SpkrecError, match="SHA-256 differs"):
        pretrained.find_model("resnet34")

    digest = hashlib.sha256(Path("net.onnx").read_bytes()).hexdigest()
    published = {name: pretrained.Published(name, "f", "r", digest) for name in ("ok", "gone")}
    monkeypatch.setattr(pretrained, "PUBLISHED", published)
    downloads.clear()
    assert pretrained.find_model("ok") == Path("cached") and not downloads
    Path("cached").write_bytes(b"damaged")
    assert pretrained.find_model("ok").read_bytes() == Path("net.onnx").read_bytes() and downloads == ["r"]
    with pytest.raises(spkrec.SpkrecError, match="cannot be downloaded"):
        pretrained.find_model("gone")


def test_running_a_network_leaves_nothing_for_its_makers():
    write_network("net.onnx", framework="wespeaker")
    soundfile.write("a.wav", voice(), 8000)
    Path("home").mkdir()
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path("home").absolute()), "ORT_DISABLE_TELEMETRY": "0"}
    shell("spkrec", "extract-embeddings", "--no-vad", "net.onnx", "a.wav", "out.h5", env=environment)
    assert {path.parent for path in Path("home").rglob("*") if path.is_file()} <= {Path("home/.cache/spkrec")}


def test_external_weights_are_read_beside_the_model_and_kept_in_the_system():
    Path("models").mkdir()
    onnx.save(stand_ins.speaker_network(), "models/net.onnx", save_as_external_data=True, location="weights")
    write_recordings(Path("audio"), range(8), 4)
    pair = [Path("audio/speaker 0/take 0.wav"), Path("audio/speaker 1/take 0.wav")]
    ok("build-system --no-vad --extractor models/net.onnx audio system.h5")
    answer = run("compare system.h5", *pair).stdout
    Path("weights").write_bytes(bytes(Path("models/weights").stat().st_size))
    Path("models/weights").unlink()
    assert answer and run("compare system.h5", *pair).stdout == answer
    refused("extract-embeddings --no-vad models/net.onnx audio out.h5", naming=["net.onnx", "beside it"])
    with pytest.raises(spkrec.SpkrecError, match="another file"):
        Network(Path("models/net.onnx").read_bytes())


@pytest.mark.parametrize("seed", range(5))
def test_pieces_lose_no_sample(seed):
    random = np.random.default_rng(seed)
    blocks = [random.random(size, np.float32) for size in random.integers(0, 90, 6)]
    found = list(pieces(blocks, 40))
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(blocks))
    assert all(20 <= len(piece) <= 60 for piece in found)


def test_quiet_is_kept_around_speech_but_music_is_not():
    music, quiet, speech = (
        np.full((count, 2), values) for count, values in ((200, (0.02, 0)), (15, (0, -50)), (60, (0.99, 0)))
    )
    music[50:53, 0] = 0.8  # a false alarm
    probabilities, decibels = np.vstack([music, quiet, speech, *[quiet] * 4]).T
    is_speech = find_speech(probabilities, decibels)
    assert np.flatnonzero(is_speech).tolist() == list(range(215, 275))
    assert np.flatnonzero(with_margins(is_speech, decibels)).tolist() == list(range(200, 306))


@pytest.fixture
def children(real_models, real_data):
    """The first test utterances of speechocean762 that the reference vectors cover."""
    reference, root = np.load(real_data / "domains/children.npz"), real_data / "corpora/speechocean762"
    paths = dict(map(str.split, (root / "test/wav.scp").read_text().splitlines()))
    rows = [row for row, name in enumerate(reference["ids"]) if name in paths][::60]
    Path("wav.scp").write_text("".join(f"{name} {root / paths[name]}\n" for name in reference["ids"][rows]))
    return unit_length(reference["vectors"][rows])


def test_campplus_gives_its_makers_vectors(children):
    for form, least in {"--exact": 0.999, "": 0.98}.items():
        ok("extract-embeddings --no-vad", form, "campplus wav.scp out.h5")
        assert np.vecdot(unit_length(stored("out.h5", "vectors")), children).min() >= least


def test_hold_music_is_cut_out_and_is_nobody(children, real_data):
    pieces_of_music = [soundfile.read(path)[0] for path in sorted((real_data / "corpora/music").iterdir())]
    Path("audio").mkdir()
    for k, line in enumerate(Path("wav.scp").read_text().splitlines()):
        music = pieces_of_music[k % 5][k * 16000 :]
        soundfile.write(
            f"audio/held{k:02}.wav", np.append(music[: 6 * 16000], soundfile.read(line.split()[1])[0]), 16000
        )
        soundfile.write(f"audio/music{k:02}.wav", music[: 10 * 16000], 16000)
    vectors = spkrec.extract_embeddings("campplus", "audio")
    assert all(name.startswith("held") for name in vectors.ids) and len(vectors) >= len(children) - 1
    assert np.median(np.vecdot(unit_length(vectors.values), children[[int(name[4:6]) for name in vectors.ids]])) > 0.98
    ok("extract-mfcc --speech-detector audio feats.h5")
    assert all(name.startswith("held") for name in stored("feats.h5", "ids"))


@pytest.mark.slow
def test_from_a_folder_of_readers_to_names(real_models, real_data, monkeypatch):
    ok("make-data --speaker-level 2", real_data / "corpora/librispeech", "all")
    ok("split-data all first second")
    ok("build-system --exact first system.h5")  # float, so that rounding of the samples is not magnified
    ok("extract-embeddings --exact campplus second second.h5")
    system, vectors = spkrec.System.load("system.h5"), spkrec.load_vectors("second.h5")
    chapters = {}
    for row, name in enumerate(vectors.ids):
        chapters.setdefault(name.rpartition("/")[0], []).append(row)
    enrolled = dict(list({c.split("/")[0]: c for c, rows in chapters.items() if 3 <= len(rows) < 12}.items())[:20])
    gallery, right, strangers = spkrec.Gallery(system), [], []
    for reader, chapter in enrolled.items():
        gallery.enroll(reader, vectors.subset(chapters[chapter][:3]))
    for query in system.queries(vectors):
        reader, name = query.name.split("/")[0], gallery.identify(query).name
        if not query.name.startswith(f"{enrolled.get(reader)}/"):
            right.append(name == reader) if reader in enrolled else strangers.append(name is not None)
    assert np.mean(right) >= 0.9 and np.mean(strangers) <= 0.03

    # The file alone gives the same answers, from a path or from samples.
    gallery.save("gallery.h5")
    path = Path("second/wav.scp").read_text().split()[1]
    monkeypatch.delenv("SPKREC_MODELS")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (answer,) = json.loads(shell("spkrec", "identify", "--json", "system.h5", "gallery.h5", path).stdout)
    for audio in (vectors.subset([0]), soundfile.read(path), soundfile.read(path, dtype="int16")):
        assert gallery.identify(audio).llr == pytest.approx(answer["llr"], abs=0.05)
    assert gallery.identify((np.zeros(32000), 16000)).llr is None
    narrow = resample_poly(resample_poly(soundfile.read(path)[0], 1, 2), 2, 1)  # its header hides the telephone band
    assert answer["calibrated"] and not gallery.identify((narrow, 16000)).calibrated


@pytest.mark.slow
def test_two_files_are_enough(real_models, real_data):
    readers = sorted({path.parent for path in (real_data / "corpora").rglob("[0-9]*-[0-9]*-0001.*")})
    first, second = sorted(path for path in readers[0].iterdir() if path.suffix != ".txt")[:2]
    other = next(readers[-1].glob("*-0001.*"))
    assert "the same speaker (" in ok("compare", first, second).stdout
    assert json.loads(run("compare --json", first, other).stdout)[0]["status"] == "rejected"
