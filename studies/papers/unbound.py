"""Finds the numbers that were typed into a paper."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from openlab.studies.papers.parts import Part, Span

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_SPELT = "(?:twen|thir|for|fif|six|seven|eigh|nine)(?:ty|teen)|one|two|three|four|five|six|seven"
_SPELT += "|eight|nine|ten|eleven|twelve|fourteen|hundred"
_NUMBER = re.compile(
    rf"""(?:\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)? | [\u00bc-\u00be\u2150-\u215e]
    | (?i:\b(?:(?:{_SPELT})[- ])+(?:per\s?cent|percentage\spoints?)\b)""",
    re.VERBOSE,
)
_PLACE = r"\(?[A-Z]?\d+(?:\.\d+)*[a-z]?\)?(?![.,]?\d|\s*\\?%)"
_NO_MEASUREMENT = re.compile(
    rf"""(?:(?i:\b(?:(?:sub)?sections?|chapters?|appendix|appendices|figures?|tables?|equations?
            |theorems?|lemmas?|algorithms?|listings?|footnotes?|pages?|hypothes[ie]s|experiment
            |(?:secs?|figs?|tabs?|eqn?s?|ch|pp?|vol|no)\.(?=[\s~]*\(?\d+(?![.]\d))
            |(?:secs?|figs?|tabs?|eqn?s?)\.))|\u00a7+|\\S)
        [\s~]*(?!0){_PLACE}(?:(?:,?\s+(?:and|to|or)\s+|\s*[-\u2013]+\s*)(?!0){_PLACE})*
    | \[[1-9]\d{{0,2}}\] | \b\d{{4}}-\d\d-\d\d\b | \b[123]-?D\b
    | \b\d\d?\s{_MONTH}\s\d{{4}}\b | \b{_MONTH}\s\d\d?,\s\d{{4}}\b""",
    re.VERBOSE,
)
_NAME = re.compile(r"[^\W\d_][\w.-]*\Z")  # As before the digits of ResNet-50.
_PERCENT = re.compile(r"[\s~{}$]*(?:\\,)?\\?%|\s+per\s?cent")
_VALUE_BEFORE = re.compile(
    r"""(?:\b(?:is|was|are|were|at|reach\w*|scor\w*|about|only|over|than)|[=<>|&$\u2212\u00b1]
    |(?<!as\s)(?<!end\s)(?<!start\s)(?<!summer\s)(?<!winter\s)\bof|(?<![\d-])-)[\s~{*]*\Z""",
    re.VERBOSE,
)
_COUNT_AFTER = re.compile(
    r"""[\s~-]*(?:\w+\s+)??(?:rows|samples|examples|images|tokens|steps|epochs|iterations|trials|runs
    |points|patients|participants|subjects|units|parameters|features|dimensions|papers|studies
    |cases|observations|times|seconds|minutes|hours|days|ms|[MG]B)\b""",
    re.VERBOSE,
)


def _is_year(number: str, before: str, after: str) -> bool:
    if not (len(number) == 4 and "1800" <= number <= "2099" and number.isdigit()):
        return False
    is_dated = re.search(r"(?i)\b(?:in|since|until|during)[\s~]+\Z", before)
    return bool(is_dated) or not (_VALUE_BEFORE.search(before) or _COUNT_AFTER.match(after))


def _is_of_a_name(number: str, before: str) -> bool:
    name = _NAME.search(before)
    if name is None or (name[0].endswith(".") and not name[0][-2].isdigit()):
        return False
    return number.isdigit() or not name[0].islower() or name[0] == "v"


def _is_of_a_formula(number: str, before: str) -> bool:
    """An index, an exponent, or the 0, 1 and 2 of a definition."""
    is_index = number.isdigit() and re.search(r"[_^](?:\{[^{}]*)?\Z", before)
    return bool(is_index) or number in ("0", "1", "2")


def _within(at: int, spans: Sequence[Span]) -> bool:
    return any(span.start <= at < span.end for span in spans)


def _declared(prose: str, constants: Collection[str]) -> Iterator[Span]:
    for constant in constants:
        words = (re.escape(word).replace("%", r"\{?\\?%\}?") for word in constant.split())
        pattern = r"(?<!\d)(?<!\d[.,])" + r"[\s~]+".join(words) + r"(?![.,]?\d|[\s{]*\\?%)"
        yield from (Span(*match.span()) for match in re.finditer(pattern, prose))


def numbers(part: Part, constants: Collection[str], quoted: Sequence[Span] = ()) -> Iterator[Span]:
    """`quoted` are the quotations that were found in their sources."""
    prose = part.prose
    allowed = [*quoted, *_declared(prose, constants)]
    allowed += [Span(*match.span()) for match in _NO_MEASUREMENT.finditer(prose)]
    for match in _NUMBER.finditer(prose):
        number, (start, end) = match[0], match.span()
        before, after = prose[max(start - 40, 0) : start], prose[end : end + 40]
        is_percent = _PERCENT.match(after) is not None
        is_plain = not is_percent and (
            _is_of_a_name(number, before)
            or _is_year(number, before, after)
            or (_within(start, part.formulas) and _is_of_a_formula(number, before))
        )
        if not (is_plain or _within(start, allowed)):
            yield Span(start, end, number + "%" * is_percent)


def macros(style: str, paper: str) -> Iterator[Span]:
    """A style file is full of lengths. Only a macro that is a number, and is used, counts."""
    defined = r"\\(?:\w*command\*?|[egx]?def)\s*\{?(\\[a-zA-Z]+)\}?\s*"
    defined += r"\{[-$]*(\d[\d.,]*)[\\%$]*(?:xspace)?\}"
    for match in re.finditer(defined, style):
        if re.search(rf"(?<!command\{{){re.escape(match[1])}(?![a-zA-Z])", paper):
            yield Span(*match.span(2), match[2])
