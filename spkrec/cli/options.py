"""The kinds of argument and the options that several commands share."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from spkrec.backend.methods import own_file_and_function
from spkrec.cli.config import load_config
from spkrec.io.specifiers import Specifier
from spkrec.resources import available_cores, set_num_threads
from spkrec.store.shards import Job


class File(click.Path):
    """A path that knows its role in a command, so that one piece of code can guard and fingerprint them all."""

    def __init__(self, role: str, suffixes: tuple[str, ...] = (), words: tuple[str, ...] = ()) -> None:
        """`words` may stand in place of a file."""
        super().__init__(exists=role not in ("output", "extractor"), readable=role != "output", path_type=Path)
        self.role, self.suffixes, self.words = role, suffixes, words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if self.suffixes and Path(value).suffix.lower() not in self.suffixes:
            self.fail(f"{value} must end in {' or '.join(self.suffixes)}.", param, ctx)
        if value in self.words:
            return Path(value)
        if "vectors" not in self.role:
            return super().convert(value, param, ctx)
        specifier = Specifier.parse(value)
        path = super().convert(specifier.path, param, ctx)
        return Path(value) if specifier.is_scp and specifier.path.suffix.lower() != ".scp" else path


class Number(click.FloatRange):
    """click's own range lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


class Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A value read by a function that raises ValueError or BadParameter."""

    def __init__(self, name: str, expected: str, parse: Callable[[str], object]) -> None:
        self.name, self.expected, self.parse = name, expected, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except (ValueError, click.BadParameter):
            self.fail(f"{value!r} is not {self.expected}.", param, ctx)


class MethodName(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """One of these adaptation methods, or FILE.py:FUNCTION."""

    name = "method"

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value in self.names:
            return value
        if not (file := self.file_of(value)):
            self.fail(f"{value!r} is not one of {', '.join(self.names)}, nor FILE.py:FUNCTION.", param, ctx)
        INPUT.convert(file, param, ctx)
        return value

    @staticmethod
    def file_of(value: str) -> Path | None:
        file, _ = own_file_and_function(value)
        return Path(file) if file else None


def _job(text: str) -> Job:
    number, total = map(int, text.split("/"))
    if not 1 <= number <= total <= 100_000:
        raise ValueError(text)
    return Job(number, total)


def _use_columns(ctx: click.Context, _: click.Parameter, columns: tuple[str, ...]) -> None:
    if columns:
        from spkrec.workflows.inputs import using_columns

        ctx.with_resource(using_columns(*columns))


INPUT, VECTORS, AUDIO, EXTRACTOR, OUTPUT = map(File, ("input", "vectors", "audio", "extractor", "output"))
RECORDINGS = File("recordings")  # unlike a data directory, such a folder may run no command
SYSTEM = File("input", words=("default",))
PICTURE = File("output", (".png", ".pdf", ".svg"))
YEAR = click.IntRange(2016, 2100)  # the first of NIST's present layouts, and a slip of the finger
COUNT, SHARE = click.IntRange(1), Number(0, 1)
PROBABILITY, POSITIVE = Number(0, 1, min_open=True, max_open=True), Number(0, min_open=True)
AUTO = Parsed(
    "number|auto", "auto or a number from 0 to 1", lambda text: None if text.lower() == "auto" else SHARE(text)
)

config = click.option(
    "--config",
    type=INPUT,
    multiple=True,
    is_eager=True,
    expose_value=False,
    callback=load_config,
    help="Read settings from a file of --name=value lines. Flags beat files, and later files beat earlier.",
)
num_threads = click.option(
    "--num-threads",
    type=click.IntRange(1, 1024),
    expose_value=False,
    callback=lambda ctx, param, count: set_num_threads(count or available_cores()),
    show_default="the cores that this process may use",
    help="Threads.",
)
job = click.option(
    "--job",
    type=Parsed("I/N", "I/N with I from 1 to N", _job),
    help="Do share I of N of the work, and write shard I of the output folder.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seed of the random choices.")
exact_network = click.option(
    "--exact/--no-exact",
    default=False,
    help="Run the network in float, and do not repeat speech under 1.5 s, just as its makers do. By default campplus "
    "runs in 8 bits, which is far faster. For an i-vector extractor, keep every Gaussian's posterior.",
)
exact = click.option(
    "--exact/--no-exact", default=False, help="Keep every Gaussian's posterior, however small. Slower."
)
skip_missing = click.option(
    "--skip-missing/--no-skip-missing", default=False, help="Drop trials whose data is missing, and say how many."
)
enroll_map = click.option(
    "--enroll-map",
    type=INPUT,
    metavar="SPK2UTT",
    help="Enrol each speaker from several utterances; trials name speakers.",
)
out_of_domain = click.option(
    "--out-of-domain",
    type=(VECTORS, INPUT),
    metavar="VECTORS UTT2SPK",
    help="The model's own training data, which weighted-likelihood needs.",
)
step = click.option(
    "--step",
    type=click.Choice(["init", "accumulate", "update"]),
    help="For clusters: run init once, then accumulate (with --job) and update while the folder OUTPUT.work exists.",
)
title = click.option("--title", default="", help="Title for plots and reports.")
num_iters = click.option("--num-iters", type=COUNT, show_default="until it has converged", help="EM iterations.")
force = click.option(
    "--force",
    is_flag=True,
    help="Replace an output even if it may hold your own or another program's data.",
)
columns = click.option(
    "--columns",
    multiple=True,
    metavar="ROLE,...",
    expose_value=False,
    callback=_use_columns,
    help="The columns of a list in an unknown layout: in order, as in enroll,test,-,score, or by header, as in "
    "speaker=Person. Repeat it for another kind of list.",
)
utt2session = click.option(
    "--utt2session", type=INPUT, help="Lines of 'utterance session'. By default, those of the labels' data directory."
)
channel = click.option(
    "--channel",
    type=click.IntRange(-1),
    default=-1,
    help="Channel, from 0, where the lists give none. -1 chooses none.",
)
skip_unreadable = click.option(
    "--skip-unreadable/--no-skip-unreadable", default=False, help="Leave out bad audio, and list it."
)
check = click.option("--check", is_flag=True, help="Only fetch the models and check the audio's headers.")
allow_overlap = click.option(
    "--allow-overlap/--no-allow-overlap",
    default=False,
    help="Go on although test data was also used to enrol, train or adapt. The error rates will be too good.",
)
vad = click.option("--vad/--no-vad", default=True, help="Cut out what is not speech, with Silero's detector.")
family = click.option(
    "--family",
    type=click.Choice(["3d-speaker", "wespeaker"]),
    help="Whose front end the network needs, if its file does not say.",
)
nist = click.option("--nist", is_flag=True, help="Write scores in NIST's layout: modelid, segmentid, side and LLR.")
nist_year = click.option(
    "--nist-year",
    type=YEAR,
    metavar="YEAR",
    help="Write NIST's layout of this year. From 2021 it has no side.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
system = click.option("--system", type=SYSTEM, help="Compare the vectors as this system does.")
false_alarm_rate = click.option(
    "--false-alarm-rate",
    type=PROBABILITY,
    default=0.01,
    help="How often a query by a stranger may be accepted, as a fraction.",
)
