"""Names of vector files as Kaldi's users type them: ark:file, scp:file, or ark,scp:file.ark,file.scp."""

import re
from pathlib import Path
from typing import NamedTuple

from spkrec.errors import SpkrecError

SUFFIXES = (".h5", ".ark", ".scp", ".npz", ".csv", ".txt")  # those that we write
VECTOR_SUFFIXES = (*SUFFIXES, ".npy", ".gz")


class Specifier(NamedTuple):
    path: Path
    options: list[str]  # the words before the colon

    @classmethod
    def parse(cls, name: str | Path) -> "Specifier":
        if not (match := re.fullmatch(r"((?:\w+,)*(?:ark|scp)(?:,\w+)*):(.*)", str(name), re.DOTALL)):
            return cls(Path(name), [])
        if "|" in (match[2][:1], match[2][-1:]):
            raise SpkrecError(f"{name} is a command, and only a wav.scp may run one. Use a file.")
        return cls(Path(match[2]), match[1].split(","))

    @property
    def is_scp(self) -> bool:
        return "scp" in self.options or self.path.suffix.lower() == ".scp"

    @property
    def is_foreign(self) -> bool:
        """Whether an output of this name is in another program's format."""
        return bool(self.options) or self.path.suffix.lower() in SUFFIXES[1:]

    def outputs(self) -> list[Path]:
        """The file of vectors and then, if there is one, the .scp that points into it."""
        if {"ark", "scp"} <= set(self.options) and "," in str(self.path):
            return list(map(Path, str(self.path).split(",", 1)))
        return [self.path.with_suffix(".ark"), self.path] if self.is_scp else [self.path]
