"""What the job runners share: Kaldi's calling convention, the layout of a log, and the report of a failure.

Run as `jobs.py JOB=1:N LOG`, it reports the failures among the logs of any runner.
"""

import argparse
import math
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

TAIL_LINES = 15
STOP_SECONDS = 10
SUCCESS = re.compile(r"^# (Ended \(code 0\)|Finished at .* with status 0$)", re.MULTILINE)  # ours and Kaldi's

signals: list[int] = []  # those received


@dataclass(frozen=True)
class Job:
    number: int
    log: Path
    command: list[str]

    def start(self, threads: int) -> "subprocess.Popen[bytes]":
        """No shell comes between, so every argument arrives as it is."""
        command = [shutil.which(self.command[0]) or self.command[0], *self.command[1:]]
        started = f"# Started in {Path.cwd()} on {socket.gethostname()} at {time.ctime()}, threads: {threads}"
        self.log.write_bytes(os.fsencode(f"{shlex.join(command)}\n{started}\n"))
        with self.log.open("ab") as log:
            # env reports a command that cannot start in the log, like any other failure.
            command = ["env", f"OMP_NUM_THREADS={threads}", *command]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def note(self, text: str) -> None:
        with self.log.open("a", errors="replace") as log:
            print(text, file=log)

    def finish(self, status: int) -> None:
        killed = f", killed by signal {-status}" if status < 0 else ""
        self.note(f"# Ended (code {status if status >= 0 else 128 - status}) at {time.ctime()}{killed}")

    def tail(self) -> str:
        if not self.log.is_file():
            return "It left no log: it was cancelled, or could not start.\n"
        with self.log.open(errors="replace") as log:
            return "".join(deque(log, TAIL_LINES))

    def ended(self) -> bool:
        return "\n# Ended (code " in self.tail()

    def succeeded(self) -> bool:
        return bool(SUCCESS.search(self.tail()))


def megabytes(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])B?)?", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size. Write it like 500M or 4G.")
    return math.ceil(float(match[1]) * 1024.0 ** ("KMGT".index(match[2] or "M") - 1))  # as in Slurm, M by default


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1.")
    return int(text)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    usage = "%(prog)s [OPTIONS] [JOB=1:N] LOG COMMAND..."
    parser = argparse.ArgumentParser(usage=usage, description=description, allow_abbrev=False)
    parser.add_argument("--mem", type=megabytes, help="memory of each job, such as 4G")
    parser.add_argument("--num-threads", type=count, help="threads of each job")
    parser.add_argument("--max-jobs-run", type=count, help="the most jobs to run at once")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def expand(words: list[str]) -> list[Job]:
    """One job for each number of JOB=1:N, with the number in place of JOB."""
    if not (match := re.fullmatch(r"(\w+)=(\d{1,6})(?::(\d{1,6}))?", words[0] if words else "")):
        return [Job(1, Path(words[0]), words[1:])] if words else []
    name, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
    if len(words) < 2 or (len(numbers) > 1 and name not in words[1]):
        sys.exit(f"Error: the log's name must hold {name}, so that each job has its own.")
    lines = ((number, [word.replace(name, str(number)) for word in words[1:]]) for number in numbers)
    return [Job(number, Path(line[0]), line[1:]) for number, line in lines]


def prepare(words: list[str]) -> list[Job]:
    """The jobs, with no log of an earlier run left to be taken for theirs."""
    jobs = expand(words)
    if not jobs or not jobs[0].command:
        sys.exit("Error: there is nothing to run. Write JOB=1:N LOG COMMAND..., with N from 1.")
    try:
        for job in jobs:
            job.log.parent.mkdir(parents=True, exist_ok=True)
            job.log.unlink(missing_ok=True)
    except OSError as error:
        sys.exit(f"Error: cannot write {error.filename}: {error.strerror}. Put the logs elsewhere.")
    return jobs


def catch_signals() -> None:
    """Only note a signal, so that it cannot come between starting a job and knowing how to stop it."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: signals.append(received))


def run_here(jobs: list[Job], at_once: int, threads: int) -> list[Job]:
    """Run jobs and return those that failed. After a failure no more start; after a signal the rest are stopped."""
    waiting, failed, deadline = deque(jobs), list[Job](), None
    running: dict[subprocess.Popen[bytes], Job] = {}
    while True:
        while waiting and len(running) < at_once and not (failed or signals):
            job = waiting.popleft()
            running[job.start(threads)] = job
        if not running:
            return failed
        time.sleep(0.02)
        for process in list(running):
            if (status := process.poll()) is not None:
                job = running.pop(process)
                job.finish(status)
                failed += [job] * bool(status)
            elif signals and not deadline:
                process.terminate()
            elif deadline and time.monotonic() > deadline:
                process.kill()
        if signals and running:
            deadline = deadline or time.monotonic() + STOP_SECONDS


def conclude(failed: list[Job], total: int) -> int:
    """Tell the user what went wrong, if anything, and return the exit status."""
    if signals:
        print("Interrupted: the jobs are cancelled. Run the same command again to resume.", file=sys.stderr)
        return 128 + signals[0]
    if failed:
        first, others = failed[0], ", ".join(str(job.number) for job in failed[1:20])
        heading = f"Error: job {first.number} of {total} failed{f', as did {others}' if others else ''}."
        print(f"{heading} Its log, {first.log}, ends:\n{first.tail()}", end="", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    everything = expand(sys.argv[1:])
    sys.exit(conclude([job for job in everything if not job.succeeded()], len(everything)))
