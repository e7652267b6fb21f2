"""Error rates that would be too good to be true, and results that would be mixed."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import Domain, metrics, ok, refused, score_column, shell, voice, write_experiment, write_set

from spkrec.backend.speakers import Labelled
from spkrec.backend.validation import make_folds
from spkrec.errors import SpkrecError
from spkrec.workflows.experiments.leaks import require_unseen


def test_a_sweep_refuses_other_utterances_of_the_test_speakers(vector_files):
    more = np.load("ind.npz")
    ids = [name.replace("ind", "eval") + "x" for name in more["ids"]]
    np.savez("more.npz", ids=ids, vectors=more["vectors"])
    Path("more.utt2spk").write_text("".join(f"{name} {name[:7]}\n" for name in ids))
    sweep = "sweep-adaptation --no-auto --num-speakers 30 --alphas 0.5"
    for inputs in ("more.npz more.utt2spk", "ind.npz ind.utt2spk --out-of-domain more.npz more.utt2spk"):
        refused(sweep, "plda.h5", inputs, "eval.npz eval.npz trials s.h5", naming=["eval000", "--allow-overlap"])
    ok(sweep, "--allow-overlap plda.h5", inputs, "eval.npz eval.npz trials s.h5")


def test_speakers_are_recognised_in_ids_of_a_fixed_width_but_not_by_a_mere_prefix():
    with pytest.raises(SpkrecError, match="0007"):
        require_unseen("x", labels := {"000070011": "0007", "000120011": "0012"}, labels, ["000070099"])
    require_unseen("x", labels := {"s1-a": "s1", "s2-a": "s2"}, labels, ["s10-a", "s21-b"])


def test_the_recipe_refuses_test_speakers_in_training():
    arguments = write_experiment(Path("data"))
    Path("data/ood/utt2spk").write_text(Path("data/ood/utt2spk").read_text().replace(" speaker_3\n", " speaker_21\n"))
    done = shell("spkrec", "recipe", "challenge", "--stop-stage", 0, *arguments, check=False)
    assert done.returncode == 1 and "speaker_21" in done.stderr and "--allow-overlap" in done.stderr
    shell("spkrec", "recipe", "challenge", "--stop-stage", 0, "--allow-overlap", *arguments)


def test_an_utterance_is_not_tested_against_its_own_enrolment(vector_files):
    Path("map").write_text("anna eval000-0000 eval000-0001\n")
    Path("some").write_text("anna eval000-0002\nanna eval000-0001\n")
    command = "score --enroll-map map plda.h5 eval.npz eval.npz some out"
    refused(command, naming=["'anna eval000-0001'", "--allow-overlap"])
    ok(command, "--allow-overlap")


def test_self_trials_are_scored_and_counted(vector_files):
    with Path("trials").open("a") as trials:
        trials.write("eval000-0000 eval000-0000 target\neval000-0001 eval000-0001 target\n")
    ok("score plda.h5 eval.npz eval.npz trials scores")
    assert "2 trials in trials compare an utterance with itself" in ok("evaluate trials scores").stderr
    assert metrics("trials scores")[0]["self_trials"] == 2


def write_sessions(days):
    for speaker, day, take in np.ndindex(4, days, 3):
        Path(f"audio/s{speaker}/day{day}").mkdir(parents=True, exist_ok=True)
        soundfile.write(f"audio/s{speaker}/day{day}/{take}.wav", voice(seconds=0.1), 8000)
    ok("make-data audio data")


def test_trials_compare_two_sessions():
    write_sessions(2)
    assert "s0/day1/2.wav s0/day1\n" in Path("data/utt2session").read_text()
    assert "flatter" not in ok("make-trials data trials").stderr
    targets = [line.split()[:2] for line in Path("trials").read_text().splitlines() if line.endswith(" target")]
    assert len(targets) == 4 * 3 * 3 and all(a[:7] != b[:7] for a, b in targets)

    # Without an utt2session, the recordings in segments are the sessions.
    sessions = dict(map(str.split, Path("data/utt2session").read_text().splitlines()))
    Path("data/utt2session").unlink()
    Path("data/segments").write_text("".join(f"{name} {session} 0 1\n" for name, session in sessions.items()))
    ok("make-trials data/utt2spk again")
    assert Path("again").read_text() == Path("trials").read_text()


def test_one_session_each_is_said_to_flatter():
    write_sessions(1)
    assert "flatter" in ok("make-trials data trials").stderr


def test_held_out_pairs_come_from_two_sessions():
    vectors, speakers = Domain(4, 0).draw(12, 6)
    sessions = np.arange(72) // 3
    for fold in make_folds(Labelled(vectors, speakers, sessions), 0):
        first, second = (fold.rows[side] for side in fold.pairs)
        assert (sessions[first] != sessions[second]).all() and (speakers[first] == speakers[second]).any()


@pytest.mark.parametrize("suffix", ["", ".h5"])
def test_a_calibration_knows_its_cohort(suffix, vector_files):
    for name, cohort in {"a": "--cohort ind.npz", "b": "--cohort ood.npz", "c": "", "d": "--cohort ind.npz"}.items():
        ok("score", cohort, f"plda.h5 eval.npz eval.npz trials {name}{suffix}")
    ok(f"calibrate train trials a{suffix} calibration.h5")
    for name in "bc":
        refused(f"calibrate apply calibration.h5 {name}{suffix} out", naming=["another cohort"])
    ok(f"calibrate apply calibration.h5 d{suffix} out")


def test_one_absurd_score_does_not_ruin_a_calibration(vector_files):
    lines = Path("scores").read_text().splitlines()
    Path("spoilt").write_text("\n".join([lines[0].rpartition(" ")[0] + " -1e10", *lines[1:]]))
    for name in ("scores", "spoilt"):
        ok(f"calibrate train trials {name} calibration.h5")
        ok(f"calibrate apply calibration.h5 scores {name}.llr")
    np.testing.assert_allclose(score_column("spoilt.llr"), score_column("scores.llr"), rtol=0.02, atol=0.05)


def test_vectors_of_two_scales_are_not_merged(vector_files):
    write_set("small", np.load("ind.npz")["vectors"] / 20, np.arange(180))
    refused("copy ood.npz small.npz out.h5", naming=["small.npz", "length about"])
