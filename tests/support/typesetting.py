"""PDFs from real typesetters."""

import subprocess
import tempfile
from pathlib import Path

import typst


def by_pdflatex(body, options=""):
    source = f"\\documentclass[{options}]{{article}}\\begin{{document}}\n{body}\n\\end{{document}}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.tex").write_text(source)
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
        return Path(folder, "a.pdf").read_bytes()


def by_typst(source):
    return typst.compile(source.encode(), ignore_system_fonts=True)


def pages(*texts):
    """A PDF with one of these pieces of typst on each page."""
    return by_typst("\n#pagebreak()\n".join(texts))
