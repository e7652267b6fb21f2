"""Data directories, trial lists and labels."""

import json
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "make-data",
    cls=Command,
    example="spkrec make-data recordings/train data/train\nspkrec make-data --rttm calls.rttm calls data/voices",
)
@click.option(
    "--speaker-level",
    type=click.IntRange(0),
    show_default="1, or 0 for a flat folder",
    help="How many folders down the speakers' folders are. 0 gives no labels.",
)
@click.option("--both-channels", is_flag=True, help="Take each side of a stereo call as an utterance with no label.")
@click.option(
    "--rttm",
    type=options.INPUT,
    help="Take each voice of each recording as an utterance with no label. AUDIO may then be a data directory too.",
)
@click.option(
    "--linked", is_flag=True, help="With --rttm: its labels hold in all recordings, so they are the speakers."
)
@options.force
@options.config
@click.argument("audio", metavar="AUDIO", type=options.AUDIO)
@click.argument("output", metavar="DATA", type=options.OUTPUT)
def make_data_command(
    rttm: Path | None, linked: bool, speaker_level: int | None, both_channels: bool, **settings: Any
) -> None:
    """Make a Kaldi data directory from a folder with one subfolder for each speaker.

    The folders inside a speaker's folder are that speaker's sessions. An utterance's id is its path within AUDIO,
    with the speaker first, and with _ for spaces, commas, semicolons and quotes.
    """
    from spkrec.workflows.datasets.directories import make_data
    from spkrec.workflows.files.describing import summarise

    if rttm and (both_channels or speaker_level is not None):
        raise click.UsageError("--rttm says who speaks, so leave out --speaker-level and --both-channels.")
    if linked and not rttm:
        raise click.UsageError("--linked is about the labels of an RTTM. Add --rttm.")
    if rttm:
        from spkrec.workflows.datasets.voices import make_voice_data

        data = make_voice_data(rttm, linked=linked, **settings)
    else:
        data = make_data(speaker_level=speaker_level, both_channels=both_channels, **settings)
    click.echo("\n".join(summarise(data)))


@click.command("make-trials", cls=Command, example="spkrec make-trials data/test trials")
@click.option(
    "--num-trials", type=click.IntRange(2), show_default="100000", help="At most this many, half of them targets."
)
@click.option("--all", "all_pairs", is_flag=True, help="List every pair, which measures low false-alarm rates best.")
@options.utt2session
@options.seed
@options.columns
@options.force
@options.config
@click.argument("utt2spk", metavar="DATA|UTT2SPK", type=options.INPUT)
@click.argument("output", metavar="TRIALS", type=options.OUTPUT)
def make_trials_command(**settings: Any) -> None:
    """Draw a balanced trial list among one set of utterances.

    Trials are spread evenly over the speakers, and compare only utterances from two sessions. Give the set's vectors
    to 'score' as both ENROLL and TEST.
    """
    from spkrec.workflows.datasets.directories import make_trials

    make_trials(**settings)


@click.command("combine-data", cls=Command, example="spkrec combine-data data/clean data/telephone data/both")
@click.option(
    "--same-speakers/--different-speakers",
    default=None,
    help="Whether a speaker's name in two inputs is one person. If it is not, every name gets the prefix set1-, set2- "
    "and so on.",
)
@options.columns
@options.force
@click.argument("inputs", metavar="DATA...", type=options.AUDIO, nargs=-1, required=True)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def combine_data_command(inputs: tuple[Path, ...], output: Path, same_speakers: bool | None, force: bool) -> None:
    """Join data directories, manifests or folders of audio into one data directory.

    A speaker's name in two inputs is one person if they share that speaker's recordings, as changed copies do.
    Otherwise you must say whether it is. An utterance id that is in two inputs is refused.
    """
    from spkrec.workflows.datasets.directories import combine_data
    from spkrec.workflows.files.describing import summarise

    click.echo("\n".join(summarise(combine_data(inputs, output, same_speakers, force))))


@click.command("split-data", cls=Command, example="spkrec split-data --speakers 40 data/all data/train data/test")
@click.option("--speakers", type=options.COUNT, metavar="N", show_default="half", help="How many go to FIRST.")
@options.seed
@options.columns
@options.force
@options.config
@click.argument("path", metavar="DATA", type=options.AUDIO)
@click.argument("first", type=options.OUTPUT)
@click.argument("second", type=options.OUTPUT)
def split_data_command(**settings: Any) -> None:
    """Split a data directory at random, with no speaker on both sides."""
    from spkrec.workflows.datasets.directories import split_data

    for side, part in zip(("first", "second"), split_data(**settings), strict=True):
        click.echo(f"{settings[side]}: {len(part.utterances)} utterances of {len(part.speakers)} speakers")


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
DECIBELS = options.Number(-30, 100)


@click.command(
    "augment-data", cls=Command, example="spkrec augment-data --telephone --noise noises data/clean data/phone"
)
@click.option("--telephone", is_flag=True, help="Keep 300 to 3,400 Hz, and pass mu-law, GSM, Opus or G.723.1.")
@click.option("--noise", type=FOLDER, metavar="DIR", help="Add one of the noises in this folder.")
@click.option("--reverb", type=FOLDER, metavar="DIR", help="Apply one of the impulse responses in this folder.")
@click.option(
    "--snr",
    type=(DECIBELS, DECIBELS),
    default=(5, 20),
    metavar="LOW HIGH",
    help="The range of the speech's level above the noise, in dB.",
)
@options.channel
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("path", metavar="DATA", type=options.AUDIO)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def augment_data_command(**settings: Any) -> None:
    """Copy recordings through a telephone channel, noise or reverberation.

    Each utterance gets one copy, with all the changes that you ask for. A copy keeps the speaker and the session of its
    original, so the two never meet in a trial. OUT holds only the copies; 'spkrec combine-data' joins both.
    """
    from spkrec.workflows.datasets.augmenting import augment_data
    from spkrec.workflows.files.describing import summarise

    click.echo("\n".join(summarise(augment_data(**settings))))


@click.command("cluster", cls=Command, example="spkrec cluster vectors.h5 guessed.utt2spk")
@click.option("--min-speakers", type=options.COUNT, default=1, help="There are at least so many speakers.")
@click.option("--max-speakers", type=options.COUNT, help="There are at most so many speakers.")
@options.system
@options.seed
@options.force
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("output", metavar="UTT2SPK", type=options.OUTPUT)
def cluster_command(**settings: Any) -> None:
    """Guess speaker labels for unlabelled vectors."""
    from spkrec.workflows.datasets.labelling import write_clusters

    write_clusters(**settings)


@click.command("audit-labels", cls=Command, example="spkrec audit-labels vectors.h5 data/utt2spk")
@options.system
@options.as_json
@options.columns
@options.num_threads
@options.config
@click.argument("vectors", type=options.VECTORS)
@click.argument("utt2spk", type=options.INPUT)
def audit_labels_command(as_json: bool, **settings: Any) -> None:
    """List the labels that seem wrong, with the clearest first.

    It finds utterances of somebody else, two speakers who are one person, and a speaker who is two people.
    """
    from spkrec.reporting.findings import finding_text
    from spkrec.workflows.datasets.labelling import audit_labels

    findings = audit_labels(**settings)
    lines = [f"{finding['strength']:.2f}  {finding_text(finding)}" for finding in findings]
    click.echo(json.dumps(findings, indent=2) if as_json else "\n".join(lines) or "No label seems wrong.")
