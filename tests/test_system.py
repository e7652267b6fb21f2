"""Building a system, on simulated speakers whose truth is known."""

import json
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly
from scipy.special import ndtri
from support import Voices, metrics, ok, refused, run, score_column, write_recordings

import spkrec
from spkrec.arrays import unit_length
from spkrec.backend.scoring import Scorer
from spkrec.backend.validation import Pairs
from spkrec.decisions.thresholds import Strangers, Thresholds
from spkrec.evaluation.metrics import Detection


def detections(system, vectors, speakers):
    """Of the system and of the plain cosine."""
    apart, unit = ~np.tri(len(speakers), dtype=bool), unit_length(vectors.values)
    is_target = (speakers[:, None] == speakers)[apart]
    return (Detection(scores[apart], is_target) for scores in (system.table(vectors, vectors).matrix(), unit @ unit.T))


@pytest.mark.parametrize("labelled", [480, 96, 0], ids=["all", "some", "none"])
def test_it_beats_the_cosine_and_is_calibrated(labelled):
    voices = Voices(noise=0.6)
    vectors, speakers = voices.draw(60, 8)
    system = spkrec.build_system(vectors, dict(zip(vectors.ids[:labelled], speakers, strict=False)) or None)
    ours, cosine = detections(system, *voices.draw(100, 6))
    assert ours.eer < 0.7 * cosine.eer and ours.cllr - ours.min_cllr < 0.04
    assert system.findings["labelled_speakers"] + system.findings["clusters"] == pytest.approx(60, abs=8)


def test_the_rates_that_it_promises_are_those_on_new_speakers(simulated_system):
    ours, cosine = detections(simulated_system, *Voices(seed=5).draw(150, 6))
    assert simulated_system.findings["held_out_eer"] == pytest.approx(ours.eer, rel=0.35)
    assert simulated_system.findings["cosine_eer"] == pytest.approx(cosine.eer, rel=0.35)


def test_a_few_easy_speakers_do_not_promise_that_everybody_is_named():
    system = spkrec.build_system(*Voices(noise=0.2).draw(12, 6))
    assert 0.85 < system.findings["gallery"]["named"] <= 12 / 13


def test_scores_are_calibrated_for_seconds_and_for_the_number_of_utterances(simulated_system):
    voices, table = Voices(seed=6), simulated_system.table
    for seconds in (1.2, 6):
        ours, _ = detections(simulated_system, *voices.draw(120, 5, seconds))
        assert ours.cllr - ours.min_cllr < 0.05
    vectors, _ = voices.draw(300, 5)
    scores = table(vectors, vectors.subset(np.arange(4, 1500, 5)), list(np.arange(1500).reshape(-1, 5)[:, :4])).matrix()
    several = Detection(scores.ravel(), np.eye(300, dtype=bool).ravel())
    assert several.cllr - several.min_cllr < 0.02 and several.eer < simulated_system.findings["held_out_eer"] / 2


def test_the_fast_score_is_the_weighted_sum_of_its_features():
    voices = Voices()
    old = spkrec.train(*voices.draw(50, 5), shrink=0.3)
    fusion = spkrec.build_system(*voices.draw(20, 5), start=old).fusion
    vectors, _ = voices.draw(4, 3)
    pairs = Pairs(*np.indices((12, 12)).reshape(2, -1))
    terms = fusion.describer.terms(fusion.describer.sides(vectors.values, vectors.durations), pairs)
    expected = fusion.weights.scores(terms.as_array()).reshape(12, 12)
    found = fusion.table(fusion.enrol(vectors.values, vectors.durations), vectors.values, vectors.durations).matrix()
    np.testing.assert_allclose([found, found.T], [expected] * 2, atol=1e-8)
    plda = Scorer(fusion.describer.old_model).table(vectors.values, vectors.values).matrix().ravel()
    assert np.ptp(terms.similarities.old - plda) < 1e-6 and fusion.weights.terms.similarities.old > 0


def test_dimensions_of_very_different_scales_weaken_the_cosine_prior():
    voices = Voices()
    voices.scales = np.geomspace(0.03, 1, 48)
    ours, cosine = detections(spkrec.build_system(*voices.draw(80, 8)), *voices.draw(100, 6))
    assert ours.eer < 0.5 * cosine.eer


