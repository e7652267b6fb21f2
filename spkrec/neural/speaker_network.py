"""A pretrained speaker network, with the front end that its makers trained it on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError, require_choice
from spkrec.frontend.filter_bank import FilterBank
from spkrec.neural.network import Network
from spkrec.neural.probe import probe_signal

USUAL_RATE, TELEPHONE_RATE = 16000, 8000


class Family(NamedTuple):
    window_type: str
    full_scale: float


FAMILIES = {"3d-speaker": Family("povey", 1), "wespeaker": Family("hamming", 32768)}


def family_of(model: Network) -> str:
    """The family that the file itself names. WeSpeaker's own files are known by their input and output."""
    is_wespeaker = list(model.inputs) == ["feats"] and list(model.outputs) == ["embs"]
    family = model.metadata.get("framework", "wespeaker" if is_wespeaker else "").lower()
    if family not in FAMILIES:
        origin = f" (it is from {family[:80]})" if family else ""
        raise SpkrecError(
            f"its front end is not known{origin}, and a wrong one would give worse vectors without any sign. "
            f"If it is that of {' or '.join(FAMILIES)}, say so with `family`."
        )
    return family


def _num_bins(model: Network) -> int:
    match list(model.inputs.values()):
        case [[_batch, _frames, int(bins)]]:
            return bins
    raise SpkrecError(
        f"this is not a speaker model that we can run: it takes {', '.join(model.inputs)}, and not one "
        "filter bank of shape (batch, frames, bins). Use a model of 3D-Speaker or WeSpeaker."
    )


class SpeakerNetwork:
    def __init__(self, model: Network, family: str | None = None) -> None:
        num_bins = _num_bins(model)
        self.model = model
        self.family = family or family_of(model)
        require_choice("family", self.family, list(FAMILIES))
        self.rate = TELEPHONE_RATE if model.metadata.get("sample_rate") == str(TELEPHONE_RATE) else USUAL_RATE
        self._filter_bank = FilterBank(self.rate, num_bins, *FAMILIES[self.family])

    def features(self, samples: Array) -> Array:
        """Samples (N,) to the network's input (frames, bins)."""
        features = self._filter_bank(samples)
        features -= features.mean(axis=0)
        return features

    def vector(self, samples: Array) -> Array:
        """Samples (N,) to a vector (D,)."""
        (vector,) = self.vectors([samples])
        return vector

    def vectors(self, signals: Sequence[Array]) -> Array:
        """(signals, D). The fast form takes those of one length together, which is faster and gives the same."""
        features = list(map(self.features, signals))
        batches: dict[int, list[int]] = defaultdict(list)
        for row, own in enumerate(features):
            batches[len(own) if self.model.is_fast_form else row].append(row)
        found: dict[int, Array] = {}
        for rows in batches.values():
            output, *_ = self.model.run(dict.fromkeys(self.model.inputs, np.array([features[row] for row in rows])))
            if output.ndim != 2 or len(output) != len(rows):
                raise SpkrecError(f"the network gives {output.shape}, and not one vector. Use a speaker model.")
            found.update(zip(rows, output, strict=True))
        return np.array([found[row] for row in range(len(features))])

    def probe_vector(self) -> Array:
        """The vector of a fixed signal, which identifies the network."""
        return self.vector(probe_signal(self.rate))
