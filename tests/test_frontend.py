from pathlib import Path

import librosa
import numpy as np
import pytest
import soundfile
from support import needs_kaldi, ok, shell, stored, voice

from spkrec.frontend import features, resampling
from spkrec.frontend.mfcc import Mfcc
from spkrec.frontend.settings import FrontEnd
from spkrec.io.kaldi import read_ark


def test_cepstra_match_librosa():
    samples = voice(seconds=2)
    samples -= samples.mean()
    settings = FrontEnd(
        frame_length=32, dither=0, preemphasis_coefficient=0, window_type="hamming", use_energy=False, cepstral_lifter=0
    )
    frames = librosa.util.frame(32768 * samples, frame_length=256, hop_length=80, axis=0)
    power = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hamming(256))) ** 2
    mel = librosa.feature.melspectrogram(S=power.T, sr=8000, n_mels=23, fmin=20, htk=True, norm=None)
    expected = librosa.feature.mfcc(S=np.log(mel), n_mfcc=20).T
    np.testing.assert_allclose(Mfcc(settings)([samples])[0], expected, atol=2e-3)


@pytest.mark.parametrize("snip_edges", ["true", "false"])
def test_features_match_kaldi(snip_edges):
    needs_kaldi()
    samples = np.concatenate([voice(seconds=3), 1e-4 * voice(1, seconds=1), voice(2, seconds=3)])
    soundfile.write("a.wav", samples, 8000)
    Path("wav.scp").write_text("a a.wav\n")
    Path("mfcc.conf").write_text(f"--sample-frequency=8000\n--num-ceps=20\n--dither=0\n--snip-edges={snip_edges}\n")
    shell(
        "bash",
        "-ec",
        "compute-mfcc-feats --config=mfcc.conf scp:wav.scp ark:raw; "
        "compute-vad --vad-energy-threshold=5.5 ark:raw ark:vad; "
        "add-deltas --delta-order=1 --delta-window=3 ark:raw ark:- | "
        "apply-cmvn-sliding --center --norm-vars --cmn-window=300 ark:- ark:- | "
        "select-voiced-frames ark:- ark:vad ark:out",
    )
    ok("extract-mfcc --config mfcc.conf wav.scp feats.h5")
    ((_, expected),) = read_ark(Path("out"))
    found = stored("feats.h5", "features")
    assert found.shape == expected.shape
    assert len(found) < 620
    # Kaldi's triangles are straight in mel and librosa's in Hz, which is the only difference.
    np.testing.assert_allclose(found[:, [0, 20]], expected[:, [0, 20]], atol=1e-3)
    assert np.abs(found - expected).mean() < 0.01


@pytest.mark.parametrize("seed", range(8))
def test_blocks_do_not_change_the_result(seed):
    random = np.random.default_rng(seed)
    samples = voice(seconds=random.uniform(0.1, 12)).astype(np.float32)
    mfcc = Mfcc(FrontEnd(snip_edges=bool(seed % 2)))
    pieces = np.split(samples, np.sort(random.integers(len(samples), size=6)))
    np.testing.assert_allclose(mfcc(pieces)[0], mfcc([samples])[0], atol=1e-3)


def test_streamed_resampling_matches_whole():
    samples = voice(seconds=9, rate=22050).astype(np.float32)
    found = np.concatenate(list(resampling.resample(np.array_split(samples, 7), 22050, 8000)))
    np.testing.assert_allclose(found, librosa.resample(samples, orig_sr=22050, target_sr=8000), atol=1e-4)


@pytest.mark.parametrize("count", [1, 7, 50, 400])
def test_normalisation_matches_a_loop(count):
    frames = (5 + np.random.default_rng(count).standard_normal((count, 3))).astype(np.float32)
    expected = []
    for t in range(count):
        start = max(0, min(t - 15, count - 30))
        window = frames[start : start + 30].astype(float)
        expected.append((frames[t] - window.mean(axis=0)) / np.maximum(window.std(axis=0), 1e-5))
    np.testing.assert_allclose(features.normalise(frames, 30, True), expected, atol=1e-4)


def test_deltas_are_slopes():
    ramp = np.arange(40, dtype=np.float32)[:, None]
    found = features.add_deltas(ramp**2, 2, 3)[6:-6]
    np.testing.assert_allclose(found[:, 1], 2 * ramp[6:-6, 0], atol=1e-3)
    np.testing.assert_allclose(found[:, 2], 2, atol=1e-3)
