"""Who spoke when."""

import json
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.store.files import is_stream


@click.command(
    "diarize",
    cls=Command,
    reusable=True,
    shard_suffix=".rttm",
    example="spkrec diarize call.wav call.rttm\nspkrec diarize --system system.h5 --gallery people.h5 calls calls.rttm",
)
@click.option("--system", type=options.SYSTEM, default="default", help="One that was built on your audio does better.")
@click.option("--gallery", type=options.INPUT, help="Give the people in it their names.")
@options.false_alarm_rate
@click.option("--num-speakers", type=options.COUNT, show_default="found for each recording", help="How many speak.")
@click.option("--max-speakers", type=options.COUNT, help="At most so many speak in one recording.")
@click.option("--plot", type=options.PICTURE, help="Draw the timeline: .png, .pdf or .svg.")
@options.channel
@options.skip_unreadable
@options.check
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("data", metavar="AUDIO|DATA", type=options.RECORDINGS)
@click.argument("output", metavar="RTTM", type=options.OUTPUT)
def diarize_command(**settings: Any) -> None:
    """Find who spoke when, and write it as RTTM.

    DATA is a folder of audio, a Kaldi data directory or a manifest. A file's name without its suffix is its name in
    RTTM. Channels that hold different people are heard separately.
    """
    from spkrec.reporting.findings import speakers_text
    from spkrec.workflows.extraction.conversations import diarize

    for recording, own in diarize(**settings).items():
        # The summary must not spoil an RTTM that goes to standard output.
        click.echo(speakers_text(recording, own), err=is_stream(settings["output"]))


@click.command(
    "evaluate-diarization", cls=Command, example="spkrec evaluate-diarization --collar 0.25 reference.rttm calls.rttm"
)
@click.option(
    "--collar",
    type=options.Number(0),
    default=0.0,
    help="Seconds that are not scored on each side of the reference's boundaries. The JER has no collar.",
)
@click.option("--uem", type=options.INPUT, help="Score only these parts: lines of 'recording channel start end'.")
@click.option("--skip-overlap", is_flag=True, help="Leave out of the DER where the reference has several speakers.")
@click.option(
    "--bootstrap",
    type=click.IntRange(0, 10_000),
    default=500,
    help="Resamplings of the recordings, for 95% intervals; 0 for none.",
)
@options.as_json
@options.seed
@options.config
@click.argument("reference", type=options.INPUT)
@click.argument("results", metavar="RTTM...", type=options.INPUT, nargs=-1, required=True)
def evaluate_diarization_command(as_json: bool, **settings: Any) -> None:
    """Measure the diarization and Jaccard error rates (DER and JER).

    REFERENCE and each RTTM is a file, or a folder of .rttm files. Each later result is compared with the first.
    """
    from spkrec.reporting.tables import as_text, diarization_tables
    from spkrec.workflows.experiments.diarization_errors import evaluate_diarization

    summaries = evaluate_diarization(**settings)
    if as_json:
        click.echo(json.dumps(summaries, indent=2))
        return
    click.echo("\n\n".join(f"{title}\n{as_text(table)}" for title, table in diarization_tables(summaries).items()))
