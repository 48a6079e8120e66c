"""True quotes with their pages, and forgeries of them. None comes from Openlab's reader."""

import gzip
import random
import re
import subprocess
from pathlib import Path

from tests.support import typesetting

MANUALS = [
    "/usr/share/doc/bzip2/manual.pdf.gz",
    "/usr/share/doc/libtasn1-doc/libtasn1.pdf",
    "/usr/share/doc/shared-mime-info/shared-mime-info-spec.pdf",
]
_SUBJECTS = ["The classifier's efficiency", "Our fine-tuned configuration", "A difficult workflow"]
_SUBJECTS += [
    "The na\u00efve coefficient",
    "Sufficiently flexible regularization",
    "The offline baseline",
]
_VERBS = ["characteristically reached", "significantly differed, by", "finally fluctuated around"]
_ENDS = ["on representative benchmarks", "(with unofficial identification)", "in state-of-the-art"]


def _number(rng):
    """As a reader types it, as LaTeX, as typst, and its value."""
    small, large = f"{rng.uniform(0, 12):.{rng.randint(2, 4)}f}", rng.randint(10_000, 99_999_999)
    commas = f"{large:,}"
    return rng.choice(
        [
            (small, small, small, small),
            (f"-{small}", f"$-{small}$", f"\u2212{small}", f"-{small}"),
            (f"\u2212{small}", f"$-${small}", f"$-{small}$", f"-{small}"),
            (f"{small}%", f"{small}\\%", f"{small}%", small),
            (commas, commas, commas, str(large)),
            (commas, f"${commas}$", commas, str(large)),
            (*(commas.replace(",", gap) for gap in (" ", "\\,", "\u2009")), str(large)),
            (f"{small} \u00b1 0.5", f"${small} \\pm 0.5$", f"${small} plus.minus 0.5$", small),
        ]
    )


def _sentences(seed, pages, each):
    rng = random.Random(seed)
    for page in range(1, pages + 1):
        for _ in range(each):
            *spellings, value = _number(rng)
            subject, verb, end = map(rng.choice, (_SUBJECTS, _VERBS, _ENDS))
            yield page, [f"{subject} {verb} {number} {end}." for number in spellings], float(value)


def _typeset(seed, spelling, typeset, page_break):
    sentences = list(_sentences(seed, pages=4, each=50))
    bodies = [
        " ".join(s[spelling] for at, s, _ in sentences if at == page) for page in (1, 2, 3, 4)
    ]
    return typeset(page_break.join(bodies)), [(at, s[0], value) for at, s, value in sentences]


def from_pdflatex():
    return _typeset(1, 1, lambda body: typesetting.by_pdflatex(body, "twocolumn"), "\\clearpage\n")


def from_typst():
    style = '#set page(columns: 2, height: 34cm, numbering: "1")\n#set par(justify: true)\n'
    return _typeset(2, 2, lambda body: typesetting.by_typst(style + body), "\n#pagebreak()\n")


def from_manual(path):
    """Each sentence with a digit, as Poppler, the reader behind most PDF viewers, copies it."""
    content = Path(path).read_bytes()
    content = gzip.decompress(content) if path.endswith(".gz") else content
    text = subprocess.run(["pdftotext", "-", "-"], input=content, capture_output=True, check=True)
    quotes = []
    for page, words in enumerate(text.stdout.decode().split("\f"), 1):
        for block in words.split("\n\n"):
            for sentence in re.findall(
                r"(?:^|(?<=\. ))[A-Z][a-z]+ .*?[a-z\d)]\.(?= [A-Z]|$)", " ".join(block.split())
            ):
                if (
                    re.search(r"\d", sentence)
                    and 30 < len(sentence) < 300
                    and ". . ." not in sentence
                ):
                    quotes.append((page, sentence, None))
    return content, quotes


def forgeries(quote):
    """The quote with one digit changed, dropped or added, or one sign or decimal point moved."""
    for number in re.finditer(r"([-\u2212]?)(\d(?:[\d.,]*\d)?)", quote):
        sign, digits = number.groups()
        altered = {
            *(
                sign + digits[:i] + str((int(d) + 1) % 10) + digits[i + 1 :]
                for i, d in enumerate(digits)
                if d.isdigit()
            ),
            *(sign + other for other in (digits[:-1], digits[1:], digits + "5", "1" + digits)),
            sign + digits.replace(".", ""),
            digits if sign else "-" + digits,
        }
        for other in sorted(altered - {number[0], sign}):
            yield quote[: number.start()] + other + quote[number.end() :]
