"""The local runner, and a site's own in its place."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, needs, shell, stored, write_experiment
from threadpoolctl import threadpool_info, threadpool_limits

from spkrec import resources

RUN = ROOT / "recipes/utils/run.py"
AWKWARD = ["a b", "", "$HOME", "it's", '"x"; ls *', "`id` | cat", "\\n", "--é"]
PRINT_ARGUMENTS = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]

# Like Kaldi's run.pl: it pastes its words into a line for bash, and quotes only those that hold a space.
SITE_RUNNER = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift 2; done
last=${1##*:} pattern=$2 line=''
for word in "${@:3}"; do [[ $word == *[[:space:]]* ]] && line+="\\"$word\\" " || line+="$word "; done
for job in $(seq "$last"); do
  log=${pattern//JOB/$job}
  mkdir -p "$(dirname "$log")"
  bash -c "${line//JOB/$job}" >"$log" 2>&1
  code=$?
  echo "# Ended (code $code) at $(date)" >>"$log"
  ((code == 0)) || exit 1
done
"""


def test_arguments_arrive_intact_and_the_log_can_be_rerun():
    shell(RUN, "JOB=1:3", "my logs/x.JOB.log", *PRINT_ARGUMENTS, "JOB/3", *AWKWARD)
    first, _, printed, last = Path("my logs/x.2.log").read_text().splitlines()
    assert json.loads(printed) == json.loads(shell("bash", "-c", first).stdout) == ["2/3", *AWKWARD]
    assert last.startswith("# Ended (code 0)")


@pytest.mark.parametrize(
    ("options", "most"), [([], 4), (["--num-threads", 2], 2), (["--num-threads", 9], 1), (["--mem", "99T"], 1)]
)
def test_jobs_times_threads_stay_within_the_grant(options, most, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    shell(
        RUN,
        *options,
        "JOB=1:6",
        "JOB.log",
        "bash",
        "-c",
        "echo $OMP_NUM_THREADS >>events; sleep 0.2; echo -$OMP_NUM_THREADS >>events",
    )
    events = np.loadtxt("events")
    assert len(events) == 12
    assert events.cumsum().max() <= min(4, os.cpu_count()) and np.sign(events).cumsum().max() <= most


@pytest.mark.parametrize("script", ["echo why; exit 3", "echo why; kill -9 $$"])
def test_a_failure_names_the_job_and_shows_its_log(script):
    done = shell(RUN, "JOB=1:3", "x.JOB.log", "bash", "-c", f"if ((JOB == 2)); then {script}; fi", check=False)
    assert done.returncode == 1
    assert "job 2 of 3" in done.stderr and "x.2.log" in done.stderr and "\nwhy\n" in done.stderr


@pytest.mark.slow
def test_a_site_runner_fits_and_paths_stay_text():
    Path("run.pl").write_text(SITE_RUNNER)
    Path("run.pl").chmod(0o755)
    arguments = write_experiment(Path('it\'s $(my) "data"'))
    recipe = ["spkrec", "recipe", "challenge", "--nj", 2, "--stop-stage", 1, *arguments]
    shell(*recipe, "--cmd", "./run.pl --gpu 0", "a `b` *")
    shell(*recipe, "c; $d")
    np.testing.assert_array_equal(stored("a `b` */features/ood", "features"), stored("c; $d/features/ood", "features"))

    with (arguments[2] / "wav.scp").open("a") as wav_scp:
        wav_scp.write("late false |\n")
    done = shell(*recipe, "--cmd", "./run.pl", "exp", check=False)
    assert done.returncode == 1 and "job 2 of 2 failed" in done.stderr and "the pipe failed" in done.stderr


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_an_interrupt_stops_the_recipes_jobs(send):
    arguments = write_experiment(Path("data"))
    with Path("data/ood/wav.scp").open("a") as wav_scp:
        wav_scp.write("slow echo $PPID >job.tmp; mv job.tmp job; exec sleep 20 |\n")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        ["spkrec", "recipe", "challenge", *arguments], start_new_session=True, preexec_fn=restore
    ) as recipe:
        while not Path("job").exists() and recipe.poll() is None:
            time.sleep(0.05)
        send(recipe.pid, signal.SIGINT)
    assert recipe.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("job").read_text()), 0)
    assert not list(Path("exp/challenge/features").rglob("*.*"))


def test_jobs_really_run_side_by_side():
    needs(os.cpu_count() > 1, "needs two cores")
    meet = "touch JOB.here; for _ in {1..200}; do [[ -e 1.here && -e 2.here ]] && exit; sleep 0.1; done; exit 1"
    shell("env", "-u", "OMP_NUM_THREADS", RUN, "JOB=1:2", "JOB.log", "bash", "-c", meet)
    assert Path("2.here").exists()


