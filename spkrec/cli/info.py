import json
from pathlib import Path

import click

from spkrec.cli import options
from spkrec.cli.command import Command
from spkrec.errors import first_few


@click.command("info", cls=Command, example="spkrec info adapted.h5")
@click.option("--ids", is_flag=True, help="Print only the utterance ids.")
@click.argument("path", metavar="ARCHIVE", type=options.VECTORS)
def command(path: Path, ids: bool) -> None:
    """Say what an archive holds, and what made it."""
    from spkrec.io.archive import STAGES, open_archive, open_shard
    from spkrec.io.files import is_archive
    from spkrec.io.utterances import KINDS, Utterances
    from spkrec.io.vectors import read_vectors

    if not is_archive(path):
        vectors = read_vectors(path)
        summary = f"kind: vectors\nutterances: {len(vectors.ids)} ({first_few(vectors.ids)})\ndimensions: {vectors.dim}"
        click.echo("\n".join(vectors.ids) if ids else summary)
        return
    if ids:
        click.echo("\n".join(Utterances(path, *KINDS).ids))
        return
    archive = open_archive(path) if path.is_dir() else open_shard(path)
    shards = range(len(archive.files))
    lines = {"kind": archive.stamp.kind, "format version": archive.version, "fingerprint": archive.fingerprint}
    if archive.job.total > 1:
        lines |= {"shards": len(shards)} if path.is_dir() else {"shard": archive.job}
    lines |= {"command": archive.command} | {STAGES[stage]: mark for stage, mark in archive.stamp.lineage.items()}
    shapes = [archive.shapes(shard) for shard in shards]
    if archive.stamp.kind in KINDS:
        lines["utterances"] = sum(shape["ids"][0] for shape in shapes)
        lines["left out"] = sum(shape["left_out"][0] for shape in shapes)
    for name, shape in shapes[0].items():
        if shape and name not in ("ids", "offsets", "left_out", "reasons", "enroll_ids", "test_ids"):
            lines[f"array {name}"] = " x ".join(map(str, (sum(each[name][0] for each in shapes), *shape[1:])))
    for name, value in lines.items():
        click.echo(f"{name}: {value}")
    for name, value in archive.stamp.settings.items():
        for item in value if name == "tried" else [value]:
            click.echo(f"setting {name}: {json.dumps(item)}")
    for shard in shards if archive.stamp.kind in KINDS else ():
        for name, reason in zip(archive.read("left_out", shard), archive.read("reasons", shard), strict=True):
            click.echo(f"left out {name}: {reason}")
