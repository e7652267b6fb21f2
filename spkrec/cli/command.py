"""What every command does around its own work: guard its files, skip what is done, and word its errors."""

import logging
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from spkrec import __version__
from spkrec.cli.config import with_kaldi_switches
from spkrec.cli.options import File, MethodName
from spkrec.errors import SpkrecError, system_fault
from spkrec.io.specifiers import Specifier
from spkrec.logs import setting
from spkrec.store import files
from spkrec.store.shards import shard_path

log = logging.getLogger(__name__)


class Command(click.Command):
    """`writes` is the kind of archive that the last argument will hold. `reusable` lets --reuse skip the command.

    `shard_suffix` is that of the file that one job writes.
    """

    def __init__(
        self,
        *args: Any,
        example: str,
        writes: str = "",
        reusable: bool = False,
        shard_suffix: str = ".h5",
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.epilog = "\b\nExample:\n  " + example.replace("\n", "\n  ")
        self.writes, self.reusable, self.shard_suffix = writes, reusable, shard_suffix

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = shlex.join([*ctx.command_path.split(), *args]).encode(errors="replace").decode()
        ctx.with_resource(setting(files.command_line, typed))
        with self._one_message(ctx):
            return super().parse_args(ctx, with_kaldi_switches(ctx, args))

    def invoke(self, ctx: click.Context) -> Any:
        with self._one_message(ctx):
            outputs = [path for _, role, path in _files(ctx) if role == "output"]
            for output in outputs:
                for path in Specifier.parse(output).outputs():
                    require_distinct(path)
            if not (self.writes or self.reusable):
                return super().invoke(ctx)
            target = shard_path(ctx.params[str(self.params[-1].name)], ctx.params.get("job"), self.shard_suffix)
            if self.writes:
                from spkrec.store.archive import require_replaceable

                require_replaceable(target, self.writes, ctx.params["force"])  # now, and not after hours of work
            if not (self.reusable and ctx.meta.get("reuse")) or ctx.params.get("check"):
                return super().invoke(ctx)
            inputs = _inputs_fingerprint(ctx)
            if files.read_note(target, "done") == inputs and all(path.exists() for path in outputs):
                log.info("%s is up to date", target)
                return None
            super().invoke(ctx)
            files.write_note(target, "done", inputs)
            return None

    @contextmanager
    def _one_message(self, ctx: click.Context) -> Iterator[None]:
        try:
            yield
            return
        except SpkrecError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = system_fault(error)
        except MemoryError as error:
            message = f"out of memory ({error}). Use a smaller model, or more jobs."
        except ValueError as error:
            if "numpy" not in sys.modules or not isinstance(error, sys.modules["numpy"].linalg.LinAlgError):
                raise
            message = (
                f"the data is too degenerate for this model ({error}). Give more varied data, or fewer dimensions."
            )
        raise click.ClickException(with_flags(message, ctx))


def with_flags(message: str, ctx: click.Context | None) -> str:
    """The library writes a setting as `some_name`. Show it as --some-name, if this command has that flag."""
    flags = {flag for param in (ctx.command.params if ctx else ()) for flag in param.opts}

    def shown(match: re.Match[str]) -> str:
        flag = "--" + match[1].replace("_", "-")
        return flag if flag in flags else match[0]

    return re.sub(r"`(\w+)`", shown, message)


def _files(ctx: click.Context) -> Iterator[tuple[str, str, Path]]:
    """The parameter, role and path of every file on the command line."""
    for param in ctx.command.params:
        value = ctx.params.get(str(param.name))
        values = value if isinstance(value, tuple) else [value]
        kinds = param.type.types if isinstance(param.type, click.Tuple) else [param.type] * len(values)
        for kind, path in zip(kinds, values, strict=False):
            if isinstance(kind, File) and path:
                yield str(param.name), kind.role, path
            elif isinstance(kind, MethodName) and path and (code := kind.file_of(path)):
                yield f"{param.name} code", "input", code


def require_distinct(output: Path) -> None:
    """Refuse an output that is, or would spoil, one of the running command's inputs. --force does not change that."""
    ctx = click.get_current_context()
    inputs = [(role, path) for _, role, path in _files(ctx) if role != "output"]
    if files.is_stream(output):
        return
    for role, path in inputs + [("input", path) for path in ctx.meta.get("config_files", ())]:
        # One more archive in a folder of shards would make the folder unreadable.
        spoils = output.suffix == ".h5" and output.parent.resolve() == path.resolve() and (path / "1.h5").exists()
        if output.exists() and not spoils:
            from spkrec.workflows.files.identity import member_files

            spoils = any(
                file.exists() and output.samefile(file) for file in [path, *member_files(path, role == "vectors")]
            )
        if spoils:
            raise SpkrecError(f"the output {output} would overwrite or spoil the input {path}. Name another output.")


def _inputs_fingerprint(ctx: click.Context) -> str:
    """It covers the running command's settings, and the content of everything that it reads."""
    from spkrec.data.ids import fingerprint
    from spkrec.io.data_dir import holds_audio
    from spkrec.io.pretrained import find_model
    from spkrec.io.tables import given_columns
    from spkrec.workflows.files import identity

    job, named = ctx.params.get("job"), list(_files(ctx))
    no_settings = {"force", *(name for name, _, _ in named)}
    settings = {name: value for name, value in ctx.params.items() if name not in no_settings}
    inputs = []
    for name, role, path in named:
        if role == "extractor":
            path = find_model(path, bool(job))
        if is_audio := role in ("audio", "recordings") or (role.endswith(" or vectors") and holds_audio(path)):
            inputs.append(identity.audio_identity(path, job, are_recordings=role.startswith("recordings")))
        if role != "output" and Specifier.parse(path).path.exists():
            are_vectors = role == "vectors" or (role.endswith(" or vectors") and not is_audio)
            inputs.append(f"{name} {identity.content(identity.member_files(path, are_vectors))}")
    return fingerprint(__version__, ctx.command.name, settings, inputs, given_columns.get())
