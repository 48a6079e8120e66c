"""Turns words into an operation and its arguments. Only that operation's parser is built."""

from __future__ import annotations

import sys

import openlab
from openlab.errors import usage
from openlab.operations.table import GROUPS, PUBLIC

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from typing import Any, NoReturn

    from openlab.operations.schema import Operation


def parse(words: list[str]) -> tuple[Operation, dict[str, Any], str | None]:
    """The operation, its arguments and `--root`. Help is printed here, and exits."""
    if words[:1] == ["--complete"]:
        _complete(words[1:])
    common: list[str] = []
    while words and (words[0] == "--json" or words[0].startswith("--root")):
        taken = 2 if words[0] == "--root" else 1
        common, words = [*common, *words[:taken]], words[taken:]
    length = 2 if " ".join(words[:2]) in PUBLIC and len(words) > 1 else 1
    operation = PUBLIC.get(" ".join(words[:length]))
    if operation is None:
        _explain([word for word in words if word != "--json"])
    rest = [*common, *words[length:]]
    if not rest and operation.name in GROUPS and any(a.required for a in operation.arguments):
        _explain(words)
    if rest in ([], ["--json"]):  # argparse would double the time of the quickest commands.
        return operation, {}, None
    arguments = vars(parser_of(operation).parse_args(rest))
    del arguments["json"]
    return operation, arguments, arguments.pop("root")


def parser_of(operation: Operation) -> argparse.ArgumentParser:
    import argparse
    import re

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise usage(message, f"See `openlab {operation.name} --help`.")

    parser = Parser(f"openlab {operation.name}", description=operation.summary, allow_abbrev=False)
    # Before Python 3.14, argparse takes -1e-3 for a flag.
    vars(parser)["_negative_number_matcher"] = re.compile(r"-\.?\d")
    for argument in operation.arguments:
        default = f" Default: {argument.default}." if argument.default else ""
        options: dict[str, Any] = {"help": (argument.help + default).replace("%", "%%")}
        if argument.kind == "flag":
            options["action"] = "store_true"
        else:
            options["metavar"] = "|".join(argument.choices) or argument.shown_as
            options["type"] = {"count": int, "number": float, "signed": float}.get(
                argument.kind, str
            )
        if argument.flag:
            options |= {"action": "append"} if argument.kind == "list" else {}
            parser.add_argument(argument.flag, required=argument.required, **options)
        else:
            many = "+" if argument.required else "*"
            one = None if argument.required else "?"
            count = many if argument.kind in ("list", "words") else one
            parser.add_argument(argument.name, nargs=count, **options)
    parser.add_argument("--root", metavar="DIR", help="The workspace, if you are not in it.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    return parser


def _complete(words: list[str]) -> NoReturn:
    from openlab.cli import completion

    sys.stdout.writelines(f"{word}\n" for word in completion.candidates(words))
    sys.exit(0)


def _explain(words: list[str]) -> NoReturn:
    group = words[0] if words and words[0] in GROUPS else None
    rest = words[1:] if group else words
    if rest == ["--version"]:
        print(f"openlab {openlab.__version__}")
    elif rest in ([], ["-h"], ["--help"], ["help"]):
        from openlab.cli import help as pages

        print(
            pages.of_group(group)
            if group
            else pages.in_full()
            if rest == ["help"]
            else pages.by_task()
        )
    else:
        import difflib

        asked = " ".join(words[:2] if group else words[:1])
        close = difflib.get_close_matches(asked, [*PUBLIC, *GROUPS], 1)
        see = f"See `openlab {group} --help`." if group else "See `openlab --help`."
        raise usage(
            f"there is no command {asked!r}", f"Try `openlab {close[0]}`." if close else see
        )
    sys.exit(0)
