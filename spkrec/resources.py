"""The cores and memory that this process may use, and the one way that work is spread over threads."""

import contextvars
import os
import resource
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

from spkrec.errors import SpkrecError

Item = TypeVar("Item")
Result = TypeVar("Result")

CONTROL_GROUP_LIST, CONTROL_GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_num_threads: int | None = None
_worker = threading.local()


@cache
def _control_groups(name: str) -> list[list[int]]:
    """The numbers in a limit file, for this process's control group and every group above it.

    Slurm and containers nest their groups, and the limit may stand at any level. The files are read once, because
    every query asks for the number of threads, and every stored array asks for memory.
    """
    limits = []
    with suppress(OSError):
        for line in CONTROL_GROUP_LIST.read_text().splitlines():
            _, controller, group = line.split(":", 2)
            for level in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # "max" means no limit
                    file = CONTROL_GROUP_ROOT / controller / level.relative_to("/") / name
                    limits.append([int(word) for word in file.read_text().split()])
    return limits


def _granted(*variables: str) -> list[int]:
    return [int(value) for name in variables if (value := os.environ.get(name, "")).isdigit() and int(value)]


def available_cores() -> int:
    """The tightest of CPU affinity, a container's quota, a scheduler's grant and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [max(1, quota // period) for quota, period in _control_groups("cpu.max")]
    return min(limits + _granted("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "OMP_NUM_THREADS"))


def available_memory() -> int:
    """In bytes: the tightest of the machine's memory, a container's limit, a scheduler's grant and ulimit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [limit for name in ("memory.max", "memory.limit_in_bytes") for (limit,) in _control_groups(name)]
    cpus = next(iter(_granted("SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK")), 1)
    limits += [megabytes << 20 for megabytes in _granted("SLURM_MEM_PER_NODE")]
    limits += [cpus * megabytes << 20 for megabytes in _granted("SLURM_MEM_PER_CPU")]
    return min(limits + [limit for limit in resource.getrlimit(resource.RLIMIT_AS) if limit > 0])


def require_memory(num_bytes: float, purpose: str, remedy: str) -> None:
    """Refuse at once what would otherwise be killed hours later."""
    if num_bytes > (limit := available_memory()):
        raise SpkrecError(
            f"{purpose} needs about {num_bytes / 1e9:,.1f} GB of memory and this process may use "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


def set_num_threads(count: int) -> None:
    """Limit both `parallel_map` and the linear algebra libraries."""
    global _num_threads
    _num_threads = count
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = str(count)
    if "numpy" in sys.modules:  # too late for the environment to count
        threadpool_limits(count)


def num_threads() -> int:
    return _num_threads or available_cores()


def free_threads() -> int:
    """How many threads the caller may start. A worker of `parallel_map` has only itself."""
    return 1 if getattr(_worker, "busy", False) else num_threads()


class _OneBlasThread:
    """While our threads run, BLAS gets one each. Its limit is the whole program's, so the last user restores it."""

    def __init__(self) -> None:
        self._counting = threading.Lock()
        self._users = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._counting:
            if not self._users:
                self._limit = _thread_pools(len(sys.modules)).limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._counting:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


@lru_cache(maxsize=1)
def _thread_pools(num_modules: int) -> Any:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


one_blas_thread = _OneBlasThread()


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads. Results keep their order, so sums do not depend on the number of threads.

    Only a few items are in flight, so a stream stays a stream. Inside a worker it is plain `map`.
    """
    count = free_threads()
    if count == 1 or (isinstance(items, Sized) and len(items) == 1):  # a lone item may use the threads itself
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(count, initializer=lambda: setattr(_worker, "busy", True))
    pending: deque[Future[Result]] = deque()
    with one_blas_thread:
        try:
            for item in items:
                pending.append(pool.submit(contextvars.copy_context().run, function, item))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetch the next item while this one is in use, so that threads do not wait for the disk."""
    if num_threads() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def parallel_for(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """`parallel_map` for functions that each fill their own part of an array."""
    deque(parallel_map(function, items), maxlen=0)
