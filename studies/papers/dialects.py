"""Reads LaTeX and Markdown sources. Whatever is not known to print nothing counts as printed."""

from __future__ import annotations

import re

from pylatexenc.latex2text import LatexNodes2Text

from openlab.studies.papers.parts import BOUND, CITED, Part, Span

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_OPTION = r"\[[^\]\n]*\]"
_QUOTATION = (
    r"""(?:``|\u201c|(?<![\w\\])"(?=\S))((?:(?!\n\s*\n)[^"\u201c\u201d])+?)(?:''|\u201d|")"""
)
_ADDRESS = r"(?:https?://|\bdoi:\s*|\barXiv:\s*)[^\s<>{}()]+|\b10\.\d{4,9}/[^\s<>{}]+"
_COMMENT = re.compile(
    r"""\\(?:url|href)\{[^}]*\} | \\verb\*?([^a-zA-Z]).*?\1
    | (?s:\\begin\{(verbatim|lstlisting|minted)\}.*?\\end\{\2\}) | \\. | (%.*)""",
    re.VERBOSE,
)
# Commands by how many of their first arguments are not printed.
_SILENT_ARGUMENTS = {
    1: "label|ref|eqref|pageref|autoref|[cC]ref|url|href|hspace|vspace|cline|cmidrule|specialrule"
    "|geometry|hypersetup|lstset|captionsetup|usetikzlibrary|linespread|color|textcolor|rowcolor"
    "|cellcolor|scalebox|rotatebox|raisebox|parbox|pagestyle|graphicspath|email",
    2: "setlength|addtolength|setcounter|addtocounter|multicolumn|multirow|resizebox|rule|fontsize",
    3: "definecolor",
}
_SILENT_LATEX = (
    *(
        rf"\\(?:{names})\*?(?:\(\w*\))?(?:\s*(?:{_OPTION})?(?:{_GROUP}|\\[a-zA-Z]+|\*)){{1,{n}}}"
        for n, names in _SILENT_ARGUMENTS.items()
    ),
    rf"\\renewcommand\*?\{{?\\(?:arraystretch|baselinestretch|\w*fraction)\}}?{_GROUP}",
    r"\\(?:(?:re)?new|provide)(?:command|environment)\*?\{?\\?\w+\}?(?:\[\d\])?|#\d",
    rf"\\begin\{{(?:tabular[x*]|wrapfigure|wraptable)\}}(?:{_OPTION})?{_GROUP}{_GROUP}",
    rf"\\begin\{{(?:tabular|array|longtable|minipage|subfigure|multicols)\}}(?:{_OPTION})?{_GROUP}",
    r"(?:(?<=[{\[=])|\\[hv]?(?:skip|kern) *)-?[\d.]+ *(?:pt|em|ex|cm|mm|in|bp|mu)\b(?! +\w)",
    r"[\d.]+\\(?:\w*width|\w*height|baselineskip)\b|\\(?:pdf\w+|\w*penalty|tolerance) *= *\d+",
    _ADDRESS,
)
_MARKER = r"(?m)^[ \t>]*\d{1,2}[.)](?= )"
_FORMULA = r"(?s)(?<!\\)\$\$?.+?(?<!\\)\$\$?|\\[(\[].+?\\[)\]]"
_DISPLAYED = r"(?s)\\begin\{(?:equation|align|gather|multline|eqnarray)\*?\}.*?\\end\{(?!array)"


def _each(spans: list[Span], suffix: str = "") -> list[Span]:
    """A span for each name of a list."""
    names = ((span, name.strip()) for span in spans for name in span.text.split(","))
    return [s._replace(text=name.removesuffix(suffix) + suffix) for s, name in names if name]


def latex(path: str, source: str) -> Part:
    part = Part(path, source, source)
    for comment in (match for match in _COMMENT.finditer(source) if match[3]):
        part.cover(*comment.span())
    part.uses = part.take(r"\\lab\s*\{([^{}\n]*)\}", BOUND)
    cite = r"\\(?:no|paren|text|auto|foot)?[cC]ite[a-z]*\*?(?:\[[^\]\n]{0,40}\]){0,2}"
    part.citations = _each(part.take(cite + r"\{([^{}]*)\}", CITED))
    part.includes = part.take(r"\\(?:input|include|subfile)(?:\s*\{([^{}]*)\}|[ \t]+([\w./-]+))")
    part.images = part.take(r"\\includegraphics\*?\s*(?:\[[^\]]*\])*\s*\{([^{}]*)\}")
    for command, suffix in (
        ("documentclass", ".cls"),
        ("usepackage|RequirePackage", ".sty"),
        ("bibliographystyle", ".bst"),
        ("bibliography|addbibresource", ".bib"),
    ):
        named = part.take(rf"\\(?:{command})\s*(?:\[[^\]]*\])?\s*\{{([^{{}}]*)\}}")
        part.assets += _each(named, suffix)
    part.take(r"(?s)\\begin\{thebibliography\}.*?\\end\{thebibliography\}")
    for pattern in _SILENT_LATEX:
        part.take(pattern)
    part.formulas = part.find(_FORMULA) + part.find(_DISPLAYED)
    part.quotations = part.find(_QUOTATION) + part.find(r"\\enquote\{([^{}]*)\}")
    part.quotations += part.find(r"(?s)\\begin\{quot(?:e|ation)\}(.*?)\\end\{quot")
    part.take(r"\\(?:begin|end)\{\w+\*?\}|\\(?!S\b)[a-zA-Z]+")
    return part


def markdown(path: str, source: str) -> Part:
    part = Part(path, source, source)
    part.comments = part.take(r"(?s)<!--.*?-->")
    part.includes = part.take(r"\{\{ *include +([^{}\n]+)\}\}")
    part.uses = part.take(r"\{\{([^{}\n]+)\}\}", BOUND)
    for span in part.take(r"\[(@[\w:./-]+(?:; *@[\w:./-]+)*)\]", CITED):
        part.citations += [span._replace(text=key) for key in re.findall(r"@([^;]+)", span.text)]
    part.images = part.find(r"!\[[^\]]*\]\(<?([^\s()<>]+)")
    part.take(r"(?<=\]\()[^\s()]*[a-zA-Z#/][^\s()]*")
    part.take(_ADDRESS)
    part.take(r"(?ms)^#+ *(?:References|Bibliography) *$.*?(?=^#|\Z)")
    for marker in part.find(_MARKER):
        above = re.split(r"\n\s*\n", source[: marker.start])[-1]  # Else it ends a wrapped sentence.
        if not above.strip() or re.search(_MARKER, above) or marker.text.strip(" \t>.)") == "1":
            part.cover(marker.start, marker.end)
    part.take(r"(?<=# )\d{1,2}(?:\.\d{1,2})*\.?(?= +[A-Z])")
    part.formulas = part.find(r"\$\$[^$]+\$\$|\$(?=[^\s\d])[^$\n]+(?<=\S)\$")
    part.quotations = part.find(_QUOTATION.replace("``|", "")) + part.find(r"(?m)(?:^>.*\n?)+")
    return part


def as_printed(part: Part, source: str) -> str:
    """A passage of this part's source, as a reader would type it."""
    if part.path.endswith(".md"):
        return re.sub(r"(?m)^> ?|[*\\]", "", source)
    return str(LatexNodes2Text().latex_to_text(source))
