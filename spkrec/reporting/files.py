"""Writing pictures, tables and pages. Each may replace only an earlier one of ours."""

from pathlib import Path
from typing import TYPE_CHECKING

from spkrec.reporting.tables import Cells, as_tsv
from spkrec.store.files import head, is_protected, overwriting, write_bytes, write_lines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_START = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    "<title>"
)


def write_figure(path: Path, figure: "Figure", force: bool = False) -> None:
    from spkrec.reporting.plots import render

    write_bytes(path, render(figure, path.suffix), _is_figure, force=force)


def require_replaceable_figure(path: Path, force: bool) -> None:
    """To refuse it before long work, and not after."""
    if is_protected(path, _is_figure, force):
        raise overwriting(path)


def _is_figure(path: Path) -> bool:
    return b"Matplotlib" in head(path, 1 << 24)


def write_table(path: Path, table: Cells, force: bool = False) -> None:
    lines = as_tsv(table)
    write_lines(path, lines, lambda old: head(old).split(b"\t")[:2] == lines[0].encode().split(b"\t")[:2], force=force)


def write_page(path: Path, page: str, force: bool = False, private: bool = False) -> None:
    write_bytes(path, page.encode(errors="replace"), _is_page, force, private)


def require_replaceable_page(path: Path, force: bool) -> None:
    if is_protected(path, _is_page, force):
        raise overwriting(path)


def _is_page(path: Path) -> bool:
    return head(path).startswith(PAGE_START.encode())
