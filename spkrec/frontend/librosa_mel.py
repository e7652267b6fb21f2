"""A program that writes librosa's mel filters to its output, as a .npy file. Its argument is their settings."""

import io
import json
import sys
from unittest.mock import MagicMock

import numpy as np

if __name__ == "__main__":
    # As it loads, librosa has numba compile functions that we never call, for over ten seconds. This takes numba away.
    sys.modules["numba"] = MagicMock()
    import librosa

    file = io.BytesIO()
    np.save(file, librosa.filters.mel(**json.loads(sys.argv[1]), htk=True, norm=None))
    sys.stdout.buffer.write(file.getvalue())
