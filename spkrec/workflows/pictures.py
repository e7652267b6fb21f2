"""Writing pictures, tables and pages. Each may replace only an earlier one of ours."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spkrec.backend.scoring import Scorer
from spkrec.errors import SpkrecError
from spkrec.reporting.tables import Table, as_tsv
from spkrec.store.files import head, write_bytes, write_lines
from spkrec.workflows.inputs import as_labels, as_model, as_vectors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UTTERANCES_PER_SPEAKER = 50


def write_figure(path: Path, figure: "Figure") -> None:
    from spkrec.reporting.plots import render

    write_bytes(path, render(figure, path.suffix), lambda old: b"Matplotlib" in head(old, 1 << 24))


def write_table(path: Path, table: Table) -> None:
    lines = as_tsv(table)
    write_lines(path, lines, lambda old: head(old).split(b"\t")[:2] == lines[0].encode().split(b"\t")[:2])


def write_page(path: Path, page: str) -> None:
    from spkrec.reporting.pages import PAGE_START

    write_bytes(path, page.encode(errors="replace"), lambda old: head(old).startswith(PAGE_START.encode()))


def plot_vectors(
    vectors: Path,
    utt2spk: Path,
    picture: Path,
    model: Path | None = None,
    max_speakers: int = 14,
    title: str = "",
    seed: int = 0,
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
    write_figure(picture, speaker_maps(views, [names[speaker] for speaker in data.speakers[rows]], title, seed))
