import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest
from llreval import cllr, pav_rocch
from scipy.special import expit, logit
from support import metrics, ok, refused, score_column

import spkrec
from spkrec.evaluation import bootstrap, calibration
from spkrec.evaluation.metrics import Detection, OperatingPoint
from spkrec.evaluation.summary import Evaluator
from spkrec.evaluation.trial_design import balanced_trials
from spkrec.reporting import plots


def draw(seed):
    random = np.random.default_rng(seed)
    is_target = random.permutation(np.arange(random.integers(20, 800)) % random.integers(2, 6) == 0)
    scores = random.normal(3 * is_target - 1, 1.5)
    return scores.round(seed % 3 * 2), is_target  # every third list is full of ties


@pytest.mark.parametrize("seed", range(18))
def test_metrics_match_llreval_and_a_loop_over_thresholds(seed):
    scores, is_target = draw(seed)
    detection, targets, nontargets = Detection(scores, is_target), scores[is_target], scores[~is_target]
    pav = pav_rocch.PAV(scores, is_target.astype(int))
    assert detection.eer_rocch == pytest.approx(pav_rocch.ROCCH(pav).EER(), abs=1e-5)
    assert detection.cllr == pytest.approx(cllr.cllr(targets, nontargets))
    assert detection.min_cllr == pytest.approx(cllr.min_cllr(pav), abs=1e-6)

    def rates(threshold):
        return np.mean(targets < threshold), np.mean(nontargets >= threshold)

    miss, false_alarm = np.array([rates(threshold) for threshold in (*np.unique(scores), np.inf)]).T
    assert detection.eer == pytest.approx(np.interp(0, miss - false_alarm, miss))
    point = OperatingPoint(0.01, 10, 1)
    assert detection.min_dcf(point) == pytest.approx(np.min(miss + 9.9 * false_alarm))
    assert detection.act_dcf(point) == pytest.approx(np.dot(rates(np.log(9.9)), [1, 9.9]))
    assert np.dot(rates(detection.min_dcf_threshold(point)), [1, 9.9]) == pytest.approx(detection.min_dcf(point))
    found = rates(detection.false_alarm_threshold(0.1))
    assert found[1] <= 0.1 and found[0] == miss[false_alarm <= 0.1].min()


def test_equal_scores_give_half():
    detection = Detection(np.zeros(100), np.arange(100) < 7)
    assert (detection.eer, detection.eer_rocch, detection.min_cllr) == pytest.approx((0.5, 0.5, 1))
    assert detection.min_dcf(OperatingPoint(0.01)) == pytest.approx(1)


def speaker_scores(random, count, utterances=4):
    """Two systems whose errors depend on who speaks, so that trials are far from independent."""
    enroll, test = np.repeat(np.indices((count, count)).reshape(2, -1), utterances, axis=1)
    is_target, lamb, goat = enroll == test, random.normal(0, 0.5, count), random.normal(0, 0.8, count)
    first = np.where(is_target, 3 + goat[enroll], lamb[enroll] + lamb[test]) + random.standard_normal(len(enroll))
    second = first - 0.5 * is_target + 0.5 * random.standard_normal(len(enroll))
    return bootstrap.TrialSpeakers(enroll, test, is_target), first, second


@pytest.mark.slow
def test_intervals_cover_the_truth():
    random = np.random.default_rng(0)
    design = speaker_scores(random, 2500, 1)[0]
    truth = np.mean(
        [[Detection(s, design.is_target).eer for s in speaker_scores(random, 2500, 1)[1:]] for _ in range(6)], 0
    )
    covered = []
    for seed in range(150):
        design, *systems = speaker_scores(random, 40, 8)
        first, second = Evaluator(design, [], replicates=200, seed=seed).compare("ab", systems)[0]
        intervals = np.array([first["intervals"]["eer"], second["difference"]["eer"]["interval"]])
        values = [truth[0], truth[1] - truth[0]]
        covered.append((intervals[:, 0] <= values) & (values <= intervals[:, 1]))
    coverage = np.mean(covered, axis=0)
    print("coverage of the EER and of a difference:", coverage)
    assert coverage.min() >= 0.89 and coverage[0] <= 0.99


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_calibration_and_fusion_find_the_true_ratio(prior):
    random = np.random.default_rng(0)
    is_target = random.random(200_000) < 0.1
    # For N(+-m, 1) the log-likelihood ratio is 2 m x.
    first, second = (random.normal(mean * (2 * is_target - 1)) for mean in (1, 0.5))
    fitted = calibration.train(np.column_stack([10 * first + 30, second]), is_target, prior)
    np.testing.assert_allclose([*fitted.weights, fitted.offset], [0.2, 1, -6], rtol=0.03)
    posteriors = expit(fitted.apply(np.column_stack([10 * first + 30, second])) + logit(0.1))
    assert posteriors.mean() == pytest.approx(0.1, abs=0.003)


