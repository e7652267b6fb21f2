import json
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command("audit-labels", cls=Command, example="spkrec audit-labels vectors.h5 data/utt2spk")
@options.system
@options.as_json
@options.columns
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
def command(as_json: bool, **settings: Any) -> None:
    """List the labels that seem wrong, with the clearest first.

    It finds utterances of somebody else, two speakers who are one person, and a speaker who is two people.
    """
    from spkrec.reporting.findings import finding_text
    from spkrec.workflows.labelling import audit_labels

    findings = audit_labels(**settings)
    lines = [f"{finding['strength']:.2f}  {finding_text(finding)}" for finding in findings]
    click.echo(json.dumps(findings, indent=2) if as_json else "\n".join(lines) or "No label seems wrong.")
