"""Jobs, steps and resuming, through the commands themselves."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import ok, refused, score_column, shell, stored

from spkrec.ivector import ubm
from spkrec.store.sweeps import read_sweep

UBM = "train-ubm --num-gauss 8 --num-iters 2 feats.h5"


def sharded(count, command):
    for number in range(1, count + 1):
        ok(command, f"--job {number}/{count}")


def stepped(count, command):
    ok(command, "--step init")
    while Path(f"{command.split()[-1]}.work").exists():
        sharded(count, f"{command} --step accumulate")
        ok(command, "--step update")


@pytest.mark.parametrize("count", [1, 3, pytest.param(25, marks=pytest.mark.slow)])  # there are 24 utterances
def test_any_number_of_jobs_gives_the_same_models_and_scores(count, audio_files):
    sharded(count, "extract-mfcc data feats")
    stepped(count, "train-ubm --num-gauss 8 --num-iters 2 feats ubm2.h5")
    sharded(count + 1, "accumulate-stats ubm2.h5 feats stats")
    stepped(count, "train-tvm --ivector-dim 5 --num-iters 2 ubm2.h5 stats tvm2.h5")
    sharded(count + 2, "extract-ivectors tvm2.h5 feats ivectors")
    np.testing.assert_array_equal(stored("feats", "features"), stored("feats.h5", "features"))
    np.testing.assert_allclose(stored("ubm2.h5", "means"), stored("ubm.h5", "means"), atol=1e-4)
    np.testing.assert_allclose(stored("tvm2.h5", "loadings"), stored("tvm.h5", "loadings"), atol=1e-4)

    ok("make-trials --num-trials 20 data trials")
    ok("train-plda --shrink 0 ivectors.h5 data plda.h5")
    ok("score plda.h5 ivectors.h5 ivectors.h5 trials expected")
    ok("train-plda --shrink 0 ivectors data plda2.h5")
    sharded(count, "score plda2.h5 ivectors ivectors trials scores")
    ok("copy scores found")
    np.testing.assert_allclose(score_column("found"), score_column("expected"), atol=1e-2, rtol=1e-3)


def test_sweeps_split(vector_files):
    command = (
        "sweep-adaptation --num-speakers 10 --alphas 0.5 --draws 2 plda.h5 ind.npz ind.utt2spk eval.npz eval.npz trials"
    )
    ok(command, "whole.h5")
    sharded(9, f"{command} parts")
    assert sorted(read_sweep(Path("parts"))) == sorted(read_sweep(Path("whole.h5")))


def test_folders_with_a_shard_missing_repeated_or_stale(audio_files):
    sharded(3, "extract-mfcc data feats")
    refused("copy feats/1.h5 out.h5", naming=["only shard 1/3"])
    shutil.copy("feats/2.h5", "feats/copy.h5")
    refused("info feats", naming=["both shard 2/3"])
    Path("feats/copy.h5").unlink()
    ok("extract-mfcc --low-freq 100 --job 1/3 data feats")
    refused("info feats", naming=["another run", "--job 2/3"])
    sharded(3, "extract-mfcc data feats")
    Path("feats/3.h5").unlink()
    refused("info feats", naming=["lacks 1 of 3", "--job 3/3"])


def test_update_refuses_accumulators_missing_repeated_or_of_another_iteration(audio_files):
    folder, update = Path("new.h5.work/accumulators"), f"{UBM} new.h5 --step update"
    refused(update, naming=["--step init"])
    ok(UBM, "new.h5 --step init")
    ok(UBM, "new.h5 --step accumulate --job 1/2")
    refused(update, naming=["--job 2/2"])
    ok(UBM, "new.h5 --step accumulate --job 2/2")
    shutil.copy(folder / "2.h5", folder / "3.h5")
    refused(update, naming=["both shard 2/2"])
    (folder / "3.h5").rename("old.h5")
    ok(update)
    ok(UBM, "new.h5 --step accumulate --job 1/2")
    shutil.copy("old.h5", folder / "2.h5")
    refused(update, naming=["another iteration", "--job 2/2"])


def test_one_process_resumes_from_its_last_iteration(audio_files, monkeypatch):
    def interrupt_second_iteration(*arguments, accumulate=ubm.accumulate):
        if Path("new.h5.work").exists() and "iteration: 1" in ok("info new.h5.work/model.h5").stdout:
            raise KeyboardInterrupt
        return accumulate(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ubm, "accumulate", interrupt_second_iteration)
        with pytest.raises(AssertionError, match="Aborted"):
            ok(UBM, "new.h5")
    assert not Path("new.h5").exists()
    said = ok(UBM, "new.h5").stderr
    assert "resuming after iteration 1" in said and "iteration 1 of" not in said
    np.testing.assert_array_equal(stored("new.h5", "means"), stored("ubm.h5", "means"))


def test_reuse_never_keeps_a_stale_result(audio_files):
    def kept(options=""):
        return "up to date" in ok("--reuse extract-mfcc", options, "data out.h5").stderr

    audio = Path(shutil.copy(Path("data/wav.scp").read_text().splitlines()[0].split(None, 1)[1], "a.wav"))
    Path("data/wav.scp").write_text("a a.wav\n")
    assert [kept(), kept(), kept("--no-vad"), kept(), kept()] == [False, True, False, False, True]
    audio.write_bytes(audio.read_bytes()[:-2] + b"\0\0")
    assert [kept(), kept()] == [False, True]
    Path("data/wav.scp").write_text("b a.wav\n")
    assert [kept(), kept()] == [False, True]
    shutil.copy("feats.h5", "out.h5")
    assert [kept(), kept()] == [False, True]


@pytest.mark.slow
def test_jobs_start_together_on_a_cold_or_unwritable_cache(audio_files, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cold").absolute()))
    lines = ["extract-mfcc data feats", "accumulate-stats ubm.h5 feats.h5 stats"]
    jobs = [subprocess.Popen(["spkrec", *line.split(), f"--job={k}/2"]) for line in lines for k in (1, 2)]
    assert [job.wait() for job in jobs] == [0] * 4
    np.testing.assert_array_equal(stored("stats", "statistics"), stored("stats.h5", "statistics"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("ubm.h5").absolute()))  # not a folder, even for root
    shell("spkrec", "extract-ivectors", "tvm.h5", "feats.h5", "out.h5")
    np.testing.assert_allclose(stored("out.h5", "vectors"), stored("ivectors.h5", "vectors"), atol=1e-5)
