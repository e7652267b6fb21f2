"""A home folder for a user who has none, as in many containers."""

import atexit
import os
import shutil
import tempfile


def ensure_home() -> None:
    """Several of our libraries fail if they find no home for their caches. They get one that lasts for this run."""
    if os.path.expanduser("~") != "~":  # noqa: PTH111
        return
    os.environ["HOME"] = tempfile.mkdtemp(prefix="spkrec-home-")
    atexit.register(shutil.rmtree, os.environ["HOME"], ignore_errors=True)
