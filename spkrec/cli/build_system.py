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
@options.channel
@options.skip_unreadable
@options.seed
@options.columns
@options.force
@options.num_threads
@options.config
@click.argument("data", metavar="DATA|VECTORS", type=options.File("audio or vectors"))
@click.argument("output", metavar="SYSTEM", type=options.OUTPUT)
def command(output: Path, report: Path | None, **settings: Any) -> None:
    """Build a calibrated system on your own recordings, with or without labels.

    DATA is a folder of audio, a Kaldi data directory or a manifest. A folder for each speaker gives labels, and the
    folders inside it are sessions. SYSTEM is one file. Only you can read it, because it can tell whom it was built on.
    """
    from spkrec.workflows.building import build

    outcome = build(**settings)
    outcome.save(output, report)
    click.echo("\n\n".join(click.wrap_text(paragraph, 110) for paragraph in outcome.text))
