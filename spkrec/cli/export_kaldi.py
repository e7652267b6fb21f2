from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command, require_distinct


@click.command("export-kaldi", cls=Command, example="spkrec export-kaldi adapted.h5 exported")
@options.force
@click.argument("model", type=options.INPUT)
@click.argument("folder", metavar="DIR", type=options.OUTPUT)
def command(model: Path, folder: Path) -> None:
    """Write a back end as Kaldi's files, and print how Kaldi scores with them.

    DIR gets mean.vec, transform.mat and plda.
    """
    from spkrec.store.models import Model
    from spkrec.workflows.kaldi_models import EXPORTED, export_kaldi

    for name in EXPORTED:
        require_distinct(folder / name)
    click.echo(export_kaldi(Model.load(model), folder))
