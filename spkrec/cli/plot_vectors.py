from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import SpkrecError
from spkrec.io.files import write_bytes

CUTS_PER_SPEAKER = 50


@click.command(
    "plot-vectors", cls=Command, example="spkrec plot-vectors --model plda.h5 test.ark test/utt2spk vectors.png"
)
@click.option("--model", type=options.INPUT, help="Also draw the vectors as this back end sees them.")
@click.option(
    "--max-speakers",
    type=click.IntRange(1, 56),
    default=14,
    help=f"Speakers drawn at random, with up to {CUTS_PER_SPEAKER} cuts each.",
)
@options.title
@options.seed
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("picture", type=options.PICTURE)
def command(
    vectors: Path, utt2spk: Path, picture: Path, model: Path | None, max_speakers: int, title: str, seed: int
) -> None:
    """Draw vectors by t-SNE, coloured by speaker. PICTURE is .png, .pdf or .svg."""
    import numpy as np

    from spkrec.backend.scoring import Scorer
    from spkrec.evaluation import plots
    from spkrec.io.models import load_backend
    from spkrec.io.vectors import labelled, read_vectors

    stored = load_backend(model) if model else None
    data, names = labelled(read_vectors(vectors, like=stored), utt2spk)
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(names))[:max_speakers]
    rows = np.concatenate([random.permutation(np.flatnonzero(data.speakers == s))[:CUTS_PER_SPEAKER] for s in chosen])
    if len(np.unique(data.vectors[rows], axis=0)) < 4:
        raise SpkrecError(f"{vectors}: a picture needs four different labelled vectors. Give more.")
    views = {"As given": data.vectors[rows]}
    if stored:
        views["After the model's transform"] = Scorer(stored.model).view(data.vectors[rows])
    figure = plots.speaker_maps(views, [names[speaker] for speaker in data.speakers[rows]], title, seed)
    write_bytes(picture, plots.render(figure, picture.suffix))
