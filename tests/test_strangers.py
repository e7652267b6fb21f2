"""The model of how high strangers score. Each of its terms has a test that fails if the term is switched off."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.special import ndtri
from support import Voices, gaussian, like_campplus, ok, run, stored, voice

import spkrec
from spkrec.arrays import unit_length
from spkrec.decisions.embeddings import Embeddings
from spkrec.decisions.regression import Regression
from spkrec.decisions.strangers import Knowledge, Signs
from spkrec.frontend.disguises import SPEEDS, disguised
from spkrec.reporting.findings import rate_text


@pytest.fixture(scope="module")
def ready():
    return spkrec.System.load_lazily(Path("default"))


def test_the_regression_finds_a_known_model_and_widens_for_an_unknown_term():
    random = np.random.default_rng(0)
    terms = gaussian(random, [1, 0, 0], [[1, 0, 0], [0, 1, 0.8], [0, 0.8, 1]], 200_000)
    spreads = 0.5 * np.exp(0.3 * (terms[:, 0] - 1))
    values = 2 + terms[:, 0] + 3 * terms[:, 1] + spreads * random.standard_normal(len(terms))
    model = Regression.fit(terms, values, np.ones(len(terms)), num_hints=1)
    np.testing.assert_allclose(np.ravel(model.predict(np.array([[2, 1, -3]]))), [7, 0.5 * np.exp(0.3)], atol=0.02)
    near = values[(np.abs(terms[:, 0] - 1) < 0.2) & (np.abs(terms[:, 2] - 1) < 0.1)]
    np.testing.assert_allclose(np.ravel(model.predict(np.array([[1, np.nan, 1]]))), [near.mean(), near.std()], atol=0.1)


def test_a_disguise_has_another_pitch_and_a_bounded_length():
    tone = np.sin(2 * np.pi * 1000 * np.arange(60 * 16000) / 16000, dtype=np.float32)
    for speed, copy in zip(SPEEDS, disguised(tone, 16000), strict=True):
        assert len(copy) == pytest.approx(6 * 16000, abs=3)
        assert np.abs(np.fft.rfft(copy)).argmax() / 6 == pytest.approx(1000 * speed, abs=1)


def heard(vectors, seconds=4.0, kept=0.35, length=7.0, tilt=0.0):
    """Simulated recordings. `kept` is the cosine between each and its disguises, and `tilt` gives another channel."""
    unit, count = unit_length(vectors.values), len(vectors)
    others = unit_length(like_campplus(2 * count, 1, seed=9)[0].values).reshape(count, 2, -1)
    disguises = None if kept is None else kept * unit[:, None] + np.sqrt(1 - kept**2) * others
    sounds = np.tile(np.append(tilt * np.linspace(-1, 1, 16), np.full(18, 2)), (count, 1))
    return Embeddings.of(length * unit, np.full(count, seconds), sounds, disguises)


def expected(judge, first={}, second={}):  # noqa: B006
    vectors, _ = like_campplus(2, 1)
    return judge.weigh(heard(vectors.subset([0]), **first), heard(vectors.subset([1]), **first | second)).expected


@pytest.mark.parametrize("harsher", [{"kept": 0.7}, {"seconds": 10}, {"length": 9}], ids=lambda own: next(iter(own)))
def test_what_the_recordings_show_raises_the_threshold(ready, harsher):
    assert expected(ready.judge, harsher).usual_threshold > expected(ready.judge).usual_threshold + 0.02


def test_two_channels_lower_what_the_right_person_must_score(ready):
    assert expected(ready.judge, {}, {"tilt": 12}).right_person < expected(ready.judge).right_person - 0.03


def test_one_side_may_show_it_for_both(ready):
    old_gallery = expected(ready.judge, {"kept": None}, {"kept": 0.7})
    assert old_gallery.usual_threshold == pytest.approx(expected(ready.judge, {"kept": 0.7}).usual_threshold, abs=0.03)


def test_another_programs_scale_is_not_taken_for_a_kind_or_a_harsh_channel(ready):
    short, long = (expected(ready.judge, {"length": length}).usual_threshold for length in (0.01, 1000))
    assert short == pytest.approx(long) and short > expected(ready.judge, {"length": 5}).usual_threshold


def test_more_recordings_narrow_the_strangers(ready):
    vectors, _ = like_campplus(2, 4)
    one, four, test = (heard(vectors.subset(rows)) for rows in ([0], [0, 1, 2, 3], [4]))
    assert ready.judge.weigh(four, test).expected.spread < 0.93 * ready.judge.weigh(one, test).expected.spread


@pytest.mark.parametrize("sign", Signs._fields)
def test_each_sign_of_other_audio_raises_the_doubt(ready, sign):
    own, model = Signs(0, 0, 0, 0), ready.judge.model
    assert model.doubt(own._replace(**{sign: 2}), Knowledge.DISGUISES) > model.doubt(own, Knowledge.DISGUISES) + 0.05


def test_a_second_opinion_keeps_strangers_out_and_right_people_in(ready):
    """The new channel lies in directions that the ready-made system knows, and the user's data never showed."""
    space = ready.fusion.describer.space
    channel = np.linalg.svd(space.projection)[0][:, -1]
    system = spkrec.build_system(*like_campplus(60, 4, without=channel))
    vectors, _ = like_campplus(150, 2, seed=5)
    queries = system.queries(replace(vectors, values=vectors.values + 0.8 * vectors.scale[0] * channel))
    decisions = [system.compare(*queries[row : row + 2]) for row in range(len(queries) - 1)]
    right, strangers = decisions[::2], decisions[1::2]
    assert np.mean([own.llr > system.judge.thresholds.at(0.01, 1, 4) for own in strangers]) > 0.5
    assert np.mean([own.accept for own in strangers]) < 0.02 and np.mean([own.accept for own in right]) > 0.3


