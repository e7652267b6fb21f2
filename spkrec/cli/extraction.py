"""From audio to vectors, with a pretrained network or with i-vectors."""

from dataclasses import fields
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.frontend.settings import FrontEnd
from spkrec.store.shards import Job


@click.command(
    "extract-embeddings", cls=Command, reusable=True, example="spkrec extract-embeddings campplus recordings vectors.h5"
)
@options.vad
@options.family
@options.exact_network
@options.channel
@options.skip_unreadable
@options.check
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("extractor", type=options.EXTRACTOR)
@click.argument("data", type=options.AUDIO)
@click.argument("output", metavar="VECTORS", type=options.OUTPUT)
def extract_embeddings_command(**settings: Any) -> None:
    """Extract a vector for each utterance with a pretrained network.

    EXTRACTOR is campplus, resnet34, the name of an .onnx file in $SPKREC_MODELS, or a path. DATA is a Kaldi data
    directory, a wav.scp, a manifest, a folder of audio or one audio file. VECTORS is HDF5, unless it ends in .npz,
    .ark, .scp, .csv or .txt.
    """
    from spkrec.workflows.extraction.embeddings import extract_to_file

    extract_to_file(**settings)


def front_end_options(function: Any) -> Any:
    for setting in reversed(fields(FrontEnd)):
        name = setting.name.replace("_", "-")
        flags = f"--{name}/--no-{name}" if setting.type is bool else f"--{name}"
        function = click.option(flags, default=setting.default, help=setting.metadata["help"])(function)
    return function


@click.command(
    "extract-mfcc",
    cls=Command,
    writes="features",
    reusable=True,
    example="spkrec extract-mfcc --sample-frequency 16000 --num-mel-bins 30 data/train feats.h5",
)
@front_end_options
@options.channel
@options.skip_unreadable
@click.option("--allow-downsample/--no-allow-downsample", default=True, help="Resample audio that has a higher rate.")
@options.check
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("data", type=options.AUDIO)
@click.argument("feats", type=options.OUTPUT)
def extract_mfcc_command(**settings: Any) -> None:
    """Turn audio into MFCCs with deltas, normalised, voiced frames only.

    DATA is a Kaldi data directory, a wav.scp, a manifest, a folder of audio or one audio file. Switches also take
    Kaldi's form, as in --snip-edges=false.
    """
    from spkrec.workflows.extraction.ivectors import extract_mfcc

    front_end = FrontEnd(**{setting.name: settings.pop(setting.name) for setting in fields(FrontEnd)})
    extract_mfcc(front_end=front_end, **settings)


@click.command("train-ubm", cls=Command, example="spkrec train-ubm --num-gauss 256 feats.h5 ubm.h5")
@click.option(
    "--num-gauss", type=options.COUNT, show_default="from the amount of speech, up to 2048", help="Gaussians."
)
@options.num_iters
@options.exact
@options.seed
@options.step
@options.job
@options.force
@options.num_threads
@options.config
@click.argument("feats", type=options.INPUT)
@click.argument("output", metavar="UBM", type=options.OUTPUT)
def train_ubm_command(num_iters: int | None, step: str | None, job: Job | None, force: bool, **settings: Any) -> None:
    """Train the universal background model (UBM), a diagonal Gaussian mixture.

    It starts on a sample of the frames, and then makes passes over all of them. If you run it again after an
    interruption, it resumes from its last iteration.
    """
    from spkrec.workflows.extraction.em import Schedule
    from spkrec.workflows.extraction.ivectors import train_ubm

    train_ubm(schedule=Schedule(num_iters, step, job, click.get_current_context().meta["reuse"], force), **settings)


@click.command(
    "accumulate-stats",
    cls=Command,
    writes="statistics",
    reusable=True,
    example="spkrec accumulate-stats ubm.h5 feats.h5 stats.h5",
)
@options.exact
@options.job
@options.force
@options.num_threads
@options.config
@click.argument("ubm", type=options.INPUT)
@click.argument("feats", type=options.INPUT)
@click.argument("stats", type=options.OUTPUT)
def accumulate_stats_command(**settings: Any) -> None:
    """Compute each utterance's zero-order and centred first-order statistics."""
    from spkrec.workflows.extraction.ivectors import accumulate_stats

    accumulate_stats(**settings)


@click.command("train-tvm", cls=Command, example="spkrec train-tvm --ivector-dim 100 ubm.h5 stats.h5 tvm.h5")
@click.option(
    "--ivector-dim", type=options.COUNT, show_default="from the number of utterances, up to 600", help="Rank of T."
)
@options.num_iters
@options.seed
@options.step
@options.job
@options.force
@options.num_threads
@options.config
@click.argument("ubm", type=options.INPUT)
@click.argument("stats", type=options.INPUT)
@click.argument("output", metavar="TVM", type=options.OUTPUT)
def train_tvm_command(num_iters: int | None, step: str | None, job: Job | None, force: bool, **settings: Any) -> None:
    """Train the total variability model, which extracts i-vectors.

    If you run it again after an interruption, it resumes from its last iteration.
    """
    from spkrec.workflows.extraction.em import Schedule
    from spkrec.workflows.extraction.ivectors import train_tvm

    train_tvm(schedule=Schedule(num_iters, step, job, click.get_current_context().meta["reuse"], force), **settings)


@click.command(
    "extract-ivectors",
    cls=Command,
    reusable=True,
    example="spkrec extract-ivectors tvm.h5 feats.h5 ivectors.h5",
)
@options.exact
@options.channel
@options.skip_unreadable
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("tvm", type=options.INPUT)
@click.argument("source", metavar="STATS|FEATS|DATA", type=options.AUDIO)
@click.argument("output", metavar="VECTORS", type=options.OUTPUT)
def extract_ivectors_command(**settings: Any) -> None:
    """Extract an i-vector for each utterance, from statistics, features or audio.

    Audio goes through the front end that TVM was trained with. VECTORS is HDF5, unless it ends in .npz, .ark, .scp,
    .csv or .txt.
    """
    from spkrec.workflows.extraction.ivectors import extract_ivectors

    extract_ivectors(**settings)
