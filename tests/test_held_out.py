"""The trials from which a system learns: nobody is seen in training, and no trial stays within one session."""

import numpy as np
import pytest
from support import Voices

import spkrec
from spkrec.backend.speakers import UNLABELLED, Labelled
from spkrec.backend.validation import Splitting, hold_out
from spkrec.decisions.describing import Limits
from spkrec.decisions.held_out import ScoredFold, enrolment_trials
from spkrec.decisions.thresholds import Strangers, Thresholds
from spkrec.decisions.training_set import Excerpts, TrainingSet
from spkrec.system.system import System


def with_sessions(num_speakers=12):
    """Each speaker has three sessions of three utterances."""
    rows = np.arange(9 * num_speakers)
    return Labelled(np.random.default_rng(0).normal(size=(len(rows), 4)), rows // 9, rows // 3)


@pytest.mark.parametrize("splitting", [Splitting.quick(10), Splitting.thorough(10), Splitting.halves()])
def test_a_fold_never_trains_on_its_own_speakers(splitting):
    data = with_sessions()
    folds = hold_out(data, np.arange(10), splitting, np.random.default_rng(0))
    assert set(np.concatenate([fold.speakers for fold in folds])) == set(range(10))
    for fold in folds:
        assert set(fold.training.speaker_numbers) == set(range(12)) - set(fold.speakers)
        assert (fold.sessions[fold.pairs.first] != fold.sessions[fold.pairs.second]).all()


@pytest.mark.parametrize("utterances", [1, 2, 4])
def test_no_test_comes_from_a_session_of_its_enrolment(utterances):
    random = np.random.default_rng(0)
    fold, *_ = hold_out(with_sessions(), np.arange(12), Splitting.halves(), random)
    scores = 100.0 * (fold.sessions[:, None] == fold.sessions) + (fold.speakers[:, None] == fold.speakers)
    trials = enrolment_trials([ScoredFold(fold, scores, np.full(len(scores), 2.0))], utterances, random)
    np.testing.assert_allclose(trials.scores, trials.is_target)
    assert trials.is_target.any() and set(trials.seconds) == {2}


def bare(vectors):
    return spkrec.Vectors(list(map(str, range(len(vectors)))), vectors, np.full(len(vectors), 3.0)).embeddings


def test_an_excerpt_never_meets_its_own_utterance():
    data = Labelled(np.eye(12), np.arange(12) // 2)
    excerpts = Excerpts(np.array([0, 5]), bare(np.ones((2, 12))))
    training = TrainingSet.of(data, bare(data.vectors), np.zeros(12, bool), excerpts)
    assert training.data.session_numbers[12:].tolist() == [0, 5] and training.data.speakers[12:].tolist() == [0, 2]


@pytest.mark.parametrize(("num_labelled", "num_tested"), [(35, 35), (10, 50)])
def test_clusters_are_tested_only_where_labels_are_few(num_labelled, num_tested):
    data = with_sessions(50)
    training = TrainingSet.of(data, bare(data.vectors), data.speakers >= num_labelled, None)
    for folds in (training.folds(np.random.default_rng(0)), training.stranger_folds(np.random.default_rng(0))):
        assert len(set(np.concatenate([fold.speakers for fold in folds])) - {UNLABELLED}) == num_tested


def test_thresholds_follow_the_seconds_and_the_number_of_utterances():
    seconds = np.repeat([1.0, 2, 4], 30_000)
    scores = np.random.default_rng(0).normal(size=len(seconds)) + 4 / seconds
    thresholds = Thresholds.fit([Strangers(1, scores, seconds), Strangers(4, scores - 3, seconds)], 1000)
    found = [thresholds.at(0.01, count, speech) for count, speech in [(1, 1), (1, 4), (4, 4), (2, 4), (1, np.nan)]]
    assert found == pytest.approx(2.326 + np.array([4, 1, -2, -1, 4]), abs=0.1)


def test_a_quality_is_trusted_only_within_its_limits():
    assert Limits(1, 2, 4).applied(np.array([0, 3, 9, np.nan])).tolist() == [1, 3, 4, 2]


def test_a_system_needs_no_report(simulated_system):
    System(simulated_system.judge, simulated_system.voice_model, {}).save("bare.h5")
    plain, (vectors, _) = spkrec.System.load("bare.h5"), Voices(seed=1).draw(1, 2)
    pair = vectors.subset([0]), vectors.subset([1])
    assert plain.findings == {} and plain.compare(*pair) == simulated_system.compare(*pair)
