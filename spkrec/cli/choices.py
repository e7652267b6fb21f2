"""Telling the user, and the model file, what a search chose and why."""

from typing import Any

import click

from spkrec.backend.validation import Choice
from spkrec.evaluation.text import as_text


def announce(choice: Choice, start: str) -> dict[str, Any]:
    """Print the choice beside its starting point, called `start`. Return it all for the model's settings."""
    if not choice.tried:
        return {"chosen": choice.setting}
    click.echo(f"Chosen from {len(choice.tried)} settings, on {choice.held_out_speakers} held-out speakers:")
    rows = {start: choice.tried[0], "chosen": (choice.setting, choice.held_out_eer)}
    table = [["", *(name.replace("_", " ") for name in choice.setting), "held-out EER %"]]
    table += [
        [name, *(f"{v:g}" for v in setting.values()), f"{100 * eer:.2f}"] for name, (setting, eer) in rows.items()
    ]
    click.echo(as_text(table))
    return {
        "chosen": choice.setting | {"held_out_eer": choice.held_out_eer},
        "held_out_speakers": choice.held_out_speakers,
        "tried": [setting | {"held_out_eer": eer} for setting, eer in choice.tried],
    }
