"""The documented error rates, on speechocean762."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support import metrics, ok, shell, stored

from spkrec.io.lists import read_utt2spk
from spkrec.io.trials import write_trials


@pytest.fixture(params=["i-vectors", "embeddings"])
def kind(request, real_data):
    """The protocol's sets and labels, linked into the working directory, and its trials."""
    reference = real_data / "kaldi/reference"
    for name in ("ood", "ind", "enroll", "test"):
        source = reference / f"{name}.ark" if request.param == "i-vectors" else real_data / f"embeddings/{name}.npz"
        ok("copy", source, f"{name}.h5")
        Path(f"{name}.utt2spk").symlink_to(reference / f"{name}.utt2spk")
    enroll, test = read_utt2spk(Path("enroll.utt2spk")), read_utt2spk(Path("test.utt2spk"))
    write_trials(Path("trials"), ((a, b) for a in enroll for b in test), enroll | test)
    ok("train-plda ood.h5 ood.utt2spk plain.h5")
    return request.param


def test_defaults(kind):
    ok("adapt-plda plain.h5 ind.h5 unlabelled.h5")
    ok("adapt-plda --utt2spk ind.utt2spk plain.h5 ind.h5 labelled.h5")
    for name in ("plain", "unlabelled", "labelled"):
        ok(f"score {name}.h5 enroll.h5 test.h5 trials {name}")
    plain, unlabelled, labelled = (system["eer"] for system in metrics("trials plain unlabelled labelled"))
    assert labelled < unlabelled <= plain
    assert labelled <= {"i-vectors": 0.090, "embeddings": 0.082}[kind]

    speakers = read_utt2spk(Path("enroll.utt2spk")) | read_utt2spk(Path("test.utt2spk"))
    names = sorted(set(speakers.values()))
    pairs = [line.split()[:2] for line in Path("trials").read_text().splitlines()]
    for part, chosen in {"some": set(names[::2]), "others": set(names[1::2])}.items():
        write_trials(Path(part), ((a, b) for a, b in pairs if {speakers[a], speakers[b]} <= chosen), speakers)
    ok("calibrate train some labelled calibration.h5")
    ok("calibrate apply calibration.h5 labelled llr")
    (calibrated,) = metrics("others llr")
    assert calibrated["cllr"] - calibrated["min_cllr"] <= 0.03


def test_the_automatic_choice_is_near_the_oracle(kind):
    ok("sweep-adaptation --num-speakers 10,30 plain.h5 ind.h5 ind.utt2spk enroll.h5 test.h5 trials sweep.h5")
    kinds, sizes, alphas, eers = (stored("sweep.h5", name) for name in ("kind", "num_speakers", "alpha", "eer"))
    for size in (10, 30, 58):
        grid = [eers[(kinds == "grid") & (sizes == size) & (alphas == a)].mean() for a in np.unique(alphas)]
        assert eers[(kinds == "auto") & (sizes == size)].mean() <= min(grid[0] + 1e-9, 1.05 * min(grid)), size


def test_from_audio(real_data):
    shell(
        "spkrec",
        "recipe",
        "speechocean",
        "--corpus",
        real_data / "corpora/speechocean762",
        "--stop-stage",
        6,
        "--row4",
        "false",
        "exp",
    )
    rows = csv.DictReader(Path("exp/results/results.tsv").read_text().splitlines(), delimiter="\t")
    eers = {row["system"]: float(row["EER %"]) for row in rows}
    assert metrics("exp/data/trials exp/scores/adapted.h5")[0]["targets"] == 6400
    assert eers["1-out-of-domain"] <= 11.0 and eers["2-in-domain-whitening"] <= 10.2
    for system in ("adapted", "interpolate", "weighted-likelihood", "map", "variational"):
        assert eers[system] < min(9.4, eers["2-in-domain-whitening"], eers["3-in-domain-plda"])

    ok("extract-ivectors --exact exp/extractor/tvm.h5 exp/features/test exact.h5")
    pruned, exact = stored("exp/ivectors/test", "vectors"), stored("exact.h5", "vectors")
    assert (np.vecdot(pruned, exact) / np.linalg.norm(pruned, axis=1) / np.linalg.norm(exact, axis=1)).min() >= 0.999
