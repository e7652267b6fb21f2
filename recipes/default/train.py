"""Train the ready-made back ends on what embed.py wrote. Usage: train.py FOLDER

The space learns to ignore channels, because each speaker is heard through many. The model of strangers learns from
corpora and channels that are left out of the space in turn. The model for all other networks learns from both of ours.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from doubt import with_doubt
from fitting import CellPairs, fit_model
from rows import Rows
from users import UserSystem, own_view_trials, user_systems
from voices import fit_voice_model

from spkrec.arrays import Array, symmetric, unit_length
from spkrec.backend.space import Space
from spkrec.backend.speakers import Labelled
from spkrec.data.lineage import SIGNATURE
from spkrec.data.vectors import Vectors
from spkrec.decisions.describing import Describer, RecordingLimits
from spkrec.decisions.domain import Domain
from spkrec.decisions.fusion import Fusion
from spkrec.decisions.judge import Judge
from spkrec.decisions.terms import Weights
from spkrec.decisions.views import ReadyMadeView
from spkrec.errors import reported
from spkrec.store.archive import Stamp
from spkrec.store.contents import Contents, save_checked
from spkrec.system import ready_made, storage

# These were chosen on corpora and channels that were left out, and on the real audio of docs/results.md.
WITHIN_PRIOR = 300  # the simulated copies of one recording say much less than as many real recordings would
CELL_WEIGHT = 1  # of what a recording shares with its cell
# The weight of what it shares with its disguises. With resnet34, a high one loses many of the right people.
DISGUISE_WEIGHTS = {"campplus": 10, "resnet34": 1}
CHANNEL_HALVES = 2
# It decides on single words too, so it needs as little speech as a system that was built on them.
WORD_SECONDS = 0.6
LARGE_ARRAY = 10_000  # numbers
FILES = {"campplus": ready_made.FILE, "resnet34": ready_made.RESNET_FILE}


def fit_space(data: Rows, chosen: Array, disguise_weight: float) -> Space:
    """Each disguise is one more voice. Whatever a recording shares with its disguises or its cell is not a voice."""
    plain = unit_length(data.embeddings.vectors[chosen].astype(np.float64))
    slow, fast = unit_length(data.embeddings.disguises[chosen].astype(np.float64)).swapaxes(0, 1)
    mean = plain.mean(axis=0)
    variances, axes = np.linalg.eigh(symmetric((plain - mean).T @ ((slow + fast) / 2 - mean) / len(plain)))
    with_disguises = (axes * variances.clip(0)) @ axes.T
    cell_means = np.array([unit_length(data.embeddings.vectors[cell]).mean(axis=0) for cell in data.each_cell(chosen)])
    with_cell = (cell_means - mean).T @ (cell_means - mean) / len(cell_means)

    voices = data.voices[chosen] + (data.voices.max() + 1) * np.arange(3)[:, None]
    everybody = Labelled(np.concatenate([plain, slow, fast]), voices.ravel())
    return Space.fit(everybody, WITHIN_PRIOR, disguise_weight * with_disguises + CELL_WEIGHT * with_cell)


def left_out_trials(data: Rows, limits: RecordingLimits, disguise_weight: float) -> Iterator[CellPairs]:
    """Each cell, in a space that has met neither its corpus nor its channel."""
    random = np.random.default_rng(0)
    halves = np.where(data.channels > 0, data.channels, data.cells) % CHANNEL_HALVES
    for corpus, half in product(np.unique(data.corpora), range(CHANNEL_HALVES)):
        is_other = (data.corpora != corpus) & ((data.channels == 0) | (halves != half))
        view = ReadyMadeView(fit_space(data, is_other, disguise_weight), limits.log_length)
        for cell in data.each_cell((data.corpora == corpus) & (halves == half)):
            yield CellPairs.of(data, view, data.within(cell))
            yield CellPairs.of(data, view, data.across_channels(cell, random))


def fit_judge(data: Rows, systems: Sequence[UserSystem], disguise_weight: float) -> Judge:
    vectors = data.embeddings.vectors
    limits = RecordingLimits.of(vectors, data.embeddings.seconds)

    def view_of(chosen: Array) -> ReadyMadeView:
        return ReadyMadeView(fit_space(data, chosen, disguise_weight), limits.log_length)

    model = fit_model(list(left_out_trials(data, limits, disguise_weight)))
    model = with_doubt(model, systems, {corpus: view_of(data.corpora != corpus) for corpus in np.unique(data.corpora)})

    view = view_of(np.ones(len(vectors), bool))
    scale = Vectors(list(map(str, range(len(vectors)))), vectors).scale
    domain = Domain(calibrated=False, median_seconds=WORD_SECONDS, vector_scale=scale)
    fusion = Fusion(Describer(view.space, limits), Weights.of_adapted_cosine())
    return Judge(fusion, domain, model, view, thresholds=None, familiarity=None)


def save(path: Path, contents: Contents, signature: str, more: Mapping[str, Array]) -> None:
    # The files ship in the package, and float32 halves their large matrices.
    arrays = {
        name: own.astype(np.float32) if np.size(own) > LARGE_ARRAY else own for name, own in contents.arrays.items()
    }
    stamp = Stamp("system", dict(contents.settings), {SIGNATURE: signature})
    save_checked(path, stamp, {**arrays, **more}, storage.restore, force=True)
    path.chmod(0o644)  # its speakers are those of public corpora


def main(folder: Path) -> None:
    embedded = {network: dict(np.load(folder / f"{network}.npz")) for network in FILES}
    data = {network: Rows.load(arrays) for network, arrays in embedded.items()}
    systems = {network: list(user_systems(rows)) for network, rows in data.items()}

    all_systems = [system for own in systems.values() for system in own]
    print(f"With the spaces of {len(all_systems)} small systems, as on another network:")
    for_other_networks = with_doubt(fit_model(list(own_view_trials(all_systems))), all_systems)

    for network, file in FILES.items():
        print(f"With the ready-made space of {network}, on corpora and channels that were left out:")
        judge = fit_judge(data[network], systems[network], DISGUISE_WEIGHTS[network])
        more = storage.stored_model(ready_made.OTHER_NETWORKS, for_other_networks) if file == ready_made.FILE else {}
        contents = storage.stored(judge, fit_voice_model(data[network]))
        save(folder / file.name, contents, str(embedded[network]["signature"]), more)


if __name__ == "__main__":
    with reported():
        main(Path(sys.argv[1]))
