import logging
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command, require_distinct
from spkrec.errors import SpkrecError

log = logging.getLogger(__name__)


@click.command("copy", cls=Command, example="spkrec copy --subset dev/utt2spk part1.ark part2.npz dev.h5")
@click.option("--subset", type=options.INPUT, metavar="LIST", help="Keep only the ids in this list's first column.")
@click.argument("inputs", metavar="IN...", type=options.VECTORS, nargs=-1, required=True)
@click.argument("output", metavar="OUT", type=options.OUTPUT)
def command(inputs: tuple[Path, ...], output: Path, subset: Path | None) -> None:
    """Merge, subset and convert vectors, features, statistics or scores.

    For vectors, OUT's suffix chooses the format: .h5, .npz, .ark, .txt (a text ark), or .scp (with an .ark beside
    it). Features and statistics stay HDF5. HDF5 scores become text unless OUT ends in .h5.
    """
    from spkrec.io import merging
    from spkrec.io.archive import open_archive
    from spkrec.io.files import is_archive
    from spkrec.io.utterances import KINDS

    kind = open_archive(inputs[0], *KINDS, "scores").stamp.kind if is_archive(inputs[0]) else "vectors"
    if kind == "scores":
        if subset or len(inputs) > 1:
            raise SpkrecError("scores are converted one archive at a time. 'evaluate' picks trials by id anyway.")
        count = merging.copy_scores(inputs[0], output)
    elif kind == "vectors":
        if output.suffix.lower() == ".scp":
            require_distinct(output.with_suffix(".ark"))
        count = merging.merge_vectors(inputs, output, subset)
    else:
        count = merging.merge_streams(inputs, kind, output, subset)
    log.info("wrote %d entries to %s", count, output)
