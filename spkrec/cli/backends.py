"""Training, adapting and exchanging back ends, and scoring with them."""

from pathlib import Path
from typing import Any

import click

from spkrec.backend.methods import METHODS, WITH_LABELS, WITHOUT_LABELS
from spkrec.cli import options
from spkrec.cli.command import Command, require_distinct
from spkrec.store.shards import Job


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
@options.num_iters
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
@options.utt2session
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
@click.argument("output", metavar="MODEL", type=options.OUTPUT)
def train_plda_command(output: Path, force: bool, **settings: Any) -> None:
    """Train a back end: centring, whitening, length normalisation and PLDA.

    VECTORS is HDF5, one of Kaldi's or NumPy's files, or CSV. UTT2SPK may also be a data directory or a manifest.
    """
    from spkrec.reporting.tables import choice_text
    from spkrec.workflows.backends.training import train

    model = train(**settings)
    model.save(output, force)
    if text := choice_text(model.history):
        click.echo(text)


@click.command(
    "adapt-plda",
    cls=Command,
    writes="backend",
    reusable=True,
    example="spkrec adapt-plda --utt2spk new/utt2spk plda.h5 new.ark adapted.h5",
)
@click.option(
    "--utt2spk", type=options.INPUT, help="Speaker labels. Vectors that it does not list count as unlabelled."
)
@options.utt2session
@click.option(
    "--method",
    type=options.MethodName(list(METHODS)),
    show_default="auto. With --alpha or --shrink: interpolate with labels, and recenter without",
    help=f"With labels: {', '.join(WITH_LABELS)}. Without: {', '.join(WITHOUT_LABELS)}. "
    "With or without: auto, or FILE.py:FUNCTION for a method of your own.",
)
@click.option(
    "--alpha",
    type=options.AUTO,
    default="auto",
    help="The in-domain weight. auto chooses on held-out speakers; for coral-plus it is 0.8.",
)
@click.option(
    "--alpha-within",
    type=options.SHARE,
    show_default="--alpha",
    help="A separate weight for the within-class covariance.",
)
@click.option(
    "--shrink",
    type=options.AUTO,
    default="auto",
    help="Shrink both covariances this far; 0 is the plain model. auto chooses or, without labels, keeps the model's.",
)
@options.out_of_domain
@click.option(
    "--within-covar-scale",
    type=options.SHARE,
    show_default="0.75",
    help="For --method kaldi, as in Kaldi's SRE16 recipe.",
)
@click.option("--between-covar-scale", type=options.SHARE, show_default="0.25", help="For --method kaldi.")
@options.num_iters
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("model", type=options.INPUT)
@click.argument("vectors", type=options.VECTORS)
@click.argument("adapted", type=options.OUTPUT)
def adapt_plda_command(adapted: Path, force: bool, **settings: Any) -> None:
    """Adapt a back end to the domain of VECTORS, with or without labels.

    By default it finds speakers among the vectors that have no label, and takes the model that does best on held-out
    speakers: the old one mixed with the new domain's, or one that stays near the cosine. Both are a plain PLDA.
    """
    from spkrec.reporting.tables import choice_text
    from spkrec.workflows.backends.training import adapt

    model = adapt(**settings)
    model.save(adapted, force)
    if text := choice_text(model.history):
        click.echo(text)


@click.command("score", cls=Command, reusable=True, example="spkrec score adapted.h5 enroll.ark test.ark trials scores")
@options.enroll_map
@click.option(
    "--num-utts",
    type=options.VECTORS,
    metavar="LIST",
    help="If ENROLL holds speakers' means: lines of 'speaker count'.",
)
@click.option(
    "--cohort", type=options.VECTORS, metavar="VECTORS", help="S-normalise against these vectors of other speakers."
)
@click.option(
    "--cohort-top", type=click.IntRange(2), help="Adaptive S-norm: use each side's this many highest cohort scores."
)
@options.skip_missing
@options.allow_overlap
@options.nist
@options.nist_year
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("model", metavar="SYSTEM|MODEL|cosine", type=options.File("input", words=("cosine", "default")))
@click.argument("enroll", type=options.VECTORS)
@click.argument("test", type=options.VECTORS)
@click.argument("trials", type=options.INPUT)
@click.argument("output", metavar="SCORES", type=options.OUTPUT)
def score_command(
    output: Path, nist: bool, nist_year: int | None, force: bool, job: Job | None, **settings: Any
) -> None:
    """Score trials with a system, a back end or the plain cosine.

    SCORES is HDF5 if it ends in .h5. Otherwise it has lines of 'enroll test score', in the order of TRIALS, and - is
    the standard output.
    """
    from spkrec.workflows.backends.scoring import save_scores, score

    scored = score(job=job, **settings)
    save_scores(output, scored, nist, force, job, nist_year)
    click.echo(f"scored {len(scored)} trials", err=True)


@click.command(
    "import-kaldi",
    cls=Command,
    writes="backend",
    example="spkrec import-kaldi --mean mean.vec --transform transform.mat plda plda.h5",
)
@click.option(
    "--length-norm-first/--no-length-norm-first",
    default=False,
    help="Whether ivector-normalize-length also comes before the mean, as in Kaldi's sre10 recipe.",
)
@click.option("--mean", type=options.INPUT, help="The mean.vec that is subtracted first.")
@click.option("--transform", type=options.INPUT, help="The transform.mat, linear or affine, that is applied next.")
@click.option("--length-norm/--no-length-norm", default=True, help="Whether ivector-normalize-length comes next.")
@click.option(
    "--normalize-length/--no-normalize-length",
    default=True,
    help="ivector-plda-scoring's option of this name. Off, scores are exact likelihood ratios.",
)
@options.force
@options.config
@click.argument("plda", type=options.INPUT)
@click.argument("output", metavar="MODEL", type=options.OUTPUT)
def import_kaldi_command(output: Path, force: bool, **settings: Any) -> None:
    """Turn Kaldi's back end into a model with the same scores, which can be adapted."""
    from spkrec.workflows.backends.kaldi_models import import_kaldi

    import_kaldi(**settings).save(output, force)


@click.command("export-kaldi", cls=Command, example="spkrec export-kaldi adapted.h5 exported")
@options.force
@click.argument("model", type=options.INPUT)
@click.argument("folder", metavar="DIR", type=options.OUTPUT)
def export_kaldi_command(model: Path, folder: Path, force: bool) -> None:
    """Write a back end as Kaldi's files, and print how Kaldi scores with them.

    DIR gets mean.vec, transform.mat and plda.
    """
    from spkrec.store.models import Model
    from spkrec.workflows.backends.kaldi_models import EXPORTED, export_kaldi

    for name in EXPORTED:
        require_distinct(folder / name)
    click.echo(export_kaldi(Model.load(model), folder, force))
