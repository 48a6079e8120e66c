"""Adds and removes members in the text of a valid JSON file, and moves no other byte."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Place = Sequence[str | int]
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def add(text: str, place: Place, key: str | None, value: object, newline: str) -> str:
    """Append to the object at `place`, or with no key to the list, laid out like its neighbours."""
    opening = _find(text, place)
    members, closing = _members(text, opening)
    step = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
    label = "" if key is None else f"{json.dumps(key)}: "
    if members and "\n" not in text[opening : members[0].start]:
        at = members[-1].end
        return f"{text[:at]}, {label}{json.dumps(value)}{text[at:]}"
    outer = _indent_at(text, opening)
    margin = newline + (_indent_at(text, members[0].start) if members else outer + step)
    member = margin + label + json.dumps(value, indent=step).replace("\n", margin)
    if members:
        return f"{text[: members[-1].end]},{member}{text[members[-1].end :]}"
    return f"{text[: opening + 1]}{member}{newline}{outer}{text[closing:]}"


def remove(text: str, place: Place) -> str:
    opening = _find(text, place[:-1])
    members, closing = _members(text, opening)
    index = _index(members, place[-1])
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    if len(members) > 1:
        return text[: members[0].start] + text[members[1].start :]
    return text[: opening + 1] + text[closing:]


def _find(text: str, place: Place) -> int:
    at = _skip(text, 0)
    for key in place:
        members, _ = _members(text, at)
        at = members[_index(members, key)].value_start
    return at


def _index(members: Sequence[_Member], key: str | int) -> int:
    return max(i for i, member in enumerate(members) if member.key == key)  # The last one counts.


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """Those of the object or list that opens there, and where it closes."""
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        start, key = at, len(members)
        if text[opening] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = _skip(text, _skip(text, at) + 1)
        members.append(_Member(key, start, at, _DECODER.raw_decode(text, at)[1]))
        at = _skip(text, members[-1].end)
        at = _skip(text, at + 1) if text[at] == "," else at
    return members, at


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    assert space
    return space.end()


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at + 1]
    return line[: len(line) - len(line.lstrip(" \t"))]
