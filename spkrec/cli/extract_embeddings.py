from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "extract-embeddings", cls=Command, reusable=True, example="spkrec extract-embeddings campplus recordings vectors.h5"
)
@options.vad
@options.family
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
def command(**settings: Any) -> None:
    """Extract a vector for each utterance with a pretrained network.

    EXTRACTOR is campplus, resnet34, the name of an .onnx file in $SPKREC_MODELS, or a path. DATA is a Kaldi data
    directory, a wav.scp, a manifest, a folder of audio or one audio file. VECTORS is HDF5, unless it ends in .npz,
    .ark, .scp, .csv or .txt.
    """
    from spkrec.workflows.extractors import extract_to_file

    extract_to_file(**settings)
