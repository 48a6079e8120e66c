"""Names of columns and files, which programs and people respell."""

from __future__ import annotations

import unicodedata


def folded(name: str) -> str:
    """The same in any letter case, and with spaces or underscores."""
    return unicodedata.normalize("NFC", " ".join(name.replace("_", " ").split())).casefold()
