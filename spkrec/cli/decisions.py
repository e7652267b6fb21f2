"""Building a system, and deciding with it."""

import json
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command


@click.command(
    "build-system",
    cls=Command,
    writes="system",
    reusable=True,
    example="spkrec build-system recordings system.h5\nspkrec build-system --utt2spk labels vectors.npz system.h5",
)
@click.option(
    "--extractor",
    type=options.EXTRACTOR,
    metavar="NAME|FILE",
    show_default="campplus for audio, and none for vectors",
    help="A pretrained network or an i-vector extractor. For vectors, name the one that made them, and the system "
    "will take audio.",
)
@click.option("--utt2spk", type=options.INPUT, show_default="those of DATA", help="Labels, for all utterances or some.")
@options.utt2session
@click.option("--start", type=options.INPUT, metavar="MODEL", help="An old domain's back end, to adapt and fuse.")
@click.option("--report", type=options.File("output", (".html", ".htm")), help="Also write the findings as a page.")
@options.vad
@options.family
@options.exact_network
@options.channel
@options.skip_unreadable
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("data", metavar="DATA|VECTORS", type=options.File("recordings or vectors"))
@click.argument("output", metavar="SYSTEM", type=options.OUTPUT)
def build_system_command(output: Path, report: Path | None, force: bool, **settings: Any) -> None:
    """Build a calibrated system on your own recordings, with or without labels.

    DATA is a folder of audio, a Kaldi data directory or a manifest. A folder for each speaker gives labels, and the
    folders inside it are sessions. SYSTEM is one file. Only you can read it, because it can tell whom it was built on.
    """
    from spkrec.workflows.decisions.building import build
    from spkrec.workflows.decisions.material import Extraction

    extraction = Extraction(**{field.name: settings.pop(field.name) for field in fields(Extraction)})
    outcome = build(extraction=extraction, **settings)
    outcome.save(output, report, force)
    click.echo("\n\n".join(click.wrap_text(paragraph, 110) for paragraph in outcome.text))


AUDIO = options.File("audio or vectors")


def decision_options(function: Any) -> Any:
    for option in (options.config, options.num_threads, options.channel, options.as_json, options.false_alarm_rate):
        function = option(function)
    return function


REJECTED, NO_DECISION = 3, 4  # exit statuses


def exit_by(decisions: Iterable[Any]) -> None:
    """A script's `if` must pass only when every answer is a yes."""
    statuses = [REJECTED if own.status == "rejected" else NO_DECISION for own in decisions if not own.accept]
    click.get_current_context().exit(min(statuses, default=0))


def _voice_numbers(text: str) -> int | tuple[int, int]:
    numbers = [options.COUNT(number) for number in text.split(",")]
    if len(numbers) > 2:
        raise ValueError(text)
    return numbers[0] if len(numbers) == 1 else (numbers[0], numbers[1])


def print_decisions(decisions: Iterable[Any], as_json: bool, yes: Callable[[Any], str], no: str) -> None:
    """Each is printed as soon as it is ready."""
    from spkrec.reporting.findings import decision_text, rate_text, shown, times_text

    if as_json:
        print_json_list(map(asdict, decisions))
        return
    for decision in decisions:
        for voice in decision.voices or [decision]:
            when = f", {times_text(voice.times, voice.channel)}" if voice.times else ""
            click.echo(f"{shown(voice.audio)}{when}: {decision_text(vars(voice), shown(yes(voice)), no)}")
            for candidate in voice.nearest:
                click.echo(f"  {candidate.llr:6.2f}  {shown(candidate.name)}: {rate_text(candidate.stranger_rate)}")


def print_json_list(items: Iterable[object]) -> None:
    """What was printed is a whole list, also if an error ends it early."""
    has_begun = False
    try:
        for item in items:
            click.echo(("," if has_begun else "[") + "\n" + textwrap.indent(json.dumps(item, indent=2), "  "), nl=False)
            has_begun = True
    finally:
        if has_begun:
            click.echo("\n]")
    if not has_begun:
        click.echo("[]")


