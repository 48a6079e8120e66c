"""Openlab's part of one file: all of it, a marked section, or some entries of a JSON object."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from openlab.agents.setup import jsontext
from openlab.agents.setup.jsontext import Place
from openlab.errors import Refusal

_BEGIN, _END = "<!-- openlab:begin -->", "<!-- openlab:end -->"


@dataclass(frozen=True)
class Piece(ABC):
    """Text is the file's own, with its own line ends. None is a file that is not there."""

    path: str

    @abstractmethod
    def is_in(self, text: str) -> bool:
        """Whether the file has this piece, just as it would be written now."""

    @abstractmethod
    def added_to(self, text: str | None) -> str:
        """`text` has none of Openlab's part."""

    @abstractmethod
    def taken_from(self, text: str, original: str | None) -> str | None:
        """Without this piece, in any version. `original` is the file before `init`, if known."""

    def unusable(self, why: str, fix: str) -> Refusal:
        return Refusal("bad-file", f"{self.path}{why}", "No file was changed.", fix)


@dataclass(frozen=True)
class WholeFile(Piece):
    """One that the person has edited, or wrote themselves, is theirs."""

    content: str

    def is_in(self, text: str) -> bool:
        return _unix(text) == self.content

    def added_to(self, text: str | None) -> str:
        return self.content if text is None else text

    def taken_from(self, text: str, original: str | None) -> str | None:
        return None if self.is_in(text) else text


@dataclass(frozen=True)
class Section(Piece):
    content: str

    @property
    def _block(self) -> str:
        return f"{_BEGIN}\n{self.content.strip()}\n{_END}\n"

    def is_in(self, text: str) -> bool:
        return self._block in _unix(text)

    def added_to(self, text: str | None) -> str:
        if not text:
            return self._block
        return text + f"\n{self._block}".replace("\n", _newline_of(text))

    def taken_from(self, text: str, original: str | None) -> str | None:
        if _BEGIN not in text:
            return text
        found = re.search(rf"(\r?\n)?{_BEGIN}.*?{_END}(\r?\n)?", text, re.DOTALL)
        if found is None:
            line = text[: text.index(_BEGIN)].count("\n") + 1
            raise self.unusable(f":{line}: Openlab's section has no end", f"End it with {_END}.")
        above, below = text[: found.start()], text[found.end() :]
        joint = (found[1] or "") if below and not above.endswith("\n") else ""
        return above + joint + below or (None if original is None else "")


@dataclass(frozen=True)
class JsonEntries(Piece):
    entries: Mapping[str, Any]  # Merged in: an object key by key, and a list by appending.
    is_ours: Callable[[Place, Any], bool]

    def is_in(self, text: str) -> bool:
        return self._ours_by_parent(self._parsed(text)) == self._ours_by_parent(self.entries)

    def added_to(self, text: str | None) -> str:
        text = text if text and text.strip() else "{}\n"
        return self._merged(text, (), self.entries, self._parsed(text))

    def taken_from(self, text: str, original: str | None) -> str | None:
        places = [place for place, _ in self._ours(self._parsed(text))]
        before = None if original is None else self._parsed(original)
        for place in reversed(places):
            text = jsontext.remove(text, place)
            while place and _is_left_over(self._parsed(text), before, place := place[:-1]):
                if not place:
                    return None
                text = jsontext.remove(text, place)
        return text

    def _parsed(self, text: str) -> dict[str, Any]:
        try:
            content = json.loads(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:
            raise self.unusable(
                f":{getattr(error, 'lineno', 1)}: this is not JSON: {getattr(error, 'msg', error)}",
                "Mend that line. JSON has no comments, and no comma after a last item.",
            ) from None
        if not isinstance(content, dict):
            raise self.unusable(" is not a JSON object", "Make it one: {} is enough.")
        return content

    def _merged(self, text: str, place: Place, ours: Any, theirs: Any) -> str:
        if not isinstance(theirs, type(ours)):
            name, kind = ".".join(map(str, place)), "list" if isinstance(ours, list) else "object"
            raise self.unusable(f": {name} is not a JSON {kind}", f"Correct {name}, or delete it.")
        if isinstance(ours, list):
            for item in ours:
                text = jsontext.add(text, place, None, item, _newline_of(text))
            return text
        for key, value in ours.items():
            if key not in theirs:
                text = jsontext.add(text, place, key, value, _newline_of(text))
            elif not self.is_ours((*place, key), value):  # Else the person has their own: it stays.
                text = self._merged(text, (*place, key), value, theirs[key])
        return text

    def _ours(self, value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
        if self.is_ours(place, value):
            yield place, value
        elif isinstance(value, dict | list):
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._ours(inner, (*place, key))

    def _ours_by_parent(self, content: Any) -> list[str]:
        """In a form that does not depend on what else is in the file, or on its order."""
        return sorted(json.dumps([p[:2], v], sort_keys=True) for p, v in self._ours(content))


def _is_left_over(content: Any, before: Any, place: Place) -> bool:
    """Whether there is an empty object or list here that only Openlab's entries needed."""
    is_in_a_list = any(isinstance(key, int) for key in place)  # Whose items may have moved.
    return not _at(content, place) and (is_in_a_list or _at(before, place) is None)


def _at(content: Any, place: Place) -> Any:
    with suppress(LookupError, TypeError):
        for key in place:
            content = content[key]
        return content
    return None


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
