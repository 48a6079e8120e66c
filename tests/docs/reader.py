"""Types a page's commands in order, and compares what they print with what the page shows."""

import functools
import re
import shlex

from openlab.ledger import keys
from tests.docs import pages
from tests.docs.terminal import Terminal
from tests.support.lab import PASSPHRASE

# An id's digits, a hash or a fingerprint, whole or cut short.
DIGITS = r"\b(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{4,}\b"
# What a page shows that differs from run to run, and what may stand in its place.
VARYING = {
    r" ?(?:\.\.\.|…) ?": r".*?",
    r"(?:\d{4}-\d\d-\d\d |[A-Z][a-z]{2} )?\d\d:\d\d(?::\d\d)?": r"(?:\S+ )?\d\d:\d\d(?::\d\d)?",
    r"\([\d.]+ s\b": r"\([\d.]+ s",
    r"\$0\.0\d+": r"\$[\d.]+",  # Spend so far.
    r"/home/ada(?:/lab)?": r"/\S+?",
    r"\b8765\b": r"\d+",
}


def walks(*names):
    """Marks a test that runs every command of these pages, and fails it if one is left."""

    def marked(test):
        @functools.wraps(test)
        def whole(reader, **fixtures):
            reader.left = {name: [s for s in pages.steps(name) if s.is_run] for name in names}
            test(reader=reader, **fixtures)
            assert not reader.missing, "\n".join(reader.missing)
            assert not any(reader.left.values()), f"these were not run: {reader.left}"

        whole.pages = names
        return whole

    return marked


class Reader:
    def __init__(self, lab):
        self.lab = lab
        self.left, self.missing = {}, []
        self.ids = {}  # The digits here, by those on the page.
        self.instead = {}  # A host or an address here, by that on the page.
        self._terminals = []

    @functools.cached_property
    def terminal(self):
        return self._open()

    def make_key(self):
        keys.create(keys.folder(self.lab.env), "ada", PASSPHRASE)

    def read(self, page, through=None, before=None, by=()):
        """Runs the page's next commands: all, or as far as the one with these words.

        `by` is a program that runs each. Gives what they printed.
        """
        steps, words = self.left[page], through or before
        count = len(steps)
        if words:
            count = [words in step.command for step in steps].index(True) + bool(through)
        return "".join(self._run(steps.pop(0), by) for _ in range(count))

    def start(self, page, words):
        """Starts the page's next command, which goes on serving, and gives its new terminal."""
        step, terminal = self.left[page].pop(0), self._open()
        assert words in step.command
        terminal.start(self._ours(step.command))
        terminal.read_until(lambda screen: not self._lacking(step.shown, screen))
        return terminal

    def close(self):
        for terminal in self._terminals:
            terminal.close()

    def _open(self):
        self._terminals.append(Terminal(self.lab))
        return self._terminals[-1]

    def _run(self, step, by):
        self.terminal.start(f"{shlex.join(by)} {self._ours(step.command)}")
        status, screen = self.terminal.finish(), self.terminal.screen
        print(f"$ {step.command}\n{screen}")
        self.missing += [f"{step.command}: {line}" for line in self._lacking(step.shown, screen)]
        assert status == step.is_refused, f"{step.command}\n{screen}"
        return screen

    def _ours(self, text):
        for theirs, ours in self.instead.items():
            text = text.replace(theirs, ours)
        return re.sub(DIGITS, lambda found: self._known(found[0]) or found[0], text)

    def _known(self, digits):
        whole = (ours for theirs, ours in self.ids.items() if theirs.startswith(digits))
        return next(whole, "")[: len(digits)]

    def _lacking(self, shown, screen):
        """The lines that were not printed. An id that is new on the page is learnt."""
        rest, lacking = re.sub(r"[ \t]+", " ", screen), []
        for line in shown:
            pattern, new = self._pattern(" ".join(line.split()))
            if found := re.search(pattern, rest):
                self.ids |= dict(zip(new, found.groups(), strict=True))
                rest = rest[found.end() :]
            else:
                lacking.append(line)
        return lacking

    def _pattern(self, line):
        for theirs, ours in self.instead.items():
            line = line.replace(theirs, ours)
        pattern, new = "", []
        for number, part in enumerate(re.split(f"({'|'.join([DIGITS, *VARYING])})", line)):
            if number % 2 == 0:
                pattern += re.escape(part)
            elif not re.fullmatch(DIGITS, part):
                pattern += next(ours for it, ours in VARYING.items() if re.fullmatch(it, part))
            elif known := self._known(part):
                pattern += known
            else:
                pattern += f"([0-9a-f]{{{len(part)}}})"
                new.append(part)
        return pattern, new
