"""Keys, trial lists and scores as BOSARIS, SIDEKIT and Hyperion save them: matrices of models by test segments."""

from pathlib import Path

import numpy as np

from spkrec.arrays import Array
from spkrec.data.ids import require_unique
from spkrec.data.trials import Trials
from spkrec.errors import SpkrecError, first_few
from spkrec.io.named_arrays import read_named_arrays
from spkrec.store.archive import member_names

MODELS, SEGMENTS = ("modelset", "row_ids"), ("segset", "column_ids")
MASKS = {"trial_mask", "score_mask"}


def holds_trials(path: Path) -> bool:
    """Whether a file is one of their HDF5 files."""
    return bool(MASKS & member_names(path))


class _Matrices:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.arrays = {name.rpartition("/")[2]: array for name, array in read_named_arrays(path).items()}
        self.models, self.segments = (self._find(*names).ravel().astype(str).tolist() for names in (MODELS, SEGMENTS))
        for ids in (self.models, self.segments):
            require_unique(ids, path)

    def matrix(self, *names: str) -> Array:
        """(models, segments)."""
        array, shape = self._find(*names), (len(self.models), len(self.segments))
        if array.dtype.kind in "fiub" and array.squeeze().shape == tuple(size for size in shape if size != 1):
            return array.reshape(shape)
        raise SpkrecError(f"{self.path}: {names[0]} does not have a row for each model and a column for each segment.")

    def trials(self, is_trial: Array, **columns: Array) -> Trials:
        """Models and segments without a trial are left out, so that they need no vector."""
        rows, segments = np.nonzero(is_trial)
        if not len(rows):
            raise SpkrecError(f"{self.path} has no trials. Check the step that was to write it.")
        used_models, enroll = np.unique(rows, return_inverse=True)
        used_segments, test = np.unique(segments, return_inverse=True)
        return Trials(
            [self.models[row] for row in used_models],
            [self.segments[column] for column in used_segments],
            enroll.astype(np.int32),
            test.astype(np.int32),
            {name: matrix[rows, segments] for name, matrix in columns.items()},
            path=self.path,
            has_lines=False,
        )

    def _find(self, *names: str) -> Array:
        for name in names:
            if name in self.arrays:
                return self.arrays[name]
        raise SpkrecError(
            f"{self.path} holds {first_few(list(self.arrays), 6)}, but not BOSARIS's {names[0]}. "
            "Check the order of the arguments: the key comes before the scores."
        )


def read_trials(path: Path) -> Trials:
    """A key's mask has 1 for a target and -1 for a non-target. A mask without -1 is a list without labels."""
    file = _Matrices(path)
    if "tar" in file.arrays:  # as MATLAB's own files have it
        mask = np.subtract(file.matrix("tar"), file.matrix("non"), dtype=float)
    else:
        mask = file.matrix("trial_mask", "trialmask")
    labels = {"label": (mask > 0).astype(np.int8)} if (mask < 0).any() else {}
    return file.trials(mask != 0, **labels)


def read_scores(path: Path) -> Trials:
    file = _Matrices(path)
    scores = file.matrix("scores", "scoremat").astype(np.float64)
    return file.trials(file.matrix("score_mask", "scoremask") != 0, score=scores)
