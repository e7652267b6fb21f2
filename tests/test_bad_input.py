"""Each fault gets one message that names its place and cause, and changes no file."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import metrics, ok, refused, shell, snapshot

SCORE = "score plda.h5 eval.npz eval.npz"


def edit(name, change):
    Path(name).write_text("".join(change(Path(name).read_text().splitlines(keepends=True))))


def edit_vectors(change):
    ids, vectors = change(*np.load("eval.npz").values())
    np.savez("eval.npz", ids=ids, vectors=vectors)


def test_unknown_ids(vector_files):
    edit("trials", lambda lines: [*lines, "ghost eval000-0001 target\n", "ghost eval000-0003 target\n"])
    refused(SCORE, "trials scores", naming=["2 of the 3,602 trials", "ghost", "--skip-missing"])
    assert "skipped" in ok(SCORE, "--skip-missing trials scores").stderr
    refused("evaluate trials scores", naming=["no score for 2 of the 3,602", "'ghost eval000-0001'"])
    assert metrics("--skip-missing trials scores")[0]["targets"] == 180


@pytest.mark.parametrize(
    ("name", "change", "naming"),
    [
        (
            "trials",
            lambda lines: [*lines, lines[0].replace("target", "nontarget")],
            ["eval000-0000 eval000-0001", "another label"],
        ),
        ("trials", lambda lines: [line for line in lines if "non" in line], ["no target trials"]),
        ("trials", lambda lines: [line for line in lines if "non" not in line], ["no non-target trials"]),
        ("trials", lambda lines: [], ["empty"]),
        ("trials", lambda lines: [*lines[:5], "a b maybe\n"], ["line 6", "maybe"]),
        ("trials", lambda lines: [*lines[:5], "a b\n", *lines[5:]], ["line 6"]),
        ("scores", lambda lines: [*lines, "a b nan\n"], ["NaN", "'a b'"]),
        ("scores", lambda lines: [*lines, "a b -inf\n"], ["infinity", "'a b'"]),
        ("scores", lambda lines: [*lines, "eval000-0000 eval000-0001 99\n"], ["another score"]),
    ],
)
def test_bad_trials_and_scores(name, change, naming, vector_files):
    edit(name, change)
    refused("evaluate trials scores", naming=[name, *naming])


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        (lambda ids, vectors: (ids[[0, 1, 1]], vectors[:3]), ["repeated id eval000-0001"]),
        (lambda ids, vectors: (ids, np.where(ids[:, None] == ids[7], np.nan, vectors)), ["NaN", "eval001-0007"]),
        (lambda ids, vectors: (ids, vectors[:, :9]), ["has 9 dimensions", "plda.h5 has 12"]),
        (lambda ids, vectors: (ids, vectors / 20), ["length about", "those of plda.h5"]),
        (lambda ids, vectors: (ids[:5], vectors), ["5 ids"]),
        (lambda ids, vectors: (ids.astype(object), vectors), ["not a plain .npz"]),
        (lambda ids, vectors: (ids[:1], np.zeros((1, 20_000))), ["limit is 10,000"]),
    ],
)
def test_bad_vectors(change, naming, vector_files):
    edit_vectors(change)
    refused(SCORE, "trials scores", naming=["eval.npz", *naming])


@pytest.mark.parametrize("suffix", ["ark", "txt", "npz", "h5"])
def test_truncated_vectors(suffix, vector_files):
    ok(f"copy eval.npz cut.{suffix}")
    os.truncate(f"cut.{suffix}", Path(f"cut.{suffix}").stat().st_size - 30)
    refused(f"copy cut.{suffix} out.h5", naming=[f"cut.{suffix}", "truncated"])


def test_absurd_sizes(vector_files):
    Path("huge.ark").write_bytes(b"a \0BFV \x04\xff\xff\xff\x7f1234")
    refused("info huge.ark", naming=["huge.ark", "8,589,934,588 bytes"])
    with h5py.File("plda.h5", "r+") as file:
        del file["projection"]
        file.create_dataset("projection", (10**6, 10**6), "f8", chunks=True)
    refused(SCORE, "trials scores", naming=["plda.h5", "8,000.0 GB"])


def test_a_job_that_cannot_fit(audio_files, monkeypatch):
    monkeypatch.setattr("spkrec.resources.available_memory", lambda: 500_000)
    refused("train-tvm ubm.h5 stats.h5 tvm.h5", naming=["needs about", "--ivector-dim"])


def test_only_a_wav_scp_runs_commands():
    Path("x.scp").write_text("a touch ran |\n")
    refused("info x.scp", naming=["only a wav.scp"])


@pytest.mark.parametrize(
    ("command", "naming"),
    [
        ("train-plda --rank 13 ood.npz ood.utt2spk plda.h5", ["--rank 13", "Use 12 or less"]),
        ("train-plda --lda-dim 13 ood.npz ood.utt2spk plda.h5", ["--lda-dim 13", "Use 12 or less"]),
        ("train-plda ood.npz ind.utt2spk plda.h5", ["ind.utt2spk does not match ood.npz"]),
        ("train-plda ood.utt2spk ood.npz plda.h5", ["ood.utt2spk"]),
        ("train-plda ood.npz ood.utt2spk ind.npz", ["ind.npz", "would be overwritten"]),
        ("train-plda --shrink nan ood.npz ood.utt2spk plda.h5", ["--shrink"]),
        ("adapt-plda plda.h5 ind.npz plda.h5", ["would overwrite", "plda.h5"]),
        ("adapt-plda ind.npz plda.h5 out.h5", ["ind.npz", "a back end"]),
        ("adapt-plda --method map plda.h5 ind.npz out.h5", ["--utt2spk"]),
        ("adapt-plda --alpha 0.5 plda.h5 ind.npz out.h5", ["--alpha weighs labelled speakers"]),
        ("adapt-plda --method weighted-likelihood --utt2spk ind.utt2spk plda.h5 ind.npz out.h5", ["--out-of-domain"]),
        (f"{SCORE} trials trials", ["would overwrite", "trials"]),
        (f"{SCORE} scores trials", ["scores", "not a label"]),
        (f"{SCORE} trials ood.npz", ["ood.npz", "would be overwritten"]),
        (f"{SCORE} trials ood.utt2spk", ["ood.utt2spk", "would be overwritten"]),
        (f"{SCORE} --job 4/3 trials out", ["--job"]),
        ("score plda.h5 plda.h5 eval.npz trials out", ["plda.h5 holds a back end", "not vectors"]),
        (f"{SCORE} --enroll-map eval.utt2spk trials out", ["looks like an utt2spk"]),
        ("make-trials ind.utt2spk ood.utt2spk", ["ood.utt2spk", "would be overwritten"]),
        ("evaluate scores trials", ["order of the arguments"]),
        ("evaluate trials absent", ["absent"]),
        ("copy ood.npz ood.npz out.h5", ["repeated id"]),
        ("recipe nonsense", ["demo"]),
    ],
)
def test_wrong_commands(command, naming, vector_files):
    refused(command, naming=naming)


def test_labels_that_teach_nothing(vector_files):
    edit("ood.utt2spk", lambda lines: [f"{line.split()[0]} {k}\n" for k, line in enumerate(lines)])
    refused("train-plda ood.npz ood.utt2spk out.h5", naming=["ood.utt2spk", "every speaker has one utterance"])
    refused("adapt-plda --utt2spk ood.utt2spk plda.h5 ood.npz out.h5", naming=["every speaker has one utterance"])
    edit("ood.utt2spk", lambda lines: [*lines, lines[0]])
    refused("train-plda ood.npz ood.utt2spk out.h5", naming=["line 361", "repeated id ood000-0000"])


def test_defaults_shrink_and_low_rank_models_are_told_what_to_do(vector_files):
    assert "--rank is 12" in ok("train-plda ood.npz ood.utt2spk out.h5").stderr
    ok("train-plda --rank 4 ood.npz ood.utt2spk low.h5")
    for method in ("map", "variational"):
        refused(
            "adapt-plda --utt2spk ind.utt2spk --method",
            method,
            "low.h5 ind.npz out.h5",
            naming=["full-rank", "two-cov"],
        )


def test_archives_of_other_models(audio_files):
    ok("train-ubm --num-gauss 8 --num-iters 1 --seed 1 feats.h5 other-ubm.h5")
    refused("train-tvm other-ubm.h5 stats.h5 out.h5", naming=["other-ubm.h5", "stats.h5", "another UBM"])
    ok("extract-mfcc --low-freq 100 data other-feats.h5")
    refused("accumulate-stats ubm.h5 other-feats.h5 out.h5", naming=["ubm.h5", "other-feats.h5", "another front end"])
    refused("copy feats.h5 other-feats.h5 out.h5", naming=["feats.h5"])
    refused("accumulate-stats feats.h5 ubm.h5 out.h5", naming=["feats.h5 holds features", "not a UBM"])
    ok("train-tvm --ivector-dim 5 --num-iters 1 ubm.h5 stats.h5 other-tvm.h5")
    ok("extract-ivectors other-tvm.h5 stats.h5 other.h5")
    ok("train-plda ivectors.h5 data plda.h5")
    refused("adapt-plda plda.h5 other.h5 out.h5", naming=["plda.h5", "other.h5", "another i-vector extractor"])


@pytest.mark.parametrize(
    "command", ["extract-mfcc data feats.h5", "train-ubm --num-gauss 64 feats.h5 ubm.h5", f"{SCORE} trials scores"]
)
def test_a_full_disk_loses_nothing(command, audio_files, vector_files):
    before = snapshot()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))  # noqa: E731
    done = shell("spkrec", *command.split(), check=False, preexec_fn=limit)
    assert done.returncode == 1
    (message,) = (line for line in done.stderr.splitlines() if "starved Gaussians" not in line)  # those are progress
    assert message.startswith("Error: cannot write")
    assert snapshot() == before
    assert not list(Path().glob("*.work"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_loses_nothing(number, audio_files):
    with Path("data/wav.scp").open("a") as wav_scp:
        wav_scp.write("slow mkdir started; sleep 60 |\n")
    before = snapshot()
    command = ["spkrec", "extract-mfcc", "--num-threads=2", "data", "feats.h5"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=restore
    ) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, number)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode != 0
    assert snapshot() == before
