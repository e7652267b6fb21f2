#!/usr/bin/env python3
"""Run jobs on this machine, as many at once as its cores and memory allow."""

import sys

import jobs

from spkrec.resources import available_cores, available_memory


def main() -> int:
    options = jobs.make_parser(__doc__).parse_args()
    tasks = jobs.prepare(options.words)
    cores = available_cores()
    at_once = min(len(tasks), options.max_jobs_run or cores, cores // (options.num_threads or 1))
    if options.mem:
        at_once = min(at_once, available_memory() // (options.mem << 20))
    at_once = max(at_once, 1)
    jobs.catch_signals()
    failed = jobs.run_here(tasks, at_once, min(options.num_threads or cores // at_once, cores))
    return jobs.conclude(failed, len(tasks))


if __name__ == "__main__":
    sys.exit(main())
