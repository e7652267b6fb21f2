"""Download and unpack a tar archive, unless FOLDER is there already. Usage: download.py URL FOLDER OPTION

OPTION is the recipe's way to name a copy instead, for the message if this fails.
"""

import http.client
import shutil
import sys
import tarfile
import urllib.request
from pathlib import Path

from tqdm import tqdm


def download(url: str, folder: Path) -> None:
    """The folder gets its name only when whole."""
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            size = int(response.headers.get("Content-Length") or 0)
            with (
                tqdm.wrapattr(response, "read", size, disable=None) as stream,
                tarfile.open(fileobj=stream, mode="r|*") as archive,
            ):
                archive.extractall(partial, filter="data")
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


if __name__ == "__main__":
    address, destination, option = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    if not destination.is_dir():
        print(f"Downloading {address}", file=sys.stderr)
        try:
            download(address, destination)
        except (OSError, EOFError, tarfile.TarError, http.client.HTTPException) as error:
            sys.exit(f"Error: cannot download {address} ({error}). Fetch and unpack it yourself, and give {option}.")
