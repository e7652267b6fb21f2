"""Kaldi's config files, and its way of writing switches."""

import difflib
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from spkrec.errors import SpkrecError
from spkrec.io.config import read_config, unquoted


def _options(command: click.Command) -> dict[str, click.Option]:
    options = (param for param in command.params if isinstance(param, click.Option))
    return {name: option for option in options for name in (*option.opts, *option.secondary_opts)}


def with_kaldi_switches(ctx: click.Context, args: list[str]) -> list[str]:
    """Turn --snip-edges=false, or --snip-edges false, into click's --no-snip-edges."""
    options, result, pending = _options(ctx.command), [], args[::-1]
    while pending:
        word = pending.pop()
        name, _, value = word.partition("=")
        if (option := options.get(name)) and option.secondary_opts and name in option.opts:
            if not value and pending and pending[-1].lower() in ("true", "false"):
                value = pending.pop()
            word = name if click.BOOL.convert(value or "true", option, ctx) else option.secondary_opts[0]
        result.append(word)
    return result


def load_config(ctx: click.Context, _: click.Parameter, paths: Sequence[Path]) -> None:
    """Make the files' settings the defaults, so that flags still beat them."""
    ctx.meta["config_files"] = paths
    settings: dict[str, Any] = {}
    for path in paths:
        found: dict[str, Any] = {}
        for number, flag, text in read_config(path):
            try:
                option, value = _setting(ctx, flag, text)
            except (ValueError, click.BadParameter) as error:
                raise SpkrecError(f"{path}, line {number}: {error}") from None
            name = str(option.name)
            found[name] = [*found.get(name, ()), value] if option.multiple else value
        settings |= found
    ctx.default_map = settings


def _setting(ctx: click.Context, name: str, text: str) -> tuple[click.Option, Any]:
    options = _options(ctx.command)
    del options["--config"]
    if not (option := options.get(name)):
        close = difflib.get_close_matches(name, options, 1)
        remedy = f"Did you mean {close[0]}?" if close else "Remove it; --help lists the settings."
        raise ValueError(f"{ctx.command_path} has no setting {name}. {remedy}")
    if option.nargs > 1:
        return option, option.type.convert(shlex.split(text), option, ctx)
    text = unquoted(text)
    if name == "--method" and ":" in text:
        raise ValueError(f"{text} is code, which a file of settings may not run. Name it on the command line.")
    if option.is_flag:
        return option, click.BOOL.convert(text or "true", option, ctx) == (name in option.opts)
    option.type.convert(text, option, ctx)  # checked now, while the line is known
    return option, text
