"""What compare, verify and identify share."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import click

from spkrec.cli import options

AUDIO = options.File("audio or vectors")


def decision_options(function: Any) -> Any:
    rate = click.option(
        "--false-alarm-rate",
        type=options.PROBABILITY,
        default=0.01,
        help="How often a query by a stranger may be accepted, as a fraction.",
    )
    for option in (options.config, options.num_threads, options.channel, options.as_json, rate):
        function = option(function)
    return function


def print_decisions(decisions: Sequence[Any], as_json: bool, yes: Callable[[Any], str], no: str) -> None:
    from spkrec.reporting.findings import decision_text, shown

    if as_json:
        click.echo(json.dumps(list(map(vars, decisions)), indent=2))
        return
    for decision in decisions:
        click.echo(f"{shown(decision.audio)}: {decision_text(vars(decision), shown(yes(decision)), no)}")
