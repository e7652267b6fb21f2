"""The `spkrec` command. Subcommands import numerical code only when they run, so help is instant."""

import gc
import importlib
import logging
import signal
import sys

import click

from spkrec import __version__
from spkrec.cli.command import with_flags

# The module that holds each command. `some-name` is its function `some_name_command`.
MODULES = {
    "decisions": "build-system compare enroll verify identify forget upgrade-gallery",
    "conversations": "diarize link-speakers review-speakers label-transcript evaluate-diarization",
    "backends": "train-plda adapt-plda score import-kaldi export-kaldi",
    "extraction": "extract-embeddings extract-mfcc train-ubm accumulate-stats train-tvm extract-ivectors",
    "experiments": "evaluate calibrate sweep-adaptation plot-sweep plot-vectors recipe",
    "datasets": "make-data make-trials combine-data split-data augment-data cluster audit-labels",
    "files": "info copy",
}
# How the help lists them: by what a reader has come to do.
SECTIONS = {
    "You have recordings, and need decisions": ("build-system", "compare", "enroll", "verify", "identify"),
    "Who spoke when": ("diarize", "link-speakers", "review-speakers", "label-transcript", "evaluate-diarization"),
    "You study adaptation, in the paper's way": ("train-plda", "adapt-plda", "score", "evaluate", "sweep-adaptation"),
    "From audio to vectors": (
        "extract-embeddings",
        "extract-mfcc",
        "train-ubm",
        "accumulate-stats",
        "train-tvm",
        "extract-ivectors",
    ),
    "Experiments": ("recipe", "calibrate", "plot-sweep", "plot-vectors"),
    "Data and labels": (
        "make-data",
        "make-trials",
        "combine-data",
        "split-data",
        "augment-data",
        "cluster",
        "audit-labels",
    ),
    "Files": ("info", "copy", "forget", "upgrade-gallery", "import-kaldi", "export-kaldi"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in MODULES.items():
            if cmd_name in names.split():
                return getattr(importlib.import_module(f"spkrec.cli.{module}"), f"{cmd_name.replace('-', '_')}_command")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl([(name.ljust(20), c.get_short_help_str(80)) for name, c in commands.items()])


class ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = with_flags(record.getMessage(), click.get_current_context(silent=True))
        click.echo(("Warning: " if record.levelno >= logging.WARNING else "") + message, err=True)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(__version__, prog_name="spkrec")
@click.option(
    "--reuse", is_flag=True, help="Do nothing if the output was made, with --reuse, from the same inputs and settings."
)
@click.pass_context
def spkrec(ctx: click.Context, reuse: bool) -> None:
    """Speaker recognition that adapts to your audio.

    Options come first, then inputs, then the output. To see it work, run: spkrec recipe demo
    """
    ctx.meta["reuse"] = reuse
    logger = logging.getLogger("spkrec")
    logger.handlers, logger.propagate = [ToStderr()], False
    logger.setLevel(logging.INFO)


def main() -> None:
    # Exiting by an exception lets writers remove their temporary files when a scheduler stops the job.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    # Reading a long list makes millions of objects and no garbage.
    gc.set_threshold(1_000_000)
    # Freeing one large block teaches glibc to keep such blocks, instead of mapping fresh pages for every array.
    bytes(30_000_000)
    spkrec(prog_name="spkrec")
