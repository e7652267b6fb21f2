"""Load a user's own method before any long work, so that a mistake in it shows at once.

Usage: check_method.py FILE.py:FUNCTION
"""

import sys

from spkrec.errors import reported
from spkrec.workflows.backends.methods import as_method

if __name__ == "__main__":
    with reported():
        as_method(sys.argv[1])
