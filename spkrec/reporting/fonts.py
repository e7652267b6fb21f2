"""Fonts for the letters in users' names. matplotlib's own has no Chinese, for example."""

from contextlib import suppress

import matplotlib as mpl
from matplotlib import font_manager

LAST_RESORT = "Last Resort"  # this font has a box for every letter


def fonts_for(text: str) -> tuple[list[str], list[str]]:
    """The font families that show as much of the text as can be shown here, and the letters that none has."""
    families = list(mpl.rcParams["font.family"])
    missing = _missing_from(font_manager.findfont(font_manager.FontProperties()), set(filter(str.isprintable, text)))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name) if missing else ():
        still_missing = _missing_from(font.fname, missing)
        if still_missing != missing and font.style == "normal" and not font.name.startswith(LAST_RESORT):
            families.append(font.name)
            missing = still_missing
    return families, sorted(missing)


def _missing_from(font_file: str, letters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # matplotlib's list of fonts may be out of date
        font = font_manager.get_font(font_file)
        return {letter for letter in letters if not font.get_char_index(ord(letter))}
    return letters
