"""Train the ready-made system on what embed.py wrote. Usage: train.py VECTORS OTHER_VECTORS SYSTEM

The space learns to ignore channels, because each speaker is heard through many. The model of strangers learns from
corpora and channels that are left out of the space in turn. OTHER_VECTORS are those of a second network. The model
for systems without a second opinion learns from both networks.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from doubt import with_doubt
from fitting import CellPairs, fit_model
from rows import Rows
from users import own_view_trials, user_systems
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
from spkrec.store.contents import save_checked
from spkrec.system import ready_made, storage

# These three were chosen on corpora and channels that were left out, and on the real audio of docs/results.md.
WITHIN_PRIOR = 300  # the simulated copies of one recording say much less than as many real recordings would
DISGUISE_WEIGHT, CELL_WEIGHT = 10, 1  # of what a recording shares with its disguises, and with its cell
CHANNEL_HALVES = 2
# It decides on single words too, so it needs as little speech as a system that was built on them.
WORD_SECONDS = 0.6


def fit_space(data: Rows, chosen: Array) -> Space:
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
    return Space.fit(everybody, WITHIN_PRIOR, DISGUISE_WEIGHT * with_disguises + CELL_WEIGHT * with_cell)


def left_out_trials(data: Rows, limits: RecordingLimits) -> Iterator[CellPairs]:
    """Each cell, in a space that has met neither its corpus nor its channel."""
    random = np.random.default_rng(0)
    halves = np.where(data.channels > 0, data.channels, data.cells) % CHANNEL_HALVES
    for corpus, half in product(np.unique(data.corpora), range(CHANNEL_HALVES)):
        is_other = (data.corpora != corpus) & ((data.channels == 0) | (halves != half))
        view = ReadyMadeView(fit_space(data, is_other), limits.log_length)
        for cell in data.each_cell((data.corpora == corpus) & (halves == half)):
            yield CellPairs.of(data, view, data.within(cell))
            yield CellPairs.of(data, view, data.across_channels(cell, random))


def main(source: Path, other_source: Path, output: Path) -> None:
    arrays = dict(np.load(source))
    data = Rows.load(arrays)
    vectors = data.embeddings.vectors
    limits = RecordingLimits.of(vectors, data.embeddings.seconds)
    space = fit_space(data, np.ones(len(vectors), bool))

    systems = list(user_systems(data))
    print("With the ready-made space, on corpora and channels that were left out:")
    model = fit_model(list(left_out_trials(data, limits)))
    corpora = np.unique(data.corpora)
    views = {corpus: ReadyMadeView(fit_space(data, data.corpora != corpus), limits.log_length) for corpus in corpora}
    model = with_doubt(model, systems, views)
    systems += user_systems(Rows.load(dict(np.load(other_source))))
    print(f"With the spaces of {len(systems)} small systems, as on another network:")
    for_other_networks = fit_model(list(own_view_trials(systems)))
    for_other_networks = with_doubt(for_other_networks, systems)

    scale = Vectors(list(map(str, range(len(vectors)))), vectors).scale
    domain = Domain(calibrated=False, median_seconds=WORD_SECONDS, vector_scale=scale)
    fusion = Fusion(Describer(space, limits), Weights.of_adapted_cosine())
    judge = Judge(fusion, domain, model, ReadyMadeView(space, limits.log_length), thresholds=None, familiarity=None)
    contents = storage.stored(judge, fit_voice_model(data))
    stamp = Stamp("system", dict(contents.settings), {SIGNATURE: str(arrays["signature"])})
    more = storage.stored_model(ready_made.OTHER_NETWORKS, for_other_networks)
    save_checked(output, stamp, {**contents.arrays, **more}, storage.restore, force=True)
    output.chmod(0o644)  # its speakers are those of public corpora


if __name__ == "__main__":
    with reported():
        main(*map(Path, sys.argv[1:]))
