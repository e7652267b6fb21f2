"""How a stage is split into jobs, and where each job's output lies."""

from pathlib import Path
from typing import NamedTuple

from spkrec.errors import SpkrecError


class Job(NamedTuple):
    number: int  # from 1
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


def share(job: Job | None, count: int) -> range:
    """The items that are this job's. Shares are consecutive, so order does not depend on the number of jobs."""
    number, total = job or (1, 1)
    return range(count * (number - 1) // total, count * number // total)


def shard_path(path: Path, job: Job | None, suffix: str = ".h5") -> Path:
    if job and path.is_file():
        raise SpkrecError(f"{path} is a file, but `job` writes a folder of shards. Remove it, or name a folder.")
    return path / f"{job.number}{suffix}" if job else path


def shard_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.h5") if not path.name.startswith("."))
