"""What the pages take for granted: data, code, and agents that do as they are asked."""

import re
import urllib.request

from openlab.sandbox.installs import SAMPLES
from tests.docs import pages
from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, steps

# The temporal template's regression without scikit-learn, which is most of a trial's time. It has
# the same scores: the first five minutes, which run the template itself, show them too.
RIDGE = """
import numpy as np
import pandas as pd

def features(view, params):
    lags = range(1, params["lags"] + 1)
    return pd.concat({f"lag_{k}": view["temp_max"].shift(k) for k in lags}, axis=1)

class model:
    def __init__(self, params):
        self.alpha = params["alpha"]
    def fit(self, X, y):
        self.centre, self.level = np.nanmean(X, 0), np.mean(y)
        Z = np.nan_to_num(np.asarray(X) - self.centre)
        self.slopes = np.linalg.solve(Z.T @ Z + self.alpha * np.diag(Z.var(0)), Z.T @ np.asarray(y))
    def predict(self, X):
        return np.nan_to_num(np.asarray(X) - self.centre) @ self.slopes + self.level
"""


def weather(days=1461):
    lines = (SAMPLES / "seattle-weather.csv").read_text().splitlines(keepends=True)
    return "".join(lines[: days + 1])


def write_images(lab, labels=("cat", "dog")):
    """Each file begins with its label."""
    for label in labels:
        for number in range(40):
            lab.write(f"images/{label}/{label}{number}.png", f"{label} {number}")


def add_settings(lab, page, number=0):
    """Puts one of the page's TOML blocks in openlab.toml."""
    path = lab.root / "openlab.toml"
    path.write_text(f"{path.read_text()}\n{pages.blocks(page, 'toml')[number]}")


def night(branches, *work):
    """A lead that spawns these branches and waits for them, and what each researcher does."""

    def script(request):
        if ", a lead." not in request.prompt:
            return steps(*work)(request)
        if request.step:
            return say("Waiting.")
        first, *rest = (tool("agent_spawn", branch=branch) for branch in branches)
        return sum(rest, first)

    return script


def served_page(terminal, port=None):
    """The page at the address that `openlab show` has printed, or at a tunnel's end of it."""
    address = r"http://127\.0\.0\.1:(\d+)(/\?token=\S+)\s"
    terminal.read_until(lambda screen: re.search(address, screen))
    own, path = re.search(address, terminal.screen).groups()
    with urllib.request.urlopen(f"http://127.0.0.1:{port or own}{path}") as answer:
        return answer.read().decode()
