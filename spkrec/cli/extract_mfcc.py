from dataclasses import fields
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.frontend.settings import FrontEnd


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
def command(**settings: Any) -> None:
    """Turn audio into MFCCs with deltas, normalised, voiced frames only.

    DATA is a Kaldi data directory, a wav.scp, a manifest, a folder of audio or one audio file. Switches also take
    Kaldi's form, as in --snip-edges=false.
    """
    from spkrec.workflows.ivectors import extract_mfcc

    front_end = FrontEnd(**{setting.name: settings.pop(setting.name) for setting in fields(FrontEnd)})
    extract_mfcc(front_end=front_end, **settings)