@click.command(
    "compare",
    cls=Command,
    example="spkrec compare monday.wav friday.wav\nspkrec compare system.h5 monday.wav friday.wav",
)
@click.option(
    "--voice",
    type=options.Parsed("N|N,M", "N or N,M, from 1", _voice_numbers),
    help="Take voice N of both recordings, or voice N of the first and voice M of the second. They count from 1.",
)
@decision_options
@click.argument(
    "files", metavar="[SYSTEM] AUDIO AUDIO", type=options.File("audio or vectors", words=("default",)), nargs=-1
)
def compare_command(as_json: bool, files: tuple[Path, ...], **settings: Any) -> None:
    """Say whether two recordings have the same speaker.

    Without SYSTEM, it uses the ready-made system. The word default stands for that system in every command.
    The exit status is 0 for the same speaker, 3 for a no, and 4 if it cannot tell. An error gives 1 or 2.
    """
    from spkrec.workflows.decisions.answering import compare

    if len(files) not in (2, 3):
        raise click.UsageError(f"expected two recordings, perhaps after a system, but got {len(files)} files.")
    system, first, second = files if len(files) == 3 else (Path("default"), *files)
    decisions = compare(system, first, second, **settings)
    print_decisions(decisions, as_json, lambda _: "the same speaker", "different speakers")
    exit_by(decisions)


@click.command("enroll", cls=Command, example="spkrec enroll system.h5 Anna anna1.wav anna2.wav people.h5")
@click.option("--force", is_flag=True, help="Enrol a recording even if it is more likely somebody else's.")
@click.option("--voice", type=options.COUNT, help="Take this voice of each recording. They count from 1.")
@options.channel
@options.num_threads
@options.config
@click.argument("system", type=options.SYSTEM)
@click.argument("name")
@click.argument("audio", type=AUDIO, nargs=-1, required=True)
@click.argument("gallery", type=options.OUTPUT)
def enroll_command(name: str, **settings: Any) -> None:
    """Add recordings of a person to a gallery.

    GALLERY is created if it does not exist. It is biometric data, and only you can read it.
    """
    from spkrec.reporting.findings import shown
    from spkrec.workflows.decisions.answering import enroll

    count = enroll(name=name, **settings)
    click.echo(f"{shown(name)} is enrolled with {count} recording{'s' * (count > 1)}")


@click.command("verify", cls=Command, example="spkrec verify system.h5 people.h5 Anna call.wav")
@decision_options
@click.argument("system", type=options.SYSTEM)
@click.argument("gallery", type=options.INPUT)
@click.argument("name")
@click.argument("audio", type=AUDIO, nargs=-1, required=True)
def verify_command(as_json: bool, **settings: Any) -> None:
    """Say whether the person NAME speaks in a recording.

    Each voice of a recording is judged. The exit status is 0 if every AUDIO is accepted, 3 if one is rejected, and
    otherwise 4 if it cannot tell for one. An error gives 1 or 2.
    """
    from spkrec.workflows.decisions.answering import verify

    decisions = verify(**settings)
    print_decisions(decisions, as_json, lambda _: "accepted", "rejected")
    exit_by(decisions)


@click.command(
    "identify",
    cls=Command,
    example="spkrec identify system.h5 people.h5 call.wav\nspkrec identify --top 3 --json system.h5 people.h5 calls",
)
@click.option("--top", type=click.IntRange(0), default=0, help="Also show so many of the nearest people.")
@options.skip_unreadable
@options.columns
@decision_options
@click.argument("system", type=options.SYSTEM)
@click.argument("gallery", type=options.INPUT)
@click.argument("audio", metavar="AUDIO|DATA...", type=AUDIO, nargs=-1, required=True)
def identify_command(as_json: bool, **settings: Any) -> None:
    """Say who in the gallery speaks in a recording, or that nobody does.

    Each voice of a recording is judged. DATA is a folder of audio, a Kaldi data directory or a manifest. Answers are
    printed as they are ready.
    """
    from spkrec.workflows.decisions.answering import identify

    print_decisions(identify(**settings), as_json, lambda decision: decision.name or "", "nobody")


@click.command("forget", cls=Command, example="spkrec forget Anna people.h5")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.argument("gallery", type=options.INPUT)
def forget_command(names: tuple[str, ...], gallery: Path) -> None:
    """Remove people from a gallery, and leave no trace of them in its file."""
    from spkrec.workflows.decisions.answering import forget

    click.echo(f"people left in {gallery}: {forget(names, gallery)}")


@click.command("upgrade-gallery", cls=Command, example="spkrec upgrade-gallery old-system.h5 people.h5")
@click.argument("system", type=options.SYSTEM)
@click.argument("gallery", type=options.INPUT)
def upgrade_gallery_command(system: Path, gallery: Path) -> None:
    """Free a gallery of spkrec 0.2 from the system that enrolled it.

    SYSTEM is that system. Afterwards GALLERY works with any system on the same network.
    """
    from spkrec.workflows.decisions.answering import upgrade_gallery

    count = upgrade_gallery(system, gallery)
    click.echo(f"the {count} people in {gallery} now work with any system on the network of {system}")
