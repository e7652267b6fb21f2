"""Config files in Kaldi's style: one --name=value on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from spkrec.errors import SpkrecError
from spkrec.io.text import text_blocks

# Word processors turn two hyphens into a dash, and people leave them out or put spaces around the equals sign.
SETTING = re.compile("[-\N{EN DASH}\N{EM DASH}]*([A-Za-z][-\\w]*)(?:\\s*=\\s*|\\s+|$)(.*)")


def read_config(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line number, --name and value of each setting."""
    for number, line in enumerate("".join(text_blocks(path)).split("\n"), 1):
        if line := re.sub(r"(^|\s)#.*", "", line).strip():
            if not (match := SETTING.fullmatch(line)) or re.search(r"(^|\s)--\w", match[2]):
                raise SpkrecError(
                    f"{path}, line {number}: {line[:80]!r} is not one setting. Write one --name=value on each line."
                )
            yield number, "--" + match[1].lower().replace("_", "-"), match[2]


def unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"""(["']).*\1""", value) else value
