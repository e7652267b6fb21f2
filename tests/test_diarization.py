"""The model of voices and the stages of diarization, on simulated vectors and frames."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score
from support import Voices, like_campplus

import spkrec
from spkrec.backend.speakers import Labelled
from spkrec.diarization import clustering
from spkrec.diarization.activity import FRAME_SECONDS, WORD_FRAMES, Activity
from spkrec.diarization.resegmentation import best_path, speaker_times
from spkrec.diarization.turns import alone
from spkrec.diarization.windows import WINDOW_FRAMES, are_mixtures, find_windows, window_weights
from spkrec.frontend import tape
from spkrec.neural.segmentation import Segmentation
from spkrec.speakers.bounds import UNKNOWN, Bounds
from spkrec.speakers.merging import STEADY_SHARE, Clusters, merged
from spkrec.speakers.voice_model import DIRECTIONS, WINDOW_SECONDS, Points, VoiceModel

DIM = 100


def windows_of(num_speakers, turns_each=4, shared=0.3, drift=0.1, seed=0):
    """Each turn has eight windows. `shared` and `drift` are shares of a voice: the channel's, and each turn's own."""
    normal = np.random.default_rng(seed).standard_normal
    turns = np.tile(np.arange(num_speakers), turns_each)
    voices = shared**0.5 * normal(DIM) + (1 - shared - drift) ** 0.5 * normal((num_speakers, DIM))[turns]
    voices += drift**0.5 * normal((len(turns), DIM))
    vectors = np.repeat(voices, 8, axis=0) + normal((8 * len(turns), DIM))
    return VoiceModel.plain(DIM).points(vectors, np.full(len(vectors), WINDOW_SECONDS)), np.repeat(turns, 8)


def labels_of(points, bounds=UNKNOWN):
    return clustering.speaker_labels(points, np.ones(len(points.values)), bounds)


@pytest.mark.parametrize(("num_speakers", "turns_each"), [(1, 1), (1, 40), (2, 1), (5, 4), (9, 12), (80, 2)])
def test_it_finds_the_speakers_and_their_number(num_speakers, turns_each):
    points, speakers = windows_of(num_speakers, turns_each)
    labels = labels_of(points)
    assert labels.max() + 1 == num_speakers and adjusted_rand_score(speakers, labels) > 0.97


def test_a_voice_that_drifts_is_still_one_speaker():
    points, speakers = windows_of(3, 30, drift=0.25)
    assert adjusted_rand_score(speakers, labels_of(points)) == 1


def test_people_who_share_a_channel_are_still_two():
    points, speakers = windows_of(2, 10, shared=0.5, drift=0.05)
    assert adjusted_rand_score(speakers, labels_of(points)) > 0.95


def test_two_clusters_must_differ_more_to_be_two_people_where_they_are_large(monkeypatch):
    priors = []
    monkeypatch.setattr(clustering, "merged", lambda *own: priors.append(own[2]) or merged(*own))
    for turns_each in (1, 100):
        labels_of(windows_of(2, turns_each)[0])
        priors.append(None)
    short, long = (priors[place - 1] for place, prior in enumerate(priors) if prior is None)
    assert long > short + 2
    alike = Clusters.of(Points(np.array([[1, 1.0], [1, -0.2]]), np.full(2, 0.01), np.ones(2)))
    ratio = alike.log_ratios([0], [1], 0.45).item()
    assert [merged(alike, 0.45, step - ratio).max() + 1 for step in (-0.1, 0.1)] == [2, 1]


def test_windows_that_hold_two_people_are_no_third_one():
    windows = [np.arange(start, start + 10) for start in (0, 5, 10, 15, 20, 25, 30, 35, 50, 70)]
    assert are_mixtures(windows, np.array([0, 0, 1, 1, 2, 2, 2, 0, 3, 0])).tolist() == [False, True, False, False]


def test_variational_bayes_moves_windows_to_their_speaker():
    points, speakers = windows_of(3)
    random = np.random.default_rng(0)
    spoilt = np.where(random.random(len(speakers)) < 0.3, random.integers(5, size=len(speakers)), speakers)
    assert adjusted_rand_score(speakers, clustering._refined(points, np.ones(len(speakers)), spoilt, UNKNOWN)) == 1


def test_variational_bayes_gives_a_window_to_the_nearer_voice_and_not_to_the_longer_one():
    speakers = np.repeat([0, 1], 40)
    values = np.array([[1], [3]])[speakers] + np.random.default_rng(0).standard_normal((80, DIM))
    points = Points(values.astype(np.float32), np.ones(80), np.full(DIM, 5, np.float32))
    assert adjusted_rand_score(speakers, clustering._refined(points, np.ones(80), speakers, UNKNOWN)) == 1


def test_a_short_window_moves_its_speaker_less():
    weights = window_weights([np.arange(WINDOW_FRAMES), np.arange(WINDOW_FRAMES // 4)])
    centre = clustering.centres(Points(np.eye(2), np.ones(2), np.ones(2)), weights, np.zeros(2, int))
    np.testing.assert_allclose(centre.values, [[2 / 3, 1 / 3]], atol=0.01)


def test_a_direction_that_is_mostly_noise_hardly_counts():
    first, second = Points(np.array([[1, 2.0], [1, -2]]), np.ones(2), variances=np.array([5, 0.01])).directions
    assert first @ second > 0.9


def test_the_blocks_of_a_long_recording_share_their_speakers(monkeypatch):
    monkeypatch.setattr(clustering, "BLOCK_WINDOWS", 239)  # the last block then has one window
    points, speakers = windows_of(6, 15)
    assert adjusted_rand_score(speakers[:718], labels_of(points.rows(slice(718)))) == 1


@pytest.mark.parametrize(("bounds", "expected"), [(Bounds(5, 5), 5), (Bounds(1, 2), 2), (Bounds(1, 1), 1)])
def test_the_users_number_comes_first(bounds, expected):
    assert labels_of(windows_of(3)[0], bounds).max() + 1 == expected


@pytest.mark.parametrize("seed", range(3))
def test_the_ratio_of_two_clusters_is_the_mean_of_their_pairs(seed):
    random = np.random.default_rng(seed)
    variances, values, noise = (
        random.uniform(0.5, 2, 4),
        random.normal(size=(5, 4)),
        np.array([0.2, 0.2, 0.7, 0.7, 0.7]),
    )

    def log_likelihood(first, second, correlation):
        between = np.diag(correlation * variances)
        cov = np.block([[np.diag(variances + noise[first]), between], [between, np.diag(variances + noise[second])]])
        return multivariate_normal(cov=cov).logpdf(np.append(values[first], values[second]))

    same = 0.3 + 0.7 * STEADY_SHARE
    ratios = [log_likelihood(*pair, same) - log_likelihood(*pair, 0.3) for pair in product([0, 1], [2, 3, 4])]
    clusters = Clusters.of(Points(values, noise, variances)).joined(np.array([0, 0, 1, 1, 1]))
    assert clusters.log_ratios([0], [1], 0.3) == pytest.approx(DIRECTIONS / 4 * np.mean(ratios), rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_merging_many_pairs_at_once_is_merging_the_best_pair_each_time(seed):
    vectors, _ = Voices(seed, noise=1.2).draw(6, 4, 3)
    clusters = Clusters.of(VoiceModel.plain(48).points(vectors.values, vectors.seconds))
    labels = np.arange(len(clusters))
    while True:
        first, second = np.triu_indices(labels.max() + 1, 1)
        ratios = clusters.joined(labels).log_ratios(first, second, 0.3)
        if ratios.max() <= 0:
            break
        best = ratios.argmax()
        labels = np.unique(np.where(labels == second[best], first[best], labels), return_inverse=True)[1]
    assert adjusted_rand_score(labels, merged(clusters, 0.3)) == 1


def test_adaptation_learns_which_directions_are_noise():
    random = np.random.default_rng(0)
    speakers = np.repeat(np.arange(1000), 4)
    vectors = random.normal(size=(1000, 10))[speakers] + random.normal(size=(4000, 10)) * [4, *[0.5] * 9]
    plain = VoiceModel.plain(10)

    def cosine(model):
        first, second = model.points(np.array([[3, 1, *[0] * 8], [-3, 1, *[0] * 8]]), np.ones(2)).directions
        return first @ second

    assert cosine(plain.adapted(Labelled(vectors, speakers))) > cosine(plain) + 0.5


def test_a_system_adapts_the_ready_made_model_and_keeps_it():
    ready, built = spkrec.System.load_lazily(Path("default")), spkrec.build_system(*like_campplus(60, 4))
    built.save("system.h5")
    before, after = (own.voice_model.backend.within_cov for own in (ready, spkrec.System.load("system.h5")))
    np.testing.assert_array_equal(after, built.voice_model.backend.within_cov)
    assert 0.01 < np.linalg.norm(after - before) / np.linalg.norm(before) < 0.5


def test_the_ready_made_model_discounts_channels():
    system = spkrec.System.load_lazily(Path("default"))
    variances = system.voice_model.points(np.ones((1, system.dim)), np.ones(1)).variances
    assert variances.min() < 0.5 * np.median(variances)


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    gains, costs = random.normal(size=(6, 3)), random.uniform(0, 1.5, 6)

    def total(path):
        return gains[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(best_path(gains, costs)) == max(product(range(3), repeat=6), key=total)


def activity_of(counts, changes=()):
    return Activity.of_segmentation(Segmentation(np.eye(3)[counts], np.isin(np.arange(len(counts)), changes)))


def test_a_short_pause_is_part_of_a_turn_and_a_long_one_is_not():
    lengths = [100, 10, 100, 40, 100]
    is_speech = activity_of(np.repeat([1, 0, 1, 0, 1], lengths)).is_speech
    np.testing.assert_array_equal(is_speech, np.repeat([True, True, True, False, True], lengths))


def test_doubtful_speech_gets_a_speaker_but_no_window():
    counts = np.repeat([[0, 1, 0], [0.6, 0.4, 0]], 200, axis=0)
    activity = Activity.of_segmentation(Segmentation(counts, np.zeros(400, bool)))
    windows = find_windows(activity)
    (times,) = speaker_times(activity, windows, np.ones((len(windows), 1)))
    assert np.concatenate(windows).max() == 199 and times.max() == pytest.approx(400 * FRAME_SECONDS)


@pytest.mark.parametrize(("changes", "num_speakers"), [((), 1), ((240, 300), 2)])
def test_weak_evidence_changes_the_speaker_only_where_a_change_was_heard(changes, num_speakers):
    windows = np.split(np.arange(600), [240, 300])
    scores = np.array([[0.6, 0.2], [0.4, 0.5], [0.6, 0.2]])
    assert len(speaker_times(activity_of(np.ones(600, int), changes), windows, scores)) == num_speakers


def test_where_two_windows_disagree_the_speaker_changes_between_their_middles():
    windows = [np.arange(0, 400), np.arange(200, 600)]
    first, _ = speaker_times(activity_of(np.ones(600, int)), windows, np.array([[1, 0], [0, 0.9]]))
    assert first.max() / FRAME_SECONDS == pytest.approx(300, abs=WORD_FRAMES)


def test_no_window_crosses_a_change_an_overlap_or_a_long_pause():
    counts = np.repeat([1, 0, 1, 0, 1, 2, 1], [100, 10, 100, 60, 300, 30, 100])
    windows = find_windows(activity_of(counts, changes=[400]))
    assert {tuple(np.digitize([own.min(), own.max()], [240, 400, 580])) for own in windows} == {
        (k, k) for k in range(4)
    }
    assert set(np.concatenate(windows)) == set(np.flatnonzero(counts == 1))
    assert max(map(len, windows)) < 1.25 * WINDOW_FRAMES


def test_overlap_goes_to_the_speaker_who_talks_nearest():
    activity = activity_of(np.repeat([1, 0, 1, 2, 1], [300, 60, 300, 30, 300]))
    windows = find_windows(activity)
    scores = np.eye(3)[np.digitize([own.mean() for own in windows], [330, 675])]
    first, second, third = (times / FRAME_SECONDS for times in speaker_times(activity, windows, scores))
    np.testing.assert_allclose([first, second, third], [[[0, 300]], [[360, 690]], [[660, 990]]])


@pytest.mark.parametrize("seed", range(5))
def test_no_turn_is_shorter_than_a_word_and_everybody_who_must_speak_does(seed):
    random = np.random.default_rng(seed)
    counts = np.repeat(random.choice(3, 200, p=[0.3, 0.6, 0.1]), random.integers(1, 60, 200))
    activity = activity_of(counts, random.integers(len(counts), size=300))
    windows = find_windows(activity)
    scores = random.normal(size=(len(windows), 4)) - [0, 0, 0, 99]
    assert len(speaker_times(activity, windows, scores)) == 3
    found = speaker_times(activity, windows, scores, fewest=4)
    assert len(found) == 4 and np.diff(np.vstack(found)).min() / FRAME_SECONDS > WORD_FRAMES - 0.5


def test_a_voice_alone_has_no_overlap():
    found = alone([np.array([[0.0, 5], [4, 6]]), np.array([[2.0, 3], [5, 9]])])
    assert [times.tolist() for times in found] == [[[0, 2], [3, 5]], [[6, 9]]]


def test_a_long_tape_on_disk_gives_back_the_sum_of_its_streams(monkeypatch):
    monkeypatch.setattr(tape, "MEMORY_BYTES", 100)
    samples = np.arange(1000, dtype=np.float32)
    with tape.recorded([np.split(samples, 4), [np.ones(500)]], 100) as recorded:
        assert recorded.read([(4.98, 5.02), (9.99, 12)]).tolist() == [499, 500, 500, 501, 999]
