from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.cli.deciding import AUDIO, decision_options, print_decisions


@click.command("identify", cls=Command, example="spkrec identify system.h5 people.h5 call.wav")
@decision_options
@click.argument("system", type=options.INPUT)
@click.argument("gallery", type=options.INPUT)
@click.argument("audio", type=AUDIO, nargs=-1, required=True)
def command(as_json: bool, **settings: Any) -> None:
    """Say who in the gallery speaks in a recording, or that nobody does."""
    from spkrec.workflows.decisions import identify

    print_decisions(identify(**settings), as_json, lambda decision: decision.name or "", "nobody")
