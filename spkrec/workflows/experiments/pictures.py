"""A picture of vectors, coloured by speaker."""

from pathlib import Path

import numpy as np

from spkrec.backend.scoring import Scorer
from spkrec.errors import SpkrecError
from spkrec.reporting.files import write_figure
from spkrec.workflows.inputs import as_labels, as_model, as_vectors

UTTERANCES_PER_SPEAKER = 50


def plot_vectors(
    vectors: Path,
    utt2spk: Path,
    picture: Path,
    model: Path | None = None,
    max_speakers: int = 14,
    title: str = "",
    seed: int = 0,
    force: bool = False,
) -> None:
    from spkrec.reporting.plots import speaker_maps

    stored = as_model(model) if model else None
    loaded = as_vectors(vectors, like=stored)
    data, names = as_labels(utt2spk, {}, loaded).join(loaded)
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(names))[:max_speakers]
    rows = np.concatenate(
        [random.permutation(np.flatnonzero(data.speakers == s))[:UTTERANCES_PER_SPEAKER] for s in chosen]
    )
    if len(np.unique(data.vectors[rows], axis=0)) < 4:
        raise SpkrecError(f"{vectors}: a picture needs four different labelled vectors. Give more.")
    views = {"As given": data.vectors[rows]}
    if stored:
        views["After the model's transform"] = Scorer(stored.for_dim(loaded.dim).backend).view(data.vectors[rows])
    write_figure(
        picture, speaker_maps(views, [names[speaker] for speaker in data.speakers[rows]], title, seed), force=force
    )
