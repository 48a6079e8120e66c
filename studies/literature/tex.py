"""Any text as LaTeX that only prints it, and that needs no package."""

from __future__ import annotations

import functools
import re
import unicodedata

from pylatexenc.latexencode import UnicodeToLatexEncoder

_ENCODER = UnicodeToLatexEncoder(
    replacement_latex_protection="braces-all", unknown_char_warning=False
)
# BibTeX counts braces even behind a backslash, and a bracket could open an optional argument.
_OWN = {"{": r"{\textbraceleft}", "}": r"{\textbraceright}", "[": "{[}", "]": "{]}"}
_OWN |= {"|": r"{\textbar}", "\u2212": r"\ensuremath{-}", '"': "''", "\u2011": "-"}
# The library also knows commands that stop a build unless some package is loaded.
_BUILT_IN = re.compile(
    r"""[uvHcrijlLoOSP]|ss|ae|AE|oe|OE|aa|AA|ensuremath
    |text(?:backslash|ascii(?:tilde|circum)|e[mn]dash|quote(?:dbl)?(?:left|right)|ellipsis|degree
        |mu|times|pm|euro|sterling|section|copyright|registered|trademark|bullet|periodcentered)
    |alpha|beta|[gG]amma|[dD]elta|(?:var)?epsilon|zeta|eta|[tT]heta|iota|kappa|[lL]ambda|mu|nu|[xX]i
    |[pP]i|rho|[sS]igma|tau|upsilon|(?:var)?phi|Phi|chi|[pP]si|[oO]mega
    |pm|times|cdot|leq|geq|neq|approx|sim|infty|in|sum|sqrt|ell|partial|nabla|(?:left|right)arrow""",
    re.VERBOSE,
)


@functools.cache
def _one(character: str) -> str:
    latex = _OWN.get(character) or str(_ENCODER.unicode_to_latex(character))
    is_whole = latex.isascii() and latex.isprintable() and latex.count("{") == latex.count("}")
    commands = re.findall(r"\\([a-zA-Z]+)", latex)
    is_bare_greek = commands == ["varepsilon"]  # The library leaves one outside of math.
    if character in _OWN or (
        is_whole and not is_bare_greek and all(map(_BUILT_IN.fullmatch, commands))
    ):
        return latex
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", character) if not unicodedata.combining(c)
    )
    return letters if letters.isascii() and letters.isalpha() else f"(U+{ord(character):04X})"


def escaped(text: str) -> str:
    return "".join(map(_one, unicodedata.normalize("NFC", " ".join(text.split()))))
