"""Adds a branch to the person's own repository. Their checkout, index and HEAD are not touched."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from openlab.errors import Refusal
from openlab.sandbox import git
from openlab.sandbox.git import Change, File

_UNCHANGED = "Your repository is as it was."
_BASES_MAX = 50
_NOBODY = {"NAME": "Openlab", "EMAIL": "openlab@localhost"}


class Merged(NamedTuple):
    base: str  # The commit that the changes were laid on.
    files: dict[str, File | None]
    whole: list[str]  # Those that would merge with no commit, and are taken whole.


@dataclass(frozen=True)
class Repository:
    """Paths are from `folder`, which may lie below the repository's top."""

    folder: Path
    scratch: Path
    env: Mapping[str, str]

    @classmethod
    @contextmanager
    def at(cls, folder: Path, shell: Mapping[str, str]) -> Iterator[Repository]:
        with tempfile.TemporaryDirectory() as scratch:
            own = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_LITERAL_PATHSPECS": "1"}
            repository = cls(folder, Path(scratch), {**shell, **own})
            if repository.commit_of("HEAD") is None:
                raise Refusal(
                    "no-repository",
                    f"{folder} is not in a git repository that has a commit",
                    "There is nothing to branch from. Nothing was done.",
                    "Commit your code first, or take the files with `openlab study checkout`.",
                )
            yield repository

    def commit_of(self, name: str) -> str | None:
        done = self._try(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )
        return None if done.returncode else done.stdout.decode().strip()

    def file(self, commit: str, path: str) -> File | None:
        """As a checkout would have it: with the person's line endings and filters."""
        mode = self._git("ls-tree", commit, "--", path)[:6]
        if mode not in (b"100644", b"100755"):
            return None
        content = self._git("cat-file", "--filters", f"{commit}:./{path}")
        return File(path, content, mode == b"100755")

    def differing(self, commit: str, files: Sequence[File]) -> list[str]:
        """Those of `files` that the commit lacks, or has with other content."""
        entries = self._git("ls-tree", "-r", "-z", commit).split(b"\0")[:-1]
        parts = (entry.partition(b"\t") for entry in entries)
        blobs = {os.fsdecode(path): about.split()[2].decode() for about, _, path in parts}

        def is_there(file: File) -> bool:
            if file.path not in blobs:
                return False
            blob = hashlib.sha1(b"blob %d\0%s" % (len(file.content), file.content)).hexdigest()
            # Only a mismatch is worth a process, which line endings or a filter may explain.
            return blob == blobs[file.path] or self.file(commit, file.path) == file

        return sorted(file.path for file in files if not is_there(file))

    def merge(self, changes: Sequence[Change]) -> Merged:
        """On HEAD, or else on the newest commit before it with which they do not conflict."""
        on_head = None
        for base in self._bases([change.path for change in changes]):
            merged = Merged(base, {}, [])
            for change in changes:
                is_clean, file = self._merged(change, self.file(base, change.path))
                merged.files[change.path] = file if is_clean else change.new
                merged.whole.extend([] if is_clean else [change.path])
            if not merged.whole:
                return merged
            on_head = on_head or merged
        assert on_head
        return on_head

    def branch(self, name: str, merged: Merged, message: str) -> str:
        """Returns its commit."""
        self._git("read-tree", merged.base)
        top = self._git("rev-parse", "--show-prefix").removesuffix(b"\n")
        entries = []
        for path, file in sorted(merged.files.items(), key=lambda each: each[1] is not None):
            mode, blob = b"0", b"0" * len(merged.base)
            if file:
                mode = b"100755" if file.executable else b"100644"
                blob = self._git(
                    "hash-object", "-w", f"--path={path}", "--stdin", stdin=file.content
                )
            entries.append(b"%s %s\t%s\0" % (mode, blob.strip(), top + os.fsencode(path)))
        self._git("update-index", "-z", "--index-info", stdin=b"".join(entries))
        tree = self._git("write-tree").decode().strip()
        author = self if self._try("var", "GIT_COMMITTER_IDENT").returncode == 0 else self._nobody()
        words = ("commit-tree", tree, "-p", merged.base)
        commit = author._git(*words, stdin=message.encode(errors="replace")).decode().strip()
        self._git("branch", "--no-track", "--", name, commit)
        return commit

    def _bases(self, paths: Sequence[str]) -> Iterator[str]:
        yield str(self.commit_of("HEAD"))
        if paths:
            words = ("rev-list", "--first-parent", f"--max-count={_BASES_MAX}", "HEAD", "--")
            touched = self._git(*words, *paths).decode().split()
            yield from filter(None, (self.commit_of(f"{commit}^") for commit in touched))

    def _merged(self, change: Change, theirs: File | None) -> tuple[bool, File | None]:
        old, new = change.old, change.new
        if theirs in (old, new):
            return True, new
        if not (old and new and theirs):
            return False, None
        versions = [self.scratch / name for name in ("theirs", "old", "new")]
        for path, file in zip(versions, (theirs, old, new), strict=True):
            path.write_bytes(file.content)
        done = self._try("merge-file", "--stdout", *map(str, versions))
        executable = theirs.executable if old.executable == new.executable else new.executable
        return done.returncode == 0, File(change.path, done.stdout, executable)

    def _nobody(self) -> Repository:
        roles = ("AUTHOR", "COMMITTER")
        named = {f"GIT_{role}_{key}": value for role in roles for key, value in _NOBODY.items()}
        return Repository(self.folder, self.scratch, {**self.env, **named})

    def _try(self, *words: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        command = [git.program(), "-c", "core.splitIndex=false", *words]
        return subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, capture_output=True
        )

    def _git(self, *words: str, stdin: bytes = b"") -> bytes:
        if (done := self._try(*words, stdin=stdin)).returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            fix = "Mend what git says, or choose another --branch, then try again."
            raise Refusal("git-failed", f"git {words[0]} failed: {said}", _UNCHANGED, fix)
        return done.stdout