def test_calibrate_commands(vector_files):
    ok("calibrate train trials scores calibration.h5")
    ok("calibrate apply calibration.h5 scores llr")
    before, after = metrics("trials scores llr")
    assert after["eer"] == pytest.approx(before["eer"])
    assert after["cllr"] < min(before["cllr"], 1)
    refused("calibrate apply calibration.h5 scores llr out", naming=["takes 1 score files, not 2"])
    ok("calibrate train trials scores llr fusion.h5")
    refused("calibrate apply fusion.h5 llr scores out", naming=["scores, llr", "that order"])


def test_json_and_conditions(vector_files):
    Path("spk2gender").write_text("".join(f"eval{k:03} {'mf'[k % 2]}\n" for k in range(20)))
    (found,) = json.loads(ok("evaluate --json --conditions spk2gender --utt2spk eval.utt2spk trials scores").stdout)
    assert (found["targets"], found["nontargets"]) == (180, 3420)
    assert list(found["min_dcf"]) == list(found["act_dcf"]) == ["0.01", "0.001"]
    assert found["intervals"]["eer"][0] < found["eer"] < found["intervals"]["eer"][1]
    women = [all(int(name[4:7]) % 2 for name in line.split()[:2]) for line in Path("trials").read_text().splitlines()]
    is_target = np.array([line.endswith(" target") for line in Path("trials").read_text().splitlines()])
    assert found["conditions"]["f"]["eer"] == pytest.approx(
        Detection(score_column("scores")[women], is_target[women]).eer
    )


