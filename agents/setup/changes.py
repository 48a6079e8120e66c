"""Works out every change to a project's files before making any, and keeps what undoes them."""

from __future__ import annotations

import codecs
import hashlib
import json
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from openlab import files
from openlab.agents.setup.pieces import Piece, WholeFile
from openlab.workspace import Workspace

UNDO = "init.json"  # In `.openlab/`. Without it, Openlab's parts are still known by their marks.
_WIDE = {codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}


class Change(NamedTuple):
    path: str
    action: str  # create, change, delete; or keep, for a file that is the person's own.
    content: bytes | None


class _Undo(NamedTuple):
    original: str | None  # The file's bytes, as Latin-1.
    written: str  # Their hash after `init`.


@dataclass
class Changes:
    workspace: Workspace
    planned: list[Change] = field(default_factory=list)
    _undo: dict[str, _Undo] = field(default_factory=dict)
    _folders: set[str] = field(default_factory=set)  # Those that `init` found there, empty.

    def __post_init__(self) -> None:
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            kept = json.loads((self.workspace.state / UNDO).read_bytes())
            self._undo = {path: _Undo(*each) for path, each in kept["files"].items()}
            self._folders = set(kept["folders"])

    def add(self, piece: Piece) -> None:
        now = self._read(piece)
        if now is not None and piece.is_in(text_of(now)):
            return
        original = None if now is None else self._without(piece, now)
        new = _like(original, piece.added_to(None if original is None else text_of(original)))
        if new != now:
            kept = None if original is None else original.decode("latin-1")
            self._undo[piece.path] = _Undo(kept, _digest(new))
        action = "create" if now is None else "keep" if new == now else "change"
        self.planned.append(Change(piece.path, action, new))

    def take_out(self, pieces: Iterable[Piece], but: str = "") -> None:
        """These, and whatever else `init` wrote that has not been edited since."""
        every = {path: WholeFile(path, "\0") for path in self._undo} | {p.path: p for p in pieces}
        for path, piece in every.items():
            if path == but or not self._may_have(piece) or (now := self._read(piece)) is None:
                continue
            if (new := self._without(piece, now)) != now:
                self.planned.append(Change(path, "delete" if new is None else "change", new))
            elif path in self._undo and isinstance(piece, WholeFile):
                self.planned.append(Change(path, "keep", now))
        self._undo = {path: undo for path, undo in self._undo.items() if path == but}

    def apply(self) -> None:
        root = self.workspace.root
        due = [change for change in self.planned if change.action != "keep"]
        for change in (change for change in due if change.action == "create"):
            self._folders |= {str(f) for f in _folders_of(change.path) if _is_empty(root / f)}
        if is_adding := any(change.path in self._undo for change in due):
            self._save_undo()  # First, so that an `init` that is cut short can be undone too.
        for path, _, content in due:
            real = (root / path).resolve()
            if content is None:
                real.unlink()
                with suppress(OSError):
                    for folder in _folders_of(path):
                        if str(folder) not in self._folders:
                            (root / folder).rmdir()
            else:
                mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
                files.write(real, content, 0o644 if mode is None else mode)
                if mode is not None:
                    real.chmod(mode)  # Whatever the umask.
        if not is_adding and (self.workspace.state / UNDO).exists():
            self._save_undo()

    def _save_undo(self) -> None:
        self.workspace.root.mkdir(parents=True, exist_ok=True)
        self.workspace.make_state()
        kept = {"files": self._undo, "folders": sorted(self._folders)}
        files.write(self.workspace.state / UNDO, json.dumps(kept).encode(), 0o600)

    def _may_have(self, piece: Piece) -> bool:
        """So that a broken file in which Openlab has no part does not stop `remove`."""
        with suppress(OSError):
            content = (self.workspace.root / piece.path).read_bytes()
            return piece.path in self._undo or "openlab" in text_of(content).lower()
        return False

    def _read(self, piece: Piece) -> bytes | None:
        real = (self.workspace.root / piece.path).resolve()
        if not real.is_relative_to(self.workspace.root):
            raise piece.unusable(
                f" is a link to {real}, outside the workspace",
                "Other projects may share that file. Replace the link with a copy, then try again.",
            )
        try:
            return real.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            fix = "Make it a plain file that you can read, or move it away."
            raise piece.unusable(f" cannot be read: {error.strerror}", fix) from None

    def _without(self, piece: Piece, now: bytes) -> bytes | None:
        undo = self._undo.get(piece.path, _Undo(None, ""))
        original = None if undo.original is None else undo.original.encode("latin-1")
        if undo.written == _digest(now):
            return original
        text = piece.taken_from(text_of(now), None if original is None else text_of(original))
        return None if text is None else _like(now, text)


def text_of(content: bytes) -> str:
    """Text from which `_like` makes the same bytes again."""
    mark, encoding, errors = _form(content)
    return content[len(mark) :].decode(encoding, errors)


def _like(model: bytes | None, text: str) -> bytes:
    mark, encoding, errors = _form(model or b"")
    return mark + text.encode(encoding, errors)


def _form(content: bytes) -> tuple[bytes, str, str]:
    for mark, encoding in _WIDE.items():
        if content.startswith(mark) and len(content) % 2 == 0:
            return mark, encoding, "surrogatepass"
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return mark, "utf-8", "surrogateescape"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _folders_of(path: str) -> list[Path]:
    return list(Path(path).parents)[:-1]


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.iterdir())
