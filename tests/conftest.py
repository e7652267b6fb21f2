import os
import sys
from collections import Counter
from pathlib import Path

# Tests run side by side, and their matrices are small.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

import pytest

pytest.register_assert_rewrite("support")
import numpy as np  # noqa: E402
import onnx  # noqa: E402
import stand_ins  # noqa: E402
from support import Domain, Voices, needs, ok, talk, write_audio, write_recordings, write_set  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the long tests: whole recipes, Slurm, real speech")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    # Each worker takes a whole file. Those of long tests go first, so that no worker is left alone with one at the end.
    sizes = Counter(item.path for item in items)
    long_tests = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (-long_tests[item.path] / sizes[item.path], -sizes[item.path]))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    needs(os.environ.get("SPKREC_TEST_DATA"), "set SPKREC_TEST_DATA to the folder of real test data")
    return Path(os.environ["SPKREC_TEST_DATA"])


@pytest.fixture(scope="session")
def _vector_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    old, new = Domain(12, seed=1), Domain(12, seed=2)
    write_set(folder / "ood", *old.draw(60, 6))
    write_set(folder / "ind", *new.draw(30, 6))
    ids, speakers = write_set(folder / "eval", *new.draw(20, 6))
    pairs = [(a, b) for a in range(0, len(ids), 2) for b in range(1, len(ids), 2)]
    labels = ("nontarget", "target")
    lines = [f"{ids[a]} {ids[b]} {labels[int(speakers[a] == speakers[b])]}\n" for a, b in pairs]
    (folder / "trials").write_text("".join(lines))
    ok("train-plda --model two-cov --shrink 0", folder / "ood.npz", folder / "ood.utt2spk", folder / "plda.h5")
    ok("score", *(folder / name for name in ("plda.h5", "eval.npz", "eval.npz", "trials", "scores")))
    return folder


@pytest.fixture
def vector_files(_vector_files):
    """In the working directory: {ood,ind,eval}.{npz,utt2spk}, trials, plda.h5 and its scores."""
    for path in _vector_files.iterdir():
        Path(path.name).write_bytes(path.read_bytes())


@pytest.fixture(scope="session")
def _audio_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    write_recordings(folder / "recordings", range(6), 4)
    feats, ubm, stats, tvm = (folder / f"{name}.h5" for name in ("feats", "ubm", "stats", "tvm"))
    ok("make-data", folder / "recordings", folder / "data")
    ok("extract-mfcc", folder / "data", feats)
    ok("train-ubm --num-gauss 8 --num-iters 2", feats, ubm)
    ok("accumulate-stats", ubm, feats, stats)
    ok("train-tvm --ivector-dim 5 --num-iters 2", ubm, stats, tvm)
    ok("extract-ivectors", tvm, stats, folder / "ivectors.h5")
    return folder


@pytest.fixture
def audio_files(_audio_files):
    """In the working directory: data/, and feats, ubm, stats, tvm and ivectors.h5 made from it."""
    Path("data").mkdir()
    for path in (*_audio_files.glob("*.h5"), *_audio_files.glob("data/*")):
        path.relative_to(_audio_files).write_bytes(path.read_bytes())


@pytest.fixture
def real_models(real_data, monkeypatch):
    monkeypatch.setenv("SPKREC_MODELS", str(real_data / "models"))


@pytest.fixture(scope="session")
def simulated_system():
    from spkrec import build_system

    return build_system(*Voices().draw(120, 10))


@pytest.fixture(scope="session")
def _stand_in_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    onnx.save(stand_ins.speaker_network(), folder / "campplus.onnx")
    onnx.save(stand_ins.speech_detector(), folder / "silero-vad.onnx")
    onnx.save(stand_ins.segmenter(), folder / "segmentation.onnx")
    return folder


@pytest.fixture
def stand_in_models(_stand_in_folder, monkeypatch):
    """The names of the pretrained models lead to tiny stand-ins."""
    monkeypatch.setenv("SPKREC_MODELS", str(_stand_in_folder))


@pytest.fixture(scope="session")
def _talk_system(_stand_in_folder, tmp_path_factory):
    from spkrec import build_system

    folder = tmp_path_factory.mktemp("system")
    for speaker, take in np.ndindex(40, 3):
        write_audio(folder / f"audio/{speaker}/{take}.wav", talk(100 + speaker, first_take=10 * take))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPKREC_MODELS", str(_stand_in_folder))
        build_system(folder / "audio").save(folder / "system.h5")
    return folder / "system.h5"


@pytest.fixture
def talk_system(_talk_system, stand_in_models):
    """In the working directory: system.h5, which knows voices like those of `talk`."""
    Path("system.h5").write_bytes(_talk_system.read_bytes())