def test_users_text_stays_text(vector_files):
    name = Path("=<b>$x^$ & co")
    name.write_bytes(Path("scores").read_bytes())
    ok("evaluate --report r.html --tsv r.tsv --det r.png --title", Path("<script>$\\bad$"), "trials", name, "scores")
    page = Path("r.html").read_text()
    assert "<script>" not in page and "<b>" not in page and "&lt;b&gt;$x^$ &amp; co" in page
    images = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(images) == 5 and all(image.startswith("data:") for image in images)
    assert b"&lt;b&gt;$x^$" in base64.b64decode(images[0].partition(",")[2])
    assert Path("r.tsv").read_text().splitlines()[1].startswith("'=")
    assert Path("r.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(10))
def test_trial_lists_are_balanced_and_never_repeat(seed):
    random = np.random.default_rng(seed)
    speakers = np.append([0, 0, 1], random.integers(2 + seed, size=5 * seed))
    pairs = balanced_trials(speakers, 60, seed)
    assert len({frozenset(pair) for pair in pairs.tolist()}) == len(pairs) <= 60
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert np.mean(speakers[pairs[:, 0]] == speakers[pairs[:, 1]]) == 0.5
    np.testing.assert_array_equal(pairs, balanced_trials(speakers, 60, seed))


def test_every_resampled_metric_matches_repeating_the_trials():
    random, point = np.random.default_rng(0), OperatingPoint(0.2)
    enroll, test = random.integers(8, size=(2, 600))
    design = bootstrap.TrialSpeakers(enroll, test, enroll == test)
    scores = random.normal(3 * design.is_target - 1.5, 1.5)
    weights = bootstrap.draw_weights(design, 10)
    found = bootstrap.resample(scores, Detection(scores, design.is_target), design, weights, [point])
    for replicate, drawn in enumerate(weights.T.astype(int)):
        rows = np.repeat(np.arange(600), np.where(enroll == test, drawn[enroll], drawn[enroll] * drawn[test]))
        truth = Detection(scores[rows], design.is_target[rows])
        expected = {
            "eer": truth.eer,
            "cllr": truth.cllr,
            "min_dcf_0.2": truth.min_dcf(point),
            "act_dcf_0.2": truth.act_dcf(point),
        }
        assert {name: values[replicate] for name, values in found.items()} == pytest.approx(expected, abs=1e-5)


def test_each_interval_surrounds_its_own_metric(vector_files):
    (found,) = json.loads(ok("evaluate --json --prior 0.3 trials scores").stdout)
    for name, value in {"eer": found["eer"], "cllr": found["cllr"], "min_dcf_0.3": found["min_dcf"]["0.3"]}.items():
        low, high = found["intervals"][name]
        assert value / 4 < low < value < high < 4 * value


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("prior", [0.02, 0.5, 0.9])
def test_the_validation_figures_match_llreval(seed, prior):
    scores, is_target = draw(seed)
    detection, targets, nontargets = Detection(scores, is_target), scores[is_target], scores[~is_target]
    assert detection.cross_entropy(prior) == pytest.approx(cllr.cross_entropy(targets, nontargets, prior))
    ratios, target_counts, nontarget_counts = pav_rocch.PAV(scores, is_target.astype(int)).llrs()
    best = (np.repeat(ratios, counts.astype(int)).clip(-99, 99) for counts in (target_counts, nontarget_counts))
    assert detection.min_cross_entropy(prior) == pytest.approx(cllr.cross_entropy(*best, prior), abs=1e-6)
    misleading = {"targets": np.mean(targets < 0), "nontargets": np.mean(nontargets > 0)}
    assert detection.misleading_evidence == pytest.approx(misleading)


def test_the_tippett_plot_draws_each_class_s_share():
    scores, is_target = draw(3)
    others, own, _ = plots.tippett({"a": Detection(scores, is_target)}).axes[0].lines
    for x, y in others.get_xydata():
        assert y == pytest.approx(np.mean(scores[~is_target] >= x * np.log(10) - 1e-9))
    for x, y in own.get_xydata():
        assert y == pytest.approx(np.mean(scores[is_target] <= x * np.log(10) + 1e-9))


def test_the_report_validates_likelihood_ratios(vector_files):
    (summary,) = json.loads(ok("evaluate --json --report report.html trials scores").stdout)
    page = Path("report.html").read_text()
    low, high = summary["intervals"]["cllr"]
    assert low < summary["cllr"] < high and f"{low:.3f} to {high:.3f}" in page
    assert f"<td>{100 * summary['misleading_evidence']['targets']:.2f}</td>" in page
    assert 'alt="Tippett plot"' in page and 'alt="Empirical cross-entropy"' in page


@pytest.mark.parametrize("nontargets, shown", [(290, 0), (430, 1), (3000, 2)])
def test_a_cost_is_printed_only_if_the_trials_can_show_it(nontargets, shown):
    is_target = np.arange(nontargets + 100) < 100
    result = spkrec.evaluate(is_target, np.random.default_rng(0).normal(2.0 * is_target), false_alarm_rates=[0.001])
    costs = str(result).splitlines()[2].split()[4:6]
    assert [cost != "-" for cost in costs] == [shown > 0, shown > 1]
    threshold = next(line for line in str(result).splitlines() if "false alarms 0.001" in line)
    assert threshold.endswith("-") == ("A dash" in str(result)) == (shown < 2)


def test_a_report_says_when_single_sessions_flatter(vector_files):
    Path("data").mkdir()
    Path("data/utt2spk").write_text(labels := Path("eval.utt2spk").read_text())
    crossing = "".join(f"{name} {name}\n" for name in labels.split()[::2])
    for sessions, said in [(None, "not known"), (labels, "100% of the targets"), (crossing, None)]:
        if sessions:
            Path("data/utt2session").write_text(sessions)
        result = ok("evaluate --bootstrap 0 --utt2spk data/utt2spk --report r.html trials scores")
        for text in (result.stderr, Path("r.html").read_text()):
            assert said in text and "flatter" in text if said else "flatter" not in text
