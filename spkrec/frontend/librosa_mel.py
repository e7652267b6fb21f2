"""A program that writes librosa's mel filters to its output, as a .npy file. Its argument is their settings."""

import io
import json
import sys

import numpy as np

if __name__ == "__main__":
    import librosa

    file = io.BytesIO()
    np.save(file, librosa.filters.mel(**json.loads(sys.argv[1]), htk=True, norm=None))
    sys.stdout.buffer.write(file.getvalue())
