from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.cli.deciding import AUDIO, decision_options, print_decisions

REJECTED, NO_DECISION = 3, 4


@click.command("verify", cls=Command, example="spkrec verify system.h5 people.h5 Anna call.wav")
@decision_options
@click.argument("system", type=options.INPUT)
@click.argument("gallery", type=options.INPUT)
@click.argument("name")
@click.argument("audio", type=AUDIO, nargs=-1, required=True)
def command(as_json: bool, **settings: Any) -> None:
    """Say whether a recording is of the person NAME.

    The exit status is 0 if every AUDIO is accepted, 3 if one is rejected, and otherwise 4 if one has too little speech.
    An error gives 1 or 2.
    """
    from spkrec.workflows.decisions import verify

    decisions = verify(**settings)
    print_decisions(decisions, as_json, lambda _: "accepted", "rejected")
    statuses = [NO_DECISION if decision.llr is None else REJECTED for decision in decisions if not decision.accept]
    click.get_current_context().exit(min(statuses, default=0))
