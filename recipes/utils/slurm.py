#!/usr/bin/env python3
"""Run jobs as a Slurm array, and wait for them. Settings come from conf/sbatch.conf; options here beat them."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jobs

from spkrec.errors import reported
from spkrec.io.config import read_config, unquoted

HERE = Path(__file__).resolve()
MAX_ARRAY = 1000  # Slurm's default limit
MAX_QUEUE_FAILURES = 20  # in a row
LOG_DELAY_SECONDS = 5  # a network disk may show a log's last line late


def slurm(*command: str, script: str = "") -> "subprocess.CompletedProcess[bytes]":
    """In its own session, so that Ctrl-C cannot cut a submission short and leave it unknown to us."""
    # The user's defaults for these two commands could hide our jobs from them.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(command, input=os.fsencode(script), capture_output=True, start_new_session=True, env=env)
    except FileNotFoundError:
        sys.exit(f"Error: {command[0]} is not on PATH. Run this where Slurm is, or use --cmd run.py.")


def pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end and not jobs.signals:
        time.sleep(0.05)


def wait_for(part: list[jobs.Job], selection: list[str]) -> None:
    """The queue says when the jobs are over, and their logs say how. sbatch --wait can miss a failure."""
    interval, failures = 0.1, 0
    while not jobs.signals:
        queue = slurm("squeue", "--noheader", "--all", "--format=%i", *selection)
        failures = failures + 1 if queue.returncode else 0
        if all(job.ended() for job in part) if failures else not re.search(rb"^\s*\d", queue.stdout, re.MULTILINE):
            return
        if failures == MAX_QUEUE_FAILURES:
            slurm("scancel", *selection)
            sys.exit(
                f"Error: squeue failed {failures} times in a row: {queue.stderr.decode(errors='replace').strip()}\n"
                f"When Slurm answers again, run 'scancel {shlex.join(selection)}', and then this again to resume."
            )
        pause(interval := min(1.15 * interval, 15))
    slurm("scancel", *selection)


def run_array(part: list[jobs.Job], offset: int, options: argparse.Namespace, for_sbatch: list[str]) -> None:
    name = f"{part[0].log.name.split('.')[0]}-{os.urandom(4).hex()}"
    array = f"1-{len(part)}" + (f"%{options.max_jobs_run}" if options.max_jobs_run else "")
    threads = max(options.num_threads or 1, options.cpus_per_task or 1)
    flags = [f"--job-name={name}", f"--array={array}", "--ntasks=1", f"--cpus-per-task={threads}", "--export=ALL"]
    flags += [f"--mem={options.mem}M"] if options.mem is not None else []
    flags += [f"--partition={options.partition}"] if options.partition else []
    task = f"{shlex.join([sys.executable, str(HERE)])} --task $((SLURM_ARRAY_TASK_ID + {offset}))"
    script = f"#!/bin/sh\nexec {task} --num-threads {threads} {shlex.join(options.words)}\n"
    with tempfile.TemporaryDirectory(prefix=".slurm", dir=part[0].log.parent, ignore_cleanup_errors=True) as folder:
        output = f"--output={folder.replace('%', '%%')}/%a"
        if (done := slurm("sbatch", "--parsable", *for_sbatch, *flags, output, script=script)).returncode:
            sys.exit(f"Error: Slurm refused the jobs. Check {options.config}.\n{done.stderr.decode().strip()}")
        cluster = done.stdout.decode().strip().partition(";")[2]  # squeue shows another cluster only when asked
        wait_for(part, [f"--name={name}", *([f"--clusters={cluster}"] if cluster else [])])
        # Slurm's own words, such as a time or memory limit, belong in the job's log.
        for index, job in enumerate(part, 1):
            if (said := Path(folder, str(index))).is_file() and said.stat().st_size:
                job.note(said.read_text(errors="replace").rstrip())


def read_settings(path: Path, parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[str]]:
    """The settings that `parser` knows, and the others, which go to sbatch as they are."""
    with reported():
        return parser.parse_known_args(
            [f"{name}={unquoted(text)}" if text else name for _, name, text in read_config(path)]
        )


def main() -> int:
    parser = jobs.make_parser(__doc__)
    parser.add_argument("--partition", help="the partition to run in")
    parser.add_argument("--cpus-per-task", type=jobs.count, help="Slurm's name for --num-threads; the larger wins")
    parser.add_argument("--config", type=Path, default=HERE.parents[2] / "conf/sbatch.conf", help="another such file")
    parser.add_argument("--task", type=int, help=argparse.SUPPRESS)  # how a node runs one job
    options = parser.parse_args()
    jobs.catch_signals()
    if options.task:
        return len(jobs.run_here([jobs.expand(options.words)[options.task - 1]], 1, options.num_threads))

    defaults, for_sbatch = read_settings(options.config, parser)
    # sbatch refuses two ways of asking for memory. The command line beats the file, where the more special way wins.
    special_memory = [flag for flag in for_sbatch if flag.startswith(("--mem-per-cpu", "--mem-per-gpu"))]
    if options.mem is not None:
        for_sbatch = [flag for flag in for_sbatch if flag not in special_memory]
    elif special_memory:
        defaults.mem = None
    options, tasks = parser.parse_args(namespace=defaults), jobs.prepare(options.words)
    failed: list[jobs.Job] = []
    for offset in range(0, len(tasks), MAX_ARRAY):
        part = tasks[offset : offset + MAX_ARRAY]
        run_array(part, offset, options, for_sbatch)
        if not all(job.succeeded() for job in part):
            pause(LOG_DELAY_SECONDS)
        if (failed := [job for job in part if not job.succeeded()]) or jobs.signals:
            break
    return jobs.conclude(failed, len(tasks))


if __name__ == "__main__":
    sys.exit(main())
