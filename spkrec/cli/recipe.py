import os
import shutil
import sys
from pathlib import Path

import click

from spkrec.cli.command import Command
from spkrec.errors import SpkrecError

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries recipes/ and conf/ inside the package; a checkout has them beside it.
ROOT = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent


@click.command(
    "recipe",
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    example="spkrec recipe demo\nspkrec recipe challenge --help\nspkrec recipe --copy my-recipes",
)
@click.option(
    "--copy",
    "destination",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Copy recipes/ and conf/ into DIR, to edit.",
)
@click.option("--python", is_flag=True, hidden=True)  # tells path.sh which interpreter has spkrec
@click.argument("name", required=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(name: str | None, arguments: tuple[str, ...], destination: Path | None, python: bool) -> None:
    """List the recipes, run one with its ARGUMENTS, or copy them out."""
    recipes = {script.parent.name: script for script in sorted(ROOT.glob("recipes/*/run.sh"))}
    if name and name not in recipes:
        raise SpkrecError(f"there is no recipe {name}. Choose from {', '.join(recipes)}.")
    if python:
        click.echo(sys.executable)
    elif destination:
        _copy(destination)
    elif name:
        # The recipe must find this very spkrec, whether or not its environment is active.
        folders = [Path(program).absolute().parent for program in (sys.argv[0], sys.executable)]
        ours = [str(folder) for folder in folders if (folder / "spkrec").is_file()]
        path = os.pathsep.join([*ours, os.environ.get("PATH", os.defpath)])
        os.execvpe("bash", ["bash", str(recipes[name]), *arguments], os.environ | {"PATH": path})
    else:
        for recipe, script in recipes.items():
            click.echo(f"{recipe:12} {script.read_text(encoding='utf-8').splitlines()[1].removeprefix('# ')}")


def _copy(destination: Path) -> None:
    for part in ("recipes", "conf"):
        if (destination / part).exists():
            raise SpkrecError(f"{destination / part} exists, and may hold your edits. Name another folder.")
    for part in ("recipes", "conf"):
        shutil.copytree(ROOT / part, destination / part, ignore=shutil.ignore_patterns("__pycache__", "exp"))
        # An install may be read-only, and a copy to edit must not be.
        for entry in (destination / part, *(destination / part).rglob("*")):
            entry.chmod(entry.stat().st_mode | 0o200)
    click.echo(f"Copied. Try: {destination / 'recipes/demo/run.sh'}")
