from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.cli.deciding import AUDIO, decision_options, print_decisions


@click.command("compare", cls=Command, example="spkrec compare system.h5 monday.wav friday.wav")
@decision_options
@click.argument("system", type=options.INPUT)
@click.argument("first", metavar="AUDIO", type=AUDIO)
@click.argument("second", metavar="AUDIO", type=AUDIO)
def command(as_json: bool, **settings: Any) -> None:
    """Say whether two recordings have the same speaker."""
    from spkrec.workflows.decisions import compare

    print_decisions(compare(**settings), as_json, lambda _: "the same speaker", "not shown to be the same speaker")