def test_strangers_give_a_threshold_but_no_calibration():
    voices = Voices()
    spkrec.save_vectors("strangers.npz", voices.draw(200, 1)[0])
    said = " ".join(ok("build-system strangers.npz system.h5").stdout.split())
    assert "Nobody seems to speak twice" in said and "uncalibrated" in said
    system, (others, _) = spkrec.System.load("system.h5"), voices.draw(1200, 1)
    decisions = [system.compare(others.subset([k]), others.subset([k + 1]), 0.05) for k in range(1199)]
    assert 0.025 < np.mean([d.llr > system.judge.thresholds.at(0.05, 1, d.seconds) for d in decisions]) < 0.08
    # A decision is for strangers of one gender, who are half of all. These simulated ones have none.
    assert 0.01 < np.mean([d.accept for d in decisions]) < 0.04 and not decisions[0].calibrated
    assert len(set(spkrec.cluster("strangers.npz").values())) == 200


@pytest.mark.parametrize(
    ("speakers", "utterances", "labels", "cause"),
    [
        (4, 9, "true", "6 speakers"),
        (3, 20, None, "3 people"),
        (8, 1, None, "20 recordings"),
        (20, 6, "shuffled", "no more alike"),
    ],
)
def test_data_that_supports_nothing_is_refused(speakers, utterances, labels, cause):
    vectors, truth = Voices(noise=0.3).draw(speakers, utterances)
    with pytest.raises(spkrec.SpkrecError, match=cause):
        spkrec.build_system(
            vectors, {"true": truth, "shuffled": np.random.default_rng(0).permutation(truth), None: None}[labels]
        )


def test_a_recording_and_its_copy_are_one_stranger():
    vectors, _ = Voices().draw(24, 1)
    with pytest.raises(spkrec.SpkrecError, match="from 12 people"):
        spkrec.build_system(vectors, None, [f"recording{row // 2}" for row in range(24)])


def test_the_command(vector_files):
    Path("labels").write_text(Path("ind.utt2spk").read_text().replace(" ind000", " <b>x", 3))
    printed = ok("build-system --report page.html --start plda.h5 --utt2spk labels ind.npz system.h5").stdout
    assert "plain cosine" in " ".join(printed.split()) and "<b>x" not in Path("page.html").read_text()
    ok("build-system --num-threads 3 --start plda.h5 --utt2spk labels ind.npz again.h5")
    np.testing.assert_allclose(
        *(spkrec.System.load(name).fusion.weights.as_array() for name in ("system.h5", "again.h5")), atol=1e-4
    )
    ok("score system.h5 eval.npz eval.npz trials out")
    unadapted, ours = metrics("trials scores out")
    assert ours["eer"] < unadapted["eer"] and ours["cllr"] < ours["min_cllr"] + 0.1
    with h5py.File("system.h5") as file:
        assert "ind0" not in json.dumps(dict(file.attrs), default=str)
        assert all(not {30, 31, 180} & set(dataset.shape) for dataset in file.values())


def test_an_i_vector_system_takes_audio_and_refuses_other_vectors(audio_files):
    ok("build-system --extractor tvm.h5 data system.h5")
    Path("tvm.h5").unlink()
    first, second = (line.split(None, 1) for line in Path("data/wav.scp").read_text().splitlines()[:2])
    Path("trials").write_text(f"{first[0]} {second[0]}\n")
    ok("score system.h5 ivectors.h5 ivectors.h5 trials out")
    (decision,) = json.loads(run("compare --json system.h5", Path(first[1]), Path(second[1])).stdout)
    assert decision["llr"] == pytest.approx(score_column("out")[0], abs=0.01)
    assert json.loads(run("compare --json --channel 1 system.h5", Path(first[1]), Path(second[1])).stdout) == [decision]
    ok("train-tvm --ivector-dim 5 --seed 1 ubm.h5 stats.h5 other.h5")
    ok("extract-ivectors other.h5 stats.h5 others.h5")
    refused("score system.h5 others.h5 others.h5 trials out", naming=["another i-vector extractor"])


def test_thresholds_follow_a_known_tail_far_beyond_what_the_speakers_show():
    """Half of the pairs are of one sex and make the tail. Its true threshold at a rate r is -ndtri(2 r)."""
    scores = np.random.default_rng(0).normal([[0], [-6]], size=(2, 150_000)).ravel()
    thresholds = Thresholds.fit([Strangers(1, scores, np.full(len(scores), np.nan))], speaker_pairs=200)
    rates = np.array([0.05, 0.01, 1e-4, 1e-6])
    assert [thresholds.at(rate, 3, np.nan) for rate in rates] == pytest.approx(-ndtri(2 * rates), rel=0.03)


