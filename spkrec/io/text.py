"""Text files as blocks of whole lines. Lists and config files both come through here."""

from collections.abc import Iterator
from pathlib import Path

from spkrec.errors import SpkrecError
from spkrec.io.unread_formats import refuse_parquet

BLOCK_CHARS = 1 << 18
MAX_LINE_CHARS = 1 << 24


def text_blocks(path: Path) -> Iterator[str]:
    """Each block ends in a newline, whatever the file's line ends were."""
    not_text = SpkrecError(f"{path} is not UTF-8 text. Save it as UTF-8, or check the order of the arguments.")
    if path.is_dir():
        raise SpkrecError(f"{path} is a folder, where a text file is expected. Check the order of the arguments.")
    if not path.exists():
        raise SpkrecError(f"{path} does not exist. Check the path.")
    refuse_parquet(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            while text := file.read(BLOCK_CHARS):
                text += (tail := file.readline(MAX_LINE_CHARS))
                if "\0" in text:
                    raise not_text
                if len(tail) == MAX_LINE_CHARS:
                    raise SpkrecError(f"{path} has a line of over {MAX_LINE_CHARS:,} characters. Is it the right file?")
                # Joining Windows files leaves their byte-order marks inside.
                yield text.replace("\ufeff", "").removesuffix("\n") + "\n"
    except UnicodeDecodeError:
        raise not_text from None
