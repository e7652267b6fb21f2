"""The steps of diarization, on simulated vectors and frames."""

from itertools import product

import numpy as np
import pytest

from spkrec.arrays import unit_length
from spkrec.diarization import grouping
from spkrec.diarization.resegmentation import best_path, speaker_times
from spkrec.diarization.turns import alone
from spkrec.diarization.windows import FRAME_SECONDS, Activity, Windows
from spkrec.extraction import tape
from spkrec.speakers.clustering import UNKNOWN, Bounds


def windows_of(num_speakers, turns_each=4, seed=0):
    """Each window is the sum of two halves, and shares one with each neighbour."""
    random = np.random.default_rng(seed)
    voices = random.normal(size=(num_speakers, 100))
    speakers = np.repeat(np.tile(np.arange(num_speakers), turns_each), 8)
    halves = voices[speakers] + 1.3 * random.normal(size=(len(speakers), 100))
    return unit_length(halves[1:] + halves[:-1]), unit_length(voices)


@pytest.mark.parametrize("num_speakers", [1, 2, 5, 9])
def test_it_finds_the_speakers_and_their_number(num_speakers):
    points, voices = windows_of(num_speakers)
    centres = grouping.speaker_centres(points, UNKNOWN)
    assert len(centres) == num_speakers and (voices @ centres.T).max(axis=1).min() > 0.9


def test_a_long_recording_is_clustered_from_a_sample(monkeypatch):
    monkeypatch.setattr(grouping, "MAX_VECTORS", 400)
    assert len(grouping.speaker_centres(windows_of(18, turns_each=15)[0], UNKNOWN)) == 18


@pytest.mark.parametrize(("bounds", "expected"), [(Bounds(5, 5), 5), (Bounds(1, 2), 2), (Bounds(1, 1), 1)])
def test_the_users_number_comes_first(bounds, expected):
    assert len(grouping.speaker_centres(windows_of(3)[0], bounds)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    gains, costs = random.normal(size=(6, 3)), random.uniform(0, 1.5, 6)

    def total(path):
        return gains[range(6), path].sum() - costs[1:] @ (np.diff(path) != 0)

    assert tuple(best_path(gains, costs)) == max(product(range(3), repeat=6), key=total)


def test_overlap_goes_to_the_speaker_who_talks_nearest():
    counts = np.repeat([1, 0, 1, 2, 1], [300, 60, 300, 30, 300])
    activity = Activity.of_probabilities(np.eye(3)[counts], np.zeros(len(counts), bool))
    windows = Windows.of(activity)
    scores = np.eye(3)[np.digitize(windows.middles, [300, 615])]
    first, second, third = (times / FRAME_SECONDS for times in speaker_times(activity, windows, scores))
    np.testing.assert_allclose([first, second, third], [[[0, 300]], [[360, 690]], [[660, 990]]])


def test_a_voice_alone_has_no_overlap():
    found = alone([np.array([[0.0, 5], [4, 6]]), np.array([[2.0, 3], [5, 9]])])
    assert [times.tolist() for times in found] == [[[0, 2], [3, 5]], [[6, 9]]]


def test_a_long_tape_on_disk_gives_back_the_sum_of_its_streams(monkeypatch):
    monkeypatch.setattr(tape, "MEMORY_BYTES", 100)
    samples = np.arange(1000, dtype=np.float32)
    with tape.recorded([np.split(samples, 4), [np.ones(500)]], 100) as recorded:
        assert recorded.read([(4.98, 5.02), (9.99, 12)]).tolist() == [499, 500, 500, 501, 999]


def test_two_series_of_windows_outvote_a_third():
    points, _ = windows_of(2)
    one_voice, _ = windows_of(1, turns_each=8)
    assert len(grouping.speaker_centres(one_voice, UNKNOWN)) == 1
    three_series = np.stack([one_voice, points, points], axis=1).reshape(-1, points.shape[1])
    assert len(grouping.agreed_centres(three_series, 3, UNKNOWN)) == 2
