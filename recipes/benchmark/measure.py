"""Run a command and record its CPU seconds, wall seconds and peak bytes. Usage: measure.py FILE COMMAND...

This is a process of its own because a child's peak memory starts from its parent's.
"""

import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
    wall, peak = time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if status:
        sys.exit(1)
    Path(sys.argv[1]).write_text(f"{usage.ru_utime + usage.ru_stime} {wall} {peak}\n")