def test_the_audit_finds_each_kind_of_wrong_label():
    vectors, speakers = Voices(noise=0.4).draw(40, 12)
    labels = [f"s{speaker}" for speaker in speakers]
    assert spkrec.audit_labels(vectors, labels) == []
    labels[0], labels[12:18], labels[24:36] = "s39", ["twin"] * 6, ["s3"] * 12
    found = [
        {key: value for key, value in f.items() if key not in ("strength", "utterances")}
        for f in spkrec.audit_labels(vectors, labels)
    ]
    assert found == [
        {"kind": "mislabelled", "utterance": vectors.ids[0], "speaker": "s39", "sounds_like": "s0"},
        {"kind": "one person", "speakers": ["s1", "twin"]},
        {"kind": "two people", "speaker": "s3"},
    ]


def test_the_audit_does_not_take_changed_copies_for_other_people():
    (vectors, speakers), (others, _) = Voices(noise=0.4).draw(20, 6), Voices(seed=1).draw(20, 6)
    ids = [*vectors.ids, *(f"{name}-copy" for name in vectors.ids)]
    Path("utt2spk").write_text(
        "".join(f"{name} s{speaker}\n" for name, speaker in zip(ids, [*speakers] * 2, strict=True))
    )
    both = spkrec.Vectors(ids, np.vstack([vectors.values, others.values]))
    assert spkrec.audit_labels(both, "utt2spk")
    Path("utt2uniq").write_text("".join(f"{name} {name.removesuffix('-copy')}\n" for name in ids))
    assert not spkrec.audit_labels(both, "utt2spk")


@pytest.mark.parametrize(("share", "change"), [(0.7, 0), (1, 0), (1, 0.15)])
def test_copies_count_once(share, change):
    vectors, _ = Voices(noise=0.6).draw(40, 8)
    count = int(share * len(vectors))
    copies = vectors.values[:count] + change * np.random.default_rng(0).normal(size=(count, 48)).astype(np.float32)
    ids = [*vectors.ids, *(f"copy{row}" for row in range(count))]
    both = spkrec.Vectors(
        ids, np.vstack([vectors.values, copies]), np.append(vectors.durations, vectors.durations[:count])
    )
    clean, found = (spkrec.build_system(data).findings for data in (vectors, both))
    assert clean["copies"] == 0 and found["copies"] == pytest.approx(count, rel=0.05)
    assert found["held_out_eer"] == pytest.approx(clean["held_out_eer"], rel=0.4)
    clusters = spkrec.cluster(both)
    assert len(set(clusters.values())) == pytest.approx(40, abs=8) and clusters["copy0"] == clusters["u0"]


def test_a_copy_in_another_format_counts_once(audio_files):
    write_recordings(Path("audio"), range(8), 4)
    for take in range(3):
        samples = soundfile.read(f"audio/speaker 0/take {take}.wav")[0]
        soundfile.write(f"audio/copy {take}.ogg", np.pad(resample_poly(samples, 2, 1) / 3, (900, 0)), 16000)
    built = ok("build-system --extractor tvm.h5 audio system.h5")
    assert "copy_0.ogg is a copy of speaker_0/take_0.wav" in built.stderr
    assert "built on 32 utterances. 3 more were copies" in built.stdout


def test_labels_that_hardly_name_speakers_give_no_system():
    vectors, speakers = Voices(noise=0.5).draw(600, 2)
    words = np.random.default_rng(0).integers(12, size=len(speakers))
    spoken = spkrec.Vectors(vectors.ids, vectors.values + 0.2 * np.random.default_rng(1).normal(size=(12, 48))[words])
    with pytest.raises(spkrec.SpkrecError, match="close to guessing"):
        spkrec.build_system(spoken, words)


@pytest.mark.parametrize(("customers", "calls_each", "agents"), [(40, 1, 1), (40, 3, 1), (90, 1, 3)])
def test_an_agent_who_is_in_every_call_does_not_spoil_a_system(customers, calls_each, agents):
    voices, num_calls = Voices(noise=0.5), customers * calls_each
    sides = voices.draw(customers, calls_each, 6)[0], voices.draw(agents, num_calls // agents, 6)[0]
    both = spkrec.Vectors(list(map(str, range(2 * num_calls))), np.vstack([side.values for side in sides]))
    system = spkrec.build_system(both, None, [f"call{row % num_calls}" for row in range(2 * num_calls)])
    fresh = system.queries(voices.draw(300, 2, 6)[0])
    accepted = [system.compare(first, second).accept for first, second in pairwise(fresh)]
    assert np.mean(accepted[::2]) > 0.9 and np.mean(accepted[1::2]) < 0.04