def start_slow_recipe(*options):
    arguments = write_experiment(Path("data"))
    with Path("data/ood/wav.scp").open("a") as wav_scp:
        wav_scp.write(
            "slow if mkdir once; then echo $PPID >j; mv j job; exec sleep 30; fi; cat data/*/ood/*\\ 0/*0.wav |\n"
        )
    command = ["spkrec", "recipe", "challenge", "--stop-stage", "1", *options, *arguments]
    recipe = subprocess.Popen(command, start_new_session=True)
    while not Path("job").exists() and recipe.poll() is None:
        time.sleep(0.05)
    return recipe, command


@pytest.mark.slow
def test_a_second_recipe_is_refused_but_a_crashed_one_blocks_nothing():
    first, command = start_slow_recipe()
    with first:
        second = shell(*command, check=False)
        os.killpg(first.pid, signal.SIGKILL)
    assert second.returncode == 1 and f"another recipe (process {first.pid}" in second.stderr
    shell(*command)
    Path("exp/challenge/.lock").write_text("process 1 on a machine that lost power;17")
    shell(*command, "--stop-stage", 0)
    assert not list(Path("exp/challenge").glob(".lock*"))


@pytest.mark.slow
def test_sigterm_stops_the_jobs_of_a_site_runner():
    Path("run.pl").write_text(SITE_RUNNER)
    Path("run.pl").chmod(0o755)
    recipe, _ = start_slow_recipe("--cmd", "./run.pl")
    with recipe:
        recipe.terminate()
    status = Path(f"/proc/{Path('job').read_text().strip()}/stat")
    state = status.read_text().split()[2] if status.exists() else "gone"
    assert state in ("gone", "Z")  # a zombie has ended too


def fake_slurm(monkeypatch, **scripts):
    Path("bin").mkdir()
    for name, body in {"scancel": "", **scripts}.items():
        Path("bin", name).write_text(f'#!/bin/bash\necho "$@" >>{name}.calls\n{body}\n')
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


def test_slurm_follows_a_job_to_another_cluster(monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "PENDING")
    fake_slurm(
        monkeypatch,
        sbatch='cat >script; echo "7;far"',
        squeue="""[[ $* == *--clusters=far* && ! $SQUEUE_STATES ]] || exit 0
        echo "CLUSTER: far"; if mkdir asked; then echo 7_1; else SLURM_ARRAY_TASK_ID=1 sh script; fi""",
    )
    Path("my.conf").write_text("--cpus-per-task=3\n--num-threads=1\n--mem=4000\n--clusters=far\n")
    shell(ROOT / "recipes/utils/slurm.py", "--config", "my.conf", "JOB=1:1", "x.log", "true")
    flags = Path("sbatch.calls").read_text().split()
    assert [flag for flag in flags if flag.startswith(("--cpus", "--mem"))] == ["--cpus-per-task=3", "--mem=4000M"]


@pytest.mark.parametrize(("options", "expected"), [([], "--mem-per-cpu=2G"), (["--mem", "1G"], "--mem=1024M")])
def test_memory_is_asked_for_in_one_way(options, expected, monkeypatch):
    fake_slurm(monkeypatch, sbatch="SLURM_ARRAY_TASK_ID=1 sh; echo 7", squeue="true")
    Path("my.conf").write_text("--mem=4G\n--mem-per-cpu=2G\n")
    shell(ROOT / "recipes/utils/slurm.py", "--config", "my.conf", *options, "JOB=1:1", "x.log", "true")
    assert [flag for flag in Path("sbatch.calls").read_text().split() if flag.startswith("--mem")] == [expected]


def test_overlapping_work_gives_blas_its_threads_back(monkeypatch):
    monkeypatch.setattr(resources, "_num_threads", 2)
    with threadpool_limits(2):
        before = threadpool_info()
        first, second = (resources.parallel_map(abs, range(9)) for _ in range(2))
        next(first), next(second)
        assert {library["num_threads"] for library in threadpool_info()} == {1}
        list(first), list(second)
        assert threadpool_info() == before


@pytest.mark.slow
def test_slurm_gives_up_on_a_failing_squeue(monkeypatch):
    fake_slurm(monkeypatch, sbatch="echo 7", squeue="echo no controller >&2; exit 1")
    done = shell(ROOT / "recipes/utils/slurm.py", "JOB=1:1", "x.log", "true", check=False)
    assert done.returncode == 1 and "no controller" in done.stderr and Path("scancel.calls").exists()


def test_the_memory_guard_sees_slurms_grant_and_nested_groups(monkeypatch):
    for group, limit in {"": "max", "job": 3 << 20, "job/step": "max"}.items():
        Path("groups", group).mkdir()
        Path("groups", group, "memory.max").write_text(f"{limit}\n")
    Path("list").write_text("0::/job/step\n")
    monkeypatch.setattr(resources, "CONTROL_GROUP_LIST", Path("list"))
    monkeypatch.setattr(resources, "CONTROL_GROUP_ROOT", Path("groups"))
    monkeypatch.setattr(resources, "_control_groups", resources._control_groups.__wrapped__)  # without its cache
    assert resources.available_memory() == 3 << 20
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    assert resources.available_memory() == 2 << 20
