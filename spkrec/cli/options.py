"""The kinds of argument and the options that several commands share."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from spkrec.cli.config import load_config
from spkrec.io.shards import Job
from spkrec.resources import available_cores, set_num_threads

Item = TypeVar("Item")
Decorator = Callable[[Any], Any]


class File(click.Path):
    """A path that knows its part in a command, so that one piece of code can guard and fingerprint them all."""

    def __init__(self, role: str, suffixes: tuple[str, ...] = ()) -> None:
        super().__init__(exists=role != "output", path_type=Path)
        self.role, self.suffixes = role, suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if self.role == "vectors" and isinstance(value, str):
            value = re.sub(r"^(ark|scp)(,\w+)*:", "", value)  # as Kaldi's users type them
        if self.suffixes and Path(value).suffix.lower() not in self.suffixes:
            self.fail(f"{value} must end in {' or '.join(self.suffixes)}.", param, ctx)
        return super().convert(value, param, ctx)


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


def _job(text: str) -> Job:
    number, total = map(int, text.split("/"))
    if not 1 <= number <= total <= 100_000:
        raise ValueError(text)
    return Job(number, total)


INPUT, VECTORS, OUTPUT = File("input"), File("vectors"), File("output")
PICTURE = File("output", (".png", ".pdf", ".svg"))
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
exact = click.option(
    "--exact/--no-exact", default=False, help="Keep every Gaussian's posterior, however small. Slower."
)
skip_missing = click.option(
    "--skip-missing/--no-skip-missing", default=False, help="Drop trials whose data is missing, and say how many."
)
enroll_map = click.option(
    "--enroll-map", type=INPUT, metavar="SPK2UTT", help="Enrol each speaker from several cuts; trials name speakers."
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


def num_iters(default: int) -> Decorator:
    return click.option("--num-iters", type=COUNT, default=default, help="EM iterations.")


def progress(items: Iterable[Item], total: int, unit: str, size: Callable[[Item], int] = lambda _: 1) -> Iterator[Item]:
    """Pass `items` through, with a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", leave=False) as bar:
        for item in items:
            yield item
            bar.update(size(item))
