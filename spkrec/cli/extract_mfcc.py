import logging
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spkrec.cli import options
from spkrec.cli.command import Command, run_id
from spkrec.errors import SpkrecError
from spkrec.frontend.settings import FrontEnd
from spkrec.io.data_dir import Cut, by_recording, read_cuts
from spkrec.io.shards import Job, share
from spkrec.resources import parallel_map

if TYPE_CHECKING:
    from spkrec.arrays import Array
    from spkrec.frontend.mfcc import Mfcc

log = logging.getLogger(__name__)

LISTED_PROBLEMS = 200


class AudioCommand(Command):
    def other_inputs(self, ctx: click.Context) -> str:
        from spkrec.io.identity import audio_identity

        return audio_identity(_own_cuts(ctx.params["data"], ctx.params["channel"], ctx.params["job"]))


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
    from spkrec.io.audio import header_problems
    from spkrec.io.utterances import write_utterances

    front_end, cuts = FrontEnd(**settings), _own_cuts(data, channel, job)
    problems: dict[str, str] = {}
    for recording in options.progress(by_recording(cuts), len(cuts), "headers", len):
        problems |= header_problems(recording, front_end.rate)
    if not skip_unreadable:
        _refuse(data, cuts, problems)
    mfcc = Mfcc(front_end)
    if check:
        return

    stamp = Stamp("features", asdict(front_end), {"frontend": fingerprint(asdict(front_end))}, run_id() if job else "")
    recordings = by_recording([cut for cut in cuts if cut.id not in problems])
    with write_utterances(feats, stamp, [front_end.dim], job) as writer:
        results = parallel_map(lambda recording: _extract(recording, mfcc), recordings)
        for outcomes in options.progress(results, len(cuts), "utterances", len):
            for name, outcome in outcomes.items():
                if isinstance(outcome, SpkrecError):
                    problems[name] = str(outcome)
                elif isinstance(outcome, str):
                    writer.left_out[name] = outcome
                else:
                    writer.add([name], outcome)
        if not skip_unreadable:
            _refuse(data, cuts, problems)
        writer.left_out |= problems
        for name, reason in writer.left_out.items():
            log.warning("left out %s: %s", name, reason)
        if not (writer.ids or job):
            raise SpkrecError(
                f"{data}: every utterance was left out. Check the audio, or lower --vad-energy-threshold."
            )
    log.info("wrote %d utterances, %d frames; left out %d", len(writer.ids), sum(writer.lengths), len(writer.left_out))


def _own_cuts(data: Path, channel: int, job: Job | None) -> list[Cut]:
    cuts = read_cuts(data, None if channel < 0 else channel)
    return [cuts[index] for index in share(job, len(cuts))]


def _extract(recording: list[Cut], mfcc: "Mfcc") -> "dict[str, Array | str | SpkrecError]":
    """For each cut: its features, or why it has none, or what is wrong with its audio."""
    from spkrec.frontend.dsp import resample
    from spkrec.frontend.features import make_features
    from spkrec.io.audio import open_audio, read_blocks, sample_range

    outcomes: dict[str, Array | str | SpkrecError] = {}
    rate = mfcc.settings.rate
    try:
        with open_audio(recording[0]) as audio:
            for cut in recording:
                try:
                    blocks = read_blocks(audio, sample_range(audio, cut, rate), cut.channel)
                    cepstra, log_energy = mfcc(resample(blocks, audio.samplerate, rate))
                except SpkrecError as error:
                    outcomes[cut.id] = error
                    continue
                if not len(cepstra):
                    outcomes[cut.id] = "too short for one frame"
                else:
                    features = make_features(cepstra, log_energy, mfcc.settings)
                    outcomes[cut.id] = features if len(features) else "silence, with no voiced frame"
    except SpkrecError as error:
        return {cut.id: error for cut in recording}
    return outcomes


def _refuse(data: Path, cuts: list[Cut], problems: dict[str, str]) -> None:
    if lines := [f"  {cut.id} ({cut.source}): {problems[cut.id]}" for cut in cuts if cut.id in problems]:
        more = [f"  and {len(lines) - LISTED_PROBLEMS:,} more"] * (len(lines) > LISTED_PROBLEMS)
        heading = (
            f"{data}: {len(lines):,} of {len(cuts):,} utterances cannot be read. Mend them, or add --skip-unreadable."
        )
        raise SpkrecError("\n".join([heading, *lines[:LISTED_PROBLEMS], *more]))
