from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import concerning
from spkrec.resources import require_memory


@click.command(
    "train-plda",
    cls=Command,
    writes="backend",
    reusable=True,
    example="spkrec train-plda train.ark train/utt2spk plda.h5",
)
@click.option(
    "--model",
    type=click.Choice(["splda", "two-cov", "full", "cosine"]),
    default="splda",
    help="Simplified PLDA, the two-covariance model, PLDA with a session subspace, or the cosine.",
)
@click.option("--rank", type=options.COUNT, show_default="400, or what the data supports", help="Speaker subspace.")
@click.option(
    "--session-rank",
    type=options.COUNT,
    show_default="150, or what the data supports",
    help="Session subspace of --model full.",
)
@options.num_iters(10)
@click.option(
    "--whiten-on",
    type=options.VECTORS,
    metavar="VECTORS",
    help="Whiten like these in-domain vectors, and score about their mean.",
)
@click.option("--lda/--no-lda", default=False, help="Apply LDA, by default to half the dimensions.")
@click.option("--lda-dim", type=options.COUNT, help="Apply LDA to this many dimensions.")
@click.option("--wccn/--no-wccn", default=False, help="Normalise the within-class covariance.")
@click.option("--length-norm/--no-length-norm", default=True, help="Scale every vector to one length.")
@click.option(
    "--shrink",
    type=options.AUTO,
    default="auto",
    help="From the plain model (0) to the centred cosine (1). auto chooses on held-out speakers.",
)
@options.seed
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("output", metavar="MODEL", type=options.OUTPUT)
def command(
    vectors: Path, utt2spk: Path, output: Path, whiten_on: Path | None, shrink: float | None, seed: int, **settings: Any
) -> None:
    """Train a back end: centring, whitening, length normalisation and PLDA.

    VECTORS is HDF5, a Kaldi .ark or .scp, or an .npz with 'ids' and 'vectors'.
    """
    from spkrec.backend import tuning
    from spkrec.backend.training import Design
    from spkrec.cli.choices import announce
    from spkrec.io.archive import common_lineage
    from spkrec.io.models import save_backend
    from spkrec.io.vectors import labelled, read_vectors

    training = read_vectors(vectors)
    in_domain = read_vectors(whiten_on, like=training) if whiten_on else None
    data, _ = labelled(training, utt2spk)
    matrices = 40 if shrink is not None else 200
    require_memory(
        training.values.nbytes + 8 * matrices * training.dim**2, f"training on {vectors}", "Use fewer dimensions."
    )
    design = Design(**settings)
    with concerning(f"{vectors} with {utt2spk}"):
        model, choice = tuning.train(data, design, shrink, in_domain.values if in_domain else None, seed)
    history = asdict(design) | {"whiten_on": bool(whiten_on), "vector_scale": (in_domain or training).scale}
    history |= {"seed": seed} | announce(choice, "plain")
    save_backend(output, model, history, common_lineage(training, in_domain or training))
