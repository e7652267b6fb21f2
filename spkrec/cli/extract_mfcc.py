import logging
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.errors import SpkrecError
from spkrec.frontend.settings import FrontEnd
from spkrec.io.shards import Job
from spkrec.resources import parallel_map

log = logging.getLogger(__name__)


class AudioCommand(Command):
    def other_inputs(self, ctx: click.Context) -> str:
        from spkrec.io.data_dir import read_cuts
        from spkrec.io.identity import audio_identity

        return audio_identity(read_cuts(ctx.params["data"], ctx.params["channel"], ctx.params["job"]))


def front_end_options(function: Any) -> Any:
    for setting in reversed(fields(FrontEnd)):
        name = setting.name.replace("_", "-")
        flags = f"--{name}/--no-{name}" if setting.type is bool else f"--{name}"
        function = click.option(flags, default=setting.default, help=setting.metadata["help"])(function)
    return function


@click.command(
    "extract-mfcc",
    cls=AudioCommand,
    writes="features",
    reusable=True,
    example="spkrec extract-mfcc --sample-frequency 16000 --num-mel-bins 30 data/train feats.h5",
)
@front_end_options
@click.option(
    "--channel",
    type=click.IntRange(-1),
    default=-1,
    help="Channel, from 0, where segments gives none. -1 demands mono.",
)
@click.option("--skip-unreadable/--no-skip-unreadable", default=False, help="Leave out bad audio, and list it.")
@click.option(
    "--allow-downsample/--no-allow-downsample", default=True, expose_value=False, hidden=True
)  # in Kaldi's files
@click.option("--check", is_flag=True, help="Only check the audio's headers; write nothing.")
@options.job
@options.num_threads
@options.config
@click.argument("data", type=options.INPUT)
@click.argument("feats", type=options.OUTPUT)
def command(
    data: Path, feats: Path, channel: int, skip_unreadable: bool, check: bool, job: Job | None, **settings: Any
) -> None:
    """Turn audio into MFCCs with deltas, normalised, voiced frames only.

    DATA is a Kaldi data directory or a wav.scp. Switches also take Kaldi's form, as in --snip-edges=false.
    """
    from spkrec.frontend.mfcc import Mfcc
    from spkrec.io.archive import Stamp, fingerprint
    from spkrec.io.data_dir import by_recording, read_cuts
    from spkrec.io.extraction import extract, header_problems, refuse_problems
    from spkrec.io.utterances import write_utterances

    front_end, cuts = FrontEnd(**settings), read_cuts(data, channel, job)
    mfcc = Mfcc(front_end)
    problems = header_problems(options.progress(by_recording(cuts), len(cuts), "headers", len), front_end.rate)
    if not skip_unreadable:
        refuse_problems(data, cuts, problems)
    if check:
        return

    stamp = Stamp("features", asdict(front_end), {"frontend": fingerprint(asdict(front_end))}, run_id() if job else "")
    recordings = by_recording([cut for cut in cuts if cut.id not in problems])
    with write_utterances(feats, stamp, [front_end.dim], job) as writer:
        results = parallel_map(lambda recording: extract(recording, mfcc), recordings)
        for outcomes, faults in options.progress(results, len(recordings), "recordings"):
            problems |= faults
            for name, outcome in outcomes.items():
                if isinstance(outcome, str):
                    writer.left_out[name] = outcome
                else:
                    writer.add([name], outcome)
        if not skip_unreadable:
            refuse_problems(data, cuts, problems)
        writer.left_out |= problems
        for name, reason in writer.left_out.items():
            log.warning("left out %s: %s", name, reason)
        if not (writer.ids or job):
            raise SpkrecError(f"{data}: every utterance was left out, for the reasons above. Check the audio.")
    log.info("wrote %d utterances, %d frames; left out %d", len(writer.ids), sum(writer.lengths), len(writer.left_out))
