"""Download and unpack a tar or zip archive, unless FOLDER is there already. Usage: download.py URL FOLDER OPTION

OPTION is the recipe's way to name a copy instead, for the message if this fails.
"""

import http.client
import shutil
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from pathlib import Path
from typing import IO

from tqdm import tqdm


def unpack_tar(stream: IO[bytes], folder: Path) -> None:
    """Only plain files are unpacked, and only inside the folder."""
    with tarfile.open(fileobj=stream, mode="r|*") as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            if member.isfile() and (content := archive.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)


def unpack_zip(stream: IO[bytes], folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder) as copy:  # a zip's index is at its end
        shutil.copyfileobj(stream, copy)
        zipfile.ZipFile(copy).extractall(folder)


def download(url: str, folder: Path) -> None:
    """The folder gets its name only when it is whole."""
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            partial.mkdir(parents=True, exist_ok=True)
            with tqdm.wrapattr(
                response, "read", int(response.headers.get("Content-Length") or 0), disable=None
            ) as stream:
                (unpack_zip if url.endswith(".zip") else unpack_tar)(stream, partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


if __name__ == "__main__":
    address, destination, option = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    if not destination.is_dir():
        print(f"Downloading {address}", file=sys.stderr)
        try:
            download(address, destination)
        except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, http.client.HTTPException) as error:
            sys.exit(f"Error: cannot download {address} ({error}). Fetch and unpack it yourself, and give {option}.")
