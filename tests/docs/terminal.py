"""A person's shell, on a terminal of its own."""

import re
import shlex

import pexpect

from tests.support.lab import PASSPHRASE, PATIENCE_S

PROMPT = r"<status (\d+)>"
# `ssh` finds its settings by the account, and not by $HOME.
RC = """
export {variables}
PS1='<status $?>' PROMPT_COMMAND=
ssh() {{ command ssh -F ~/.ssh/config "$@"; }}
unset HISTFILE
set +H +o emacs
"""


def rc(lab):
    """What makes any bash the lab's person's."""
    return RC.format(variables=shlex.join(f"{name}={value}" for name, value in lab.env.items()))


class Terminal:
    def __init__(self, lab):
        (lab.home / ".bashrc").write_text(rc(lab))
        options = {"encoding": "utf-8", "timeout": PATIENCE_S, "dimensions": (50, 200)}
        self.child = pexpect.spawn("bash", cwd=lab.root, env=lab.env, echo=False, **options)
        self.child.delaybeforesend = None
        self._raw = ""
        self.finish()

    @property
    def screen(self):
        """What the latest command has printed, less its styles."""
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]|\r", "", self._raw)

    def start(self, command):
        self._raw = ""
        self.child.sendline(command)

    def read_until(self, is_enough):
        while not is_enough(self.screen):
            assert not re.search(PROMPT, self._raw), f"it has ended:\n{self.screen}"
            self._raw += self.child.read_nonblocking(1 << 16, PATIENCE_S)

    def finish(self, keys=""):
        """Types the keys, and the passphrase when it is asked for. Gives the exit status."""
        self.child.send(keys)
        while self.child.expect([PROMPT, r"passphrase[^\n]*: $"]):
            self._raw += self.child.before + self.child.after
            self.child.sendline(PASSPHRASE)
        self._raw += self.child.before
        return int(self.child.match[1])

    def close(self):
        self.child.close(force=True)
