"""The documented error rates, on real speech."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support import metrics, ok, shell, stored

import spkrec
from spkrec.arrays import unit_length
from spkrec.backend import tuning
from spkrec.backend.recentering import recenter
from spkrec.backend.scoring import Scorer
from spkrec.backend.speakers import Labelled
from spkrec.backend.training import Design
from spkrec.evaluation.metrics import Detection
from spkrec.io.lists import read_labels
from spkrec.io.trials import write_trials

pytestmark = pytest.mark.slow


@pytest.fixture(params=["i-vectors", "embeddings"])
def kind(request, real_data):
    """The protocol's sets and labels, linked into the working directory, and its trials."""
    reference = real_data / "kaldi/reference"
    for name in ("ood", "ind", "enroll", "test"):
        source = reference / f"{name}.ark" if request.param == "i-vectors" else real_data / f"embeddings/{name}.npz"
        ok("copy", source, f"{name}.h5")
        Path(f"{name}.utt2spk").symlink_to(reference / f"{name}.utt2spk")
    enroll, test = read_labels(Path("enroll.utt2spk")).speakers, read_labels(Path("test.utt2spk")).speakers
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
    assert labelled <= {"i-vectors": 0.091, "embeddings": 0.073}[kind]

    speakers = read_labels(Path("enroll.utt2spk")).speakers | read_labels(Path("test.utt2spk")).speakers
    names = sorted(set(speakers.values()))
    pairs = [line.split()[:2] for line in Path("trials").read_text().splitlines()]
    for part, chosen in {"some": set(names[::2]), "others": set(names[1::2])}.items():
        write_trials(Path(part), ((a, b) for a, b in pairs if {speakers[a], speakers[b]} <= chosen), speakers)
    ok("calibrate train some labelled calibration.h5")
    ok("calibrate apply calibration.h5 labelled llr")
    (calibrated,) = metrics("others llr")
    assert calibrated["cllr"] - calibrated["min_cllr"] <= 0.03


def test_clusters_adapt_also_noisy_vectors(kind):
    ok("adapt-plda --method cluster plain.h5 ind.h5 clustered.h5")
    for name in ("plain", "clustered"):
        ok(f"score {name}.h5 enroll.h5 test.h5 trials {name}")
    plain, clustered = (system["eer"] for system in metrics("trials plain clustered"))
    assert clustered < 0.95 * plain


def test_the_automatic_choice_is_near_the_oracle(kind):
    ok("sweep-adaptation --num-speakers 10,30 plain.h5 ind.h5 ind.utt2spk enroll.h5 test.h5 trials sweep.h5")
    kinds, sizes, alphas, eers = (stored("sweep.h5", name) for name in ("kind", "num_speakers", "alpha", "eer"))
    for size in (10, 30, 58):
        grid = [eers[(kinds == "grid") & (sizes == size) & (alphas == a)].mean() for a in np.unique(alphas)]
        automatic = eers[(kinds == "auto") & (sizes == size)].mean()
        assert automatic <= 1.05 * min(grid), size
        # Ten speakers cannot always show that adapting hurts. The manual states this bound on the loss.
        assert automatic <= (1.02 if size == 10 else 1) * grid[0], size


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


def domain(real_data, name, first, last):
    """The vectors, speaker numbers and sessions of some speakers, taken in a fixed random order."""
    arrays = np.load(real_data / f"domains/{name}.npz")
    numbers = np.unique(arrays["speakers"], return_inverse=True)[1]
    numbers = np.random.default_rng(10).permutation(numbers.max() + 1)[numbers]
    rows = (first <= numbers) & (numbers < last)
    return (
        spkrec.Vectors(*(arrays[key][rows] for key in ("ids", "vectors", "durations"))),
        numbers[rows],
        arrays["sessions"][rows],
    )


def across_sessions(scores, speakers, sessions):
    apart = np.triu(sessions[:, None] != sessions)
    return Detection(scores[apart], (speakers[:, None] == speakers)[apart])


def test_variational_reaches_the_in_domain_model(real_data):
    old, new = (Labelled(v.values, s) for v, s, _ in (domain(real_data, n, 0, 400) for n in ("adults", "commands")))
    test, *truth = domain(real_data, "commands", 400, 999)
    model = recenter(tuning.train(old, Design("two-cov"), 0)[0], new)
    adapted = (
        tuning.adapt(model, new, tuning.Request(method, 1, shrink=0))[0] for method in ("variational", "interpolate")
    )
    first, second = (across_sessions(Scorer(m).table(test.values, test.values).matrix(), *truth).eer for m in adapted)
    assert first == pytest.approx(second, abs=0.002)


@pytest.mark.parametrize(
    ("name", "half", "most"), [("children", 61, 0.7), ("books-phone", 42, 0.8), ("commands", 268, 0.85)]
)
@pytest.mark.parametrize("has_labels", [True, False])
def test_a_system_beats_the_cosine(name, half, most, has_labels, real_data):
    (vectors, *labels), (test, *truth) = domain(real_data, name, 0, half), domain(real_data, name, half, 999)
    system, unit = spkrec.build_system(vectors, *labels * has_labels), unit_length(test.values)
    ours, cosine = (across_sessions(scores, *truth) for scores in (system.table(test, test).matrix(), unit @ unit.T))
    assert ours.eer < most * cosine.eer and ours.cllr - ours.min_cllr < (0.03 if has_labels else 0.08)


def test_a_small_system_is_not_sure_of_a_stranger_with_an_unusual_recording(real_data):
    books, random = dict(np.load(real_data / "domains/books.npz")), np.random.default_rng(26)

    def part(rows):
        vectors = spkrec.Vectors(*(books[key][rows] for key in ("ids", "vectors", "durations")))
        return vectors, books["speakers"][rows], books["sessions"][rows]

    chosen = random.permutation(np.unique(books["speakers"]))[:12]
    rows = np.concatenate([random.permutation(np.flatnonzero(books["speakers"] == who))[:6] for who in chosen])
    system, (test, *truth) = spkrec.build_system(*part(rows)), part(np.flatnonzero(~np.isin(books["speakers"], chosen)))
    assert np.quantile(across_sessions(system.table(test, test).matrix(), *truth).nontargets, 0.999) < 6


def test_the_audit_on_real_readers(real_data):
    (vectors, speakers, _), random = domain(real_data, "books", 0, 85), np.random.default_rng(0)
    labels = np.where((speakers < 5) & (random.random(len(speakers)) < 0.5), speakers + 100, speakers)
    changed = random.choice(len(labels), len(labels) // 20, replace=False)
    labels[changed] = (speakers[changed] + random.integers(1, 85, len(changed))) % 85
    findings = spkrec.audit_labels(vectors, labels)
    flagged = {vectors.rows[f["utterance"]] for f in findings if f["kind"] == "mislabelled"}
    pairs = {tuple(sorted(map(int, f["speakers"]))) for f in findings if f["kind"] == "one person"}
    assert len(flagged & set(changed)) >= 0.9 * len(changed) and len(findings) <= 1.25 * (len(changed) + 5)
    assert pairs == {(k, k + 100) for k in range(5)}
