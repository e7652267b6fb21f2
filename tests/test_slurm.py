"""A real Slurm of one node, on loopback, which these tests start and stop."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support import ROOT, metrics, needs, shell, write_experiment

pytestmark = pytest.mark.slow
SLURM = ROOT / "recipes/utils/slurm.py"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    needs(
        all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))) and os.geteuid() == 0,
        "needs Slurm and munge, and root",
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        settings = {
            "ClusterName": "spkrec",
            "SlurmctldHost": f"{socket.gethostname().split('.')[0]}(127.0.0.1)",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "SlurmUser": getpass.getuser(),
            "AuthInfo": f"socket={folder}/socket",
            "ProctrackType": "proctrack/pgid",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
            "SlurmdParameters": "config_overrides",
            "ReturnToService": 2,
            "NodeName": "localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000",
            "PartitionName": "main Nodes=ALL Default=YES",
        }
        settings |= {
            key: folder / key for key in ("StateSaveLocation", "SlurmdSpoolDir", "SlurmctldPidFile", "SlurmdPidFile")
        }
        (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        munge = [f"--{part}-file={folder / part}" for part in ("key", "pid", "log", "seed")]
        daemons = []
        try:
            for command in (
                ["munged", "-F", "-f", f"--socket={folder}/socket", *munge],
                ["slurmctld", "-D"],
                ["slurmd", "-D", "-N", "localhost"],
            ):
                with (folder / f"{command[0]}.out").open("w") as log:
                    daemons.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=folder))
                wait_for((folder / "socket").exists)
            wait_for(lambda: "idle" in shell("sinfo", check=False).stdout)
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait(60)


def queue(*options):
    return shell("squeue", "--noheader", "--array", "--format=%i", *options).stdout.split()


def test_the_demo():
    shell("spkrec", "recipe", "demo", "--cmd", "slurm.py", "--nj", 2, "--stop-stage", 4, "exp")
    unadapted, adapted = metrics("exp/data/trials exp/scores/unadapted.h5 exp/scores/adapted.h5")
    assert adapted["eer"] < unadapted["eer"] / 2
    assert Path("exp/results/report.html").exists()


def test_settings_and_arguments_arrive():
    Path("my.conf").write_bytes(
        "\ufeff--mem = 100M\r\n--num-threads=2 # both\r\n--max-jobs-run=1\r\n--time=5\r\n".encode()
    )
    show = "import json, os, sys; print(json.dumps([os.environ[name] for name in sys.argv[1:5]] + sys.argv[5:]))"
    names = ["SLURM_MEM_PER_NODE", "SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS", "SLURM_ARRAY_TASK_ID"]
    words = ["a b", "", "$HOME; it's", "JOB"]
    shell(
        SLURM,
        "--config",
        "my.conf",
        "--mem",
        "200M",
        "--partition",
        "main",
        "JOB=1:2",
        "5% logs/JOB.log",
        sys.executable,
        "-c",
        show,
        *names,
        *words,
    )
    assert json.loads(Path("5% logs/2.log").read_text().splitlines()[2]) == ["200", "2", "2", "2", *words[:3], "2"]
    refusal = shell(SLURM, "--partition", "absent", "JOB=1:1", "x.log", "true", check=False)
    assert refusal.returncode == 1 and "Slurm refused" in refusal.stderr


def test_a_cancelled_task_stops_the_recipe_and_a_rerun_resumes():
    recipe = [
        "spkrec",
        "recipe",
        "challenge",
        "--cmd",
        "slurm.py",
        "--nj",
        "2",
        "--stop-stage",
        "1",
        *write_experiment(Path("data")),
        "exp",
    ]
    with Path("data/ood/wav.scp").open("a") as wav_scp:
        wav_scp.write("slow if mkdir started; then sleep 100; fi; cat data/audio/ood/*\\ 0/*0.wav |\n")
    with subprocess.Popen(recipe, stderr=subprocess.PIPE, text=True) as process:
        wait_for(Path("started").exists)
        shell("scancel", next(task for task in queue() if task.endswith("_2")))
        said = process.communicate()[1]
    assert process.returncode == 1 and "job 2 of 2 failed" in said and "CANCELLED" in said
    shell(*recipe)
    assert "up to date" in Path("exp/log/features-ood.1.log").read_text()
    assert "utterances: 41" in shell("spkrec", "info", "exp/features/ood").stdout


def test_an_interrupt_cancels_the_jobs():
    with subprocess.Popen([SLURM, "JOB=1:5", "JOB.log", "sleep", "1000"]) as runner:
        wait_for(Path("1.log").exists)
        runner.send_signal(signal.SIGINT)
    assert runner.returncode == 130
    assert wait_for(lambda: not queue())
