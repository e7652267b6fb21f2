"""What every command does around its own work: guard its files, skip what is done, and word its errors."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from spkrec import __version__
from spkrec.cli.config import with_kaldi_switches
from spkrec.cli.options import File
from spkrec.errors import SpkrecError, system_fault
from spkrec.io.files import write_lines
from spkrec.io.shards import shard_path

log = logging.getLogger(__name__)


class Command(click.Command):
    """`writes` is the kind of archive that the last argument will hold; `reusable` lets --reuse skip the command."""

    def __init__(self, *args: Any, example: str, writes: str = "", reusable: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.epilog = "\b\nExample:\n  " + example.replace("\n", "\n  ")
        self.writes, self.reusable = writes, reusable

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_message():
            return super().parse_args(ctx, with_kaldi_switches(ctx, args))

    def invoke(self, ctx: click.Context) -> Any:
        with _one_message():
            outputs = [path for _, role, path in _files(ctx) if role == "output"]
            for output in outputs:
                require_distinct(output)
            if not (self.writes or self.reusable):
                return super().invoke(ctx)
            target = shard_path(outputs[-1], ctx.params.get("job") if "step" not in ctx.params else None)
            if self.writes:
                from spkrec.io.archive import require_replaceable

                require_replaceable(target, self.writes)  # now, and not after hours of work
            if not (self.reusable and ctx.meta.get("reuse")):
                return super().invoke(ctx)
            return self._invoke_unless_done(ctx, target)

    def _invoke_unless_done(self, ctx: click.Context, target: Path) -> None:
        """A hidden note beside the output says what made it. It dates the output too, in case that is replaced."""
        from spkrec.io import identity

        key = f"{run_id()} {ctx.params.get('job')} {self.other_inputs(ctx)}"
        note = target.with_name(f".{target.name}.done")
        with suppress(OSError, UnicodeError):
            if target.is_file() and note.read_text().strip() == f"{key} {identity.dated(target)}":
                log.info("%s is up to date", target)
                return
        super().invoke(ctx)
        if target.is_file():
            write_lines(note, [f"{key} {identity.dated(target)}"])

    def other_inputs(self, ctx: click.Context) -> str:
        """A fingerprint of whatever the output depends on that no argument names."""
        return ""


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except SpkrecError as error:
        raise click.ClickException(str(error)) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(system_fault(error)) from None
    except MemoryError as error:
        raise click.ClickException(f"out of memory ({error}). Use a smaller model, or more jobs.") from None
    except ValueError as error:
        if "numpy" in sys.modules and isinstance(error, sys.modules["numpy"].linalg.LinAlgError):
            raise click.ClickException(
                f"the data is too degenerate for this model ({error}). Give more varied data, or lower the dimension."
            ) from None
        raise


def _files(ctx: click.Context) -> Iterator[tuple[str, str, Path]]:
    """The parameter, role and path of every file on the command line."""
    for param in ctx.command.params:
        value = ctx.params.get(str(param.name))
        values = value if isinstance(value, tuple) else [value]
        kinds = param.type.types if isinstance(param.type, click.Tuple) else [param.type] * len(values)
        for kind, path in zip(kinds, values, strict=False):
            if isinstance(kind, File) and path:
                yield str(param.name), kind.role, path


def _members(role: str, path: Path) -> list[Path]:
    from spkrec.io import identity

    return identity.vector_files(path) if role == "vectors" else identity.member_files(path)


def require_distinct(output: Path) -> None:
    """Refuse an output that is, or would spoil, one of the running command's inputs."""
    ctx = click.get_current_context()
    inputs = [(role, path) for _, role, path in _files(ctx) if role != "output"]
    for role, path in inputs + [("input", path) for path in ctx.meta.get("config_files", ())]:
        overwrites = output.exists() and any(map(output.samefile, [path, *_members(role, path)]))
        # One more archive in a folder of shards would make the folder unreadable.
        intrudes = output.suffix == ".h5" and output.parent.resolve() == path.resolve() and (path / "1.h5").exists()
        if (overwrites and not (output.is_char_device() or output.is_fifo())) or intrudes:
            raise SpkrecError(f"the output {output} would overwrite or spoil the input {path}. Name another output.")


def run_id() -> str:
    """A fingerprint of the running command's settings and inputs, the same for all its jobs and steps."""
    from spkrec.io import identity
    from spkrec.io.archive import fingerprint

    ctx = click.get_current_context()
    if "run_id" not in ctx.meta:
        files = list(_files(ctx))
        ignored = {"job", "step", *(name for name, _, _ in files)}
        settings = {name: value for name, value in ctx.params.items() if name not in ignored}
        inputs = [(name, identity.content(_members(role, path))) for name, role, path in files if role != "output"]
        ctx.meta["run_id"] = fingerprint(__version__, ctx.command.name, settings, inputs)
    return ctx.meta["run_id"]
