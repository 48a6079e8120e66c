"""Reads where an environment's editable installs point, without running anything in it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MAPPING = re.compile(r"^MAPPING\b[^=]*= *(\{.*\})$", re.MULTILINE)  # In setuptools' finders.


def packages(site: Path) -> Iterator[Path]:
    """Each package or module that `site` makes importable from somewhere else."""
    for file in sorted(site.glob("*.pth")):
        for line in _text(file).splitlines():
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                yield from _importable((site / line.strip()).resolve())
    for file in sorted(site.glob("__editable__*finder.py")):
        if found := _MAPPING.search(_text(file)):
            with suppress(ValueError, SyntaxError):
                for target in map(Path, ast.literal_eval(found[1]).values()):
                    yield (target if target.is_dir() else target.with_suffix(".py")).resolve()


def _importable(folder: Path) -> Iterator[Path]:
    """Not the whole folder, which is often a project's top, with its data and its history."""
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if path.stem.isidentifier() and (path.suffix in (".py", ".so") or _has_code(path)):
                yield path


def _has_code(folder: Path) -> bool:
    return folder.is_dir() and any(folder.glob("*.py"))


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
