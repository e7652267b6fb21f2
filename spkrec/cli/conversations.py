"""Who spoke when."""

import json
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.store.files import is_stream

system = click.option(
    "--system", type=options.SYSTEM, default="default", help="Use a system that was built on your audio."
)
gallery = click.option("--gallery", type=options.INPUT, help="Give the people in it their names.")


@click.command(
    "diarize",
    cls=Command,
    reusable=True,
    shard_suffix=".rttm",
    example="spkrec diarize call.wav call.rttm\nspkrec diarize --system system.h5 --gallery people.h5 calls calls.rttm",
)
@system
@gallery
@options.false_alarm_rate
@click.option("--num-speakers", type=options.COUNT, show_default="found for each recording", help="How many speak.")
@click.option("--max-speakers", type=options.COUNT, help="At most so many speak in one recording.")
@click.option("--plot", type=options.PICTURE, help="Draw the timeline: .png, .pdf or .svg.")
@options.channel
@options.skip_unreadable
@options.as_json
@options.check
@options.job
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("data", metavar="AUDIO|DATA", type=options.RECORDINGS)
@click.argument("output", metavar="RTTM", type=options.OUTPUT)
def diarize_command(as_json: bool, **settings: Any) -> None:
    """Find who spoke when, and write it as RTTM.

    DATA is a folder of audio, a Kaldi data directory or a manifest. A file's name without its suffix is its name in
    RTTM. Channels that hold different people are heard separately. --json prints each recording's voices,
    with their turns, seconds and vectors.
    """
    from spkrec.reporting.findings import speakers_text, voices_record
    from spkrec.workflows.conversations.diarizing import diarize

    is_output_printed = is_stream(settings["output"])
    if as_json and is_output_printed:
        raise click.UsageError("--json and RTTM cannot both go to standard output. Give a file as RTTM.")
    found = diarize(with_vectors=as_json, **settings)
    if as_json:
        click.echo(json.dumps([voices_record(recording, voices) for recording, voices in found.items()]))
        return
    for recording, voices in found.items():
        click.echo(speakers_text(recording, voices), err=is_output_printed)


@click.command(
    "link-speakers",
    cls=Command,
    reusable=True,
    example="spkrec link-speakers episodes.rttm episodes linked.rttm\n"
    "spkrec link-speakers --names names.csv linked.rttm episodes named.rttm",
)
@system
@gallery
@options.false_alarm_rate
@click.option(
    "--names", type=options.INPUT, help="Your corrections: a table with the columns recording, label and name."
)
@options.as_json
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("rttm", type=options.INPUT)
@click.argument("audio", metavar="AUDIO|DATA", type=options.RECORDINGS)
@click.argument("output", metavar="OUT_RTTM", type=options.OUTPUT)
def link_speakers_command(as_json: bool, **settings: Any) -> None:
    """Give each person one label in all the recordings.

    RTTM may come from any program, and may be a folder of .rttm files. If it holds an earlier result of this command,
    those people keep their labels.
    """
    from spkrec.reporting.findings import person_text
    from spkrec.workflows.conversations.linking import link_speakers

    people = link_speakers(**settings)
    text = json.dumps(people, indent=2) if as_json else "\n".join(map(person_text, people))
    click.echo(text, err=is_stream(settings["output"]))


@click.command("review-speakers", cls=Command, example="spkrec review-speakers linked.rttm episodes people.html")
@system
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("rttm", type=options.INPUT)
@click.argument("audio", metavar="AUDIO|DATA", type=options.RECORDINGS)
@click.argument("output", metavar="PAGE.html", type=options.File("output", (".html", ".htm")))
def review_speakers_command(**settings: Any) -> None:
    """Write a page on which you listen to people, name them and correct them.

    RTTM is what link-speakers wrote. The page needs no server and no network. It saves the table that link-speakers
    takes as --names. It holds voices, so only you can read the file.
    """
    from spkrec.workflows.conversations.reviewing import review_speakers

    click.echo(review_speakers(**settings))


@click.command("label-transcript", cls=Command, example="spkrec label-transcript named.rttm episode1.json episode1.vtt")
@click.option("--recording", metavar="ID", show_default="the only one, or the transcript's name", help="Which of RTTM.")
@options.force
@options.config
@click.argument("rttm", type=options.INPUT)
@click.argument("transcript", type=options.INPUT)
@click.argument("output", metavar="OUT", type=options.File("output", (".srt", ".vtt", ".json", ".txt")))
def label_transcript_command(**settings: Any) -> None:
    """Add speakers to a transcript that another program made.

    TRANSCRIPT is SRT, WebVTT, or the JSON of Whisper or whisperX. If it has times for words, a segment is split where
    the speaker changes. OUT ends in .srt, .vtt, .json or .txt.
    """
    from spkrec.workflows.conversations.transcripts import label_transcript

    label_transcript(**settings)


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
@click.option(
    "--linked", is_flag=True, help="A label must mean one person in all the recordings. It gives no intervals."
)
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
    from spkrec.workflows.conversations.errors import evaluate_diarization

    summaries = evaluate_diarization(**settings)
    if as_json:
        click.echo(json.dumps(summaries, indent=2))
        return
    click.echo("\n\n".join(f"{title}\n{as_text(table)}" for title, table in diarization_tables(summaries).items()))
