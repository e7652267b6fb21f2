"""Scores in HDF5."""

from dataclasses import replace
from pathlib import Path

from spkrec.arrays import spans
from spkrec.data.lineage import STAGES
from spkrec.data.trials import BLOCK_TRIALS, TrialBuilder, Trials
from spkrec.store.archive import Stamp, create, open_archive
from spkrec.store.shards import Job


def save_scores(
    path: Path, scored: Trials, job: Job | None = None, run: str = "", is_copy: bool = False, force: bool = False
) -> None:
    lineage = {name: value for name, value in scored.maker.items() if name in STAGES}
    settings = {name: value for name, value in scored.maker.items() if name not in STAGES}
    with create(path, Stamp("scores", settings, lineage, run), job, is_copy, force=force) as writer:
        writer.put_text("enroll_ids", scored.enroll_ids)
        writer.put_text("test_ids", scored.test_ids)
        for name, values in {"enroll": scored.enroll, "test": scored.test, "scores": scored.scores}.items():
            writer.put(name, values)


def load_scores(path: Path) -> Trials:
    archive, builder = open_archive(path, "scores"), TrialBuilder()
    for shard in range(len(archive.files)):
        numbers = {side: builder.encode(side, archive.read(f"{side}_ids", shard)) for side in ("enroll", "test")}
        for part in spans(archive.shapes(shard)["scores"][0], BLOCK_TRIALS):
            sides = {side: numbers[side][archive.read(side, shard, part)] for side in numbers}
            builder.add(sides | {"score": archive.read("scores", shard, part)})
    return replace(builder.finish(path), maker=archive.stamp.settings | archive.stamp.lineage)
