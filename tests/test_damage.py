"""Stored models, systems and galleries that are damaged, or that point at other files."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from support import ROOT, Voices, ok, refused, voice

import spkrec
from spkrec.store.archive import create, read_whole

USES = {
    "system.h5": "compare system.h5 a.wav a.wav",
    "gallery.h5": "identify system.h5 gallery.h5 vectors.h5",
    "backend.h5": "score backend.h5 vectors.h5 vectors.h5 trials out",
    "calibration.h5": "calibrate apply calibration.h5 scores.h5 out",
    "ubm.h5": "accumulate-stats ubm.h5 features out.h5",
    "tvm.h5": "extract-ivectors tvm.h5 statistics.h5 out.h5",
}


@pytest.fixture(autouse=True)
def released_files():
    shutil.copytree(ROOT / "tests/formats/v2", ".", dirs_exist_ok=True)
    soundfile.write("a.wav", voice(), 8000)


def rewrite(name, stamp, arrays):
    """As a faulty writer would: with a fingerprint that is right."""
    with create(Path(name), stamp) as writer:
        for key, values in arrays.items():
            writer.put_text(key, values.tolist()) if values.dtype == object else writer.put(key, values)


@pytest.mark.parametrize("name", USES)
def test_one_flipped_bit_in_any_array_is_noticed(name):
    whole = Path(name).read_bytes()
    with h5py.File(name) as file:
        places = [dataset.id.get_offset() for dataset in file.values() if dataset.dtype != object]
    for place in places:
        Path(name).write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        refused("info", name, naming=[name, "fingerprint"])
    refused(USES[name], naming=[name, "fingerprint"])


@pytest.mark.parametrize("name", USES)
def test_a_missing_or_misshapen_array_gets_a_message(name):
    archive, arrays = read_whole(Path(name))
    for key, values in arrays.items():
        rewrite(name, archive.stamp, arrays | {key: values[..., None]} if values.dtype != object else {})
        refused(USES[name], naming=[name, "damaged"])


@pytest.mark.parametrize(("name", "setting"), [("system.h5", "calibrated"), ("backend.h5", "rank")])
def test_a_missing_setting_gets_a_message(name, setting):
    archive, arrays = read_whole(Path(name))
    del archive.stamp.settings[setting]
    rewrite(name, archive.stamp, arrays)
    refused(USES[name], naming=[name, setting])


@pytest.mark.parametrize("way", ["storage", "link", "virtual"])
def test_an_archive_that_refers_to_another_file_is_refused(way):
    shutil.copy("gallery.h5", "other.h5")
    Path("secret").write_bytes(bytes(4096))
    with h5py.File("gallery.h5", "r+") as file:
        shape = file["vectors"].shape
        del file["vectors"]
        if way == "storage":
            file.create_dataset("vectors", shape, np.float32, external=[("secret", 0, 4096)])
        elif way == "link":
            file["vectors"] = h5py.ExternalLink("other.h5", "vectors")
        else:
            layout = h5py.VirtualLayout(shape, np.float32)
            layout[:] = h5py.VirtualSource("other.h5", "vectors", shape)
            file.create_virtual_dataset("vectors", layout)
    refused("forget Anna gallery.h5", naming=["refers to another file"])


def test_what_could_not_be_loaded_is_not_written():
    model = spkrec.train(*Voices().draw(20, 5), shrink=0.5)
    model.backend.within_cov[0, 0] = np.nan
    with pytest.raises(spkrec.SpkrecError, match="was not written"):
        model.save("backend.h5")
    ok(USES["backend.h5"])
