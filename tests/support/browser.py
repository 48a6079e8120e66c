"""`openlab show` as a process, and Chromium to look at it."""

import json
import shutil
from contextlib import contextmanager
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx2 as httpx
from playwright.sync_api import expect, sync_playwright

from tests.support.lab import PASSPHRASE, PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)
# One for all, since a new client loads the system's certificates.
http = httpx.Client(timeout=PATIENCE_S, headers={"Connection": "close"})

# Digits that no link holds. Times, ids, a chart's axes and people's own words are not figures.
LOOSE_NUMBERS = """() => {
  const found = [], walker = document.createTreeWalker(document.querySelector("main"), 4);
  while (walker.nextNode()) {
    const { data, parentElement } = walker.currentNode;
    const exempt = "a[href], time, .id, .words, svg, option, h1, th, code";
    if (/\\d/.test(data) && !parentElement.closest(exempt)) found.push(data);
  }
  return found;
}"""


class Show:
    def __init__(self, lab, *flags):
        self.process = lab.start("show --port 0", *flags, "--json")
        self.url = json.loads(self.process.stdout.readline())["data"]["url"]
        parts = urlsplit(self.url)
        self.host, self.token = parts.netloc, parse_qs(parts.query)["token"][0]

    def at(self, path="", **query):
        return f"http://{self.host}/{path}?{urlencode({**query, 'token': self.token})}"

    def close(self):
        """Returns what it printed besides its address, which should be nothing."""
        self.process.terminate()
        return "".join(self.process.communicate())


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "Chromium is not installed: run this through ./dev test"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def sign(page, passphrase=PASSPHRASE):
    page.get_by_label("Passphrase").fill(passphrase)
    page.keyboard.press("Enter")