def test_a_gallery_moves_the_answers_gradually(simulated_system):
    voices = Voices(seed=4)
    voices.mean = voices.mean + np.random.default_rng(1).normal(0, 0.5, len(voices.mean))
    people, tests = voices.draw(12, 1, 4)[0], simulated_system.queries(voices.draw(40, 1, 4)[0])
    gallery, deviates = spkrec.Gallery(simulated_system), []
    for row in range(12):
        gallery.enroll(f"p{row}", people.subset([row]), force=True)
        deviates.append([-ndtri(gallery.verify("p0", test).stranger_rate) for test in tests])
    assert np.abs(np.diff(deviates, axis=0))[2:].mean(axis=1).max() < 0.15
    assert np.mean(deviates[-1]) < np.mean(deviates[0])


@pytest.mark.parametrize("rate", [0.1, 0.01, 0.001])
def test_a_yes_is_a_stranger_rate_within_the_false_alarm_rate(simulated_system, rate):
    queries = simulated_system.queries(Voices(seed=2, noise=1.5).draw(60, 2)[0])
    decisions = [simulated_system.compare(*queries[row : row + 2], rate) for row in range(119)]
    assert {own.accept for own in decisions} == {True, False}
    assert all(own.accept == (own.stranger_rate <= rate) == (own.llr >= own.threshold) for own in decisions)


def test_the_threshold_does_not_follow_the_score(ready):
    vectors, _ = like_campplus(2, 1)
    first, second = unit_length(vectors.values)
    tests = [7 * unit_length(share * first + second) for share in (0, 0.5, 2)]
    decisions = [ready.compare(7 * first, test) for test in tests]
    assert np.ptp([own.threshold for own in decisions]) < 0.1 * np.ptp([own.llr for own in decisions])


def test_a_near_miss_reads_as_one_and_only_a_low_score_is_a_no(ready):
    first, second = unit_length(like_campplus(2, 1)[0].values)
    said = {}
    for share in np.linspace(-0.3, 1.5, 60):
        for name, vector in {"a": first, "b": unit_length(share * first + second)}.items():
            spkrec.save_vectors(f"{name}.npz", spkrec.Vectors([name], [8 * vector], [1.5]), force=True)
        (decision,) = json.loads(run("compare --json a.npz b.npz").stdout)
        said[decision["status"]] = decision
    assert list(said) == ["rejected", "unfamiliar", "accepted"]
    near_miss = said["unfamiliar"]
    assert near_miss["reason"].startswith("probably the same speaker, but about 1 stranger in ")
    assert "1.5 s of speech" in near_miss["reason"] and "build" not in near_miss["reason"]
    assert near_miss["seconds"] == 1.5 and "would score this high; 1.5 s" in ok("compare a.npz b.npz").stdout


@pytest.mark.parametrize(
    ("rate", "words"), [(0.0333, "1 stranger in 30 "), (0.00081, "in 1,200 "), (1e-9, "fewer than"), (0.8, "most")]
)
def test_a_rate_in_words(rate, words):
    assert words in rate_text(rate)


def test_a_gallery_keeps_the_disguises_and_an_archive_of_vectors_needs_none(stand_in_models):
    for speaker, take in np.ndindex(8, 3):
        Path(f"audio/{speaker}").mkdir(parents=True, exist_ok=True)
        soundfile.write(f"audio/{speaker}/{take}.wav", voice(speaker, take, 2, 16000), 16000)
    system = spkrec.build_system("audio")
    with spkrec.Gallery.editing(system, "people.h5") as gallery:
        gallery.enroll("Anna", "audio/0/0.wav")
    assert np.isfinite(stored("people.h5", "disguises")).all()
    assert spkrec.Gallery.load(system, "people.h5").verify("Anna", "audio/0/1.wav") == gallery.verify(
        "Anna", "audio/0/1.wav"
    )


@pytest.mark.slow
def test_real_callers_on_a_system_that_never_heard_a_telephone(real_models, real_data):
    readers = sorted(real_data.glob("corpora/librispeech/*/*"))[:24:2]
    Path("books").mkdir()
    for reader in readers:
        Path("books", reader.name).symlink_to(reader)
    system = spkrec.build_system("books")
    women = [sorted(caller.iterdir())[:3] for caller in sorted(real_data.glob("corpora/hyke/f*"))]
    queries = [(caller, system.query(path)) for caller, paths in enumerate(women) for path in paths]
    answers = {True: [], False: []}
    for place, (caller, query) in enumerate(queries):
        for other, other_query in queries[:place]:
            answers[caller == other].append(system.compare(query, other_query).accept)
    assert np.mean(answers[False]) < 0.04 and np.mean(answers[True]) > 0.75
