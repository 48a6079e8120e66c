"""Any text as LaTeX that only prints it."""

from __future__ import annotations

import unicodedata

from pylatexenc.latexencode import UnicodeToLatexEncoder

_ENCODER = UnicodeToLatexEncoder(
    replacement_latex_protection="braces-all",
    unknown_char_policy=lambda character: f"(U+{ord(character):04X})",
    unknown_char_warning=False,
)
# BibTeX counts braces even behind a backslash, and a bracket could open an optional argument.
_OWN = {"{": r"{\textbraceleft}", "}": r"{\textbraceright}", "[": "{[}", "]": "{]}"}
_OWN |= {"|": r"{\textbar}", "\u2212": "$-$", '"': "''"}


def _needs_a_package(character: str) -> bool:
    return unicodedata.name(character, "").startswith(("CYRILLIC", "MATHEMATICAL", "DOUBLE-STRUCK"))


def _one(character: str) -> str:
    if _needs_a_package(character):
        return f"(U+{ord(character):04X})"
    return _OWN.get(character) or str(_ENCODER.unicode_to_latex(character))


def escaped(text: str) -> str:
    return "".join(map(_one, unicodedata.normalize("NFC", " ".join(text.split()))))
