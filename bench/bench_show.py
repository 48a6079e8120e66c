"""The first view of a large lab beside a small one's, and how soon an event is in the page."""

import json
import os
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Browser

from bench.measure import Comparison, scratch_lab
from openlab import files
from openlab.budgets.prices import Tokens
from openlab.ledger.gate import Ledger
from openlab.ledger.nodes import Entry
from openlab.workspace import Workspace
from tests.support.browser import Show, chromium

_EVENTS = 80  # They span one of the checks of the chain that the server makes now and then.
_SEEN_AT = """text => new Promise(done => {
  const look = () => document.body.textContent.includes(text) && done(Date.now());
  const changes = {subtree: true, childList: true, characterData: true};
  new MutationObserver(look).observe(document.body, changes);
})"""


@contextmanager
def _served(agents: int, nodes: int) -> Iterator[tuple[Show, Ledger, list[str]]]:
    """One lead with the others below it, all running. Most nodes are charges, as at night."""
    with scratch_lab() as lab:
        workspace = Workspace(lab.root)
        workspace.make_state()
        kinds = {kind: [] for kind in ("agent", "state", "charge")}
        with closing(Ledger(workspace.ledger_file, kinds)) as ledger:
            ids = _fill(ledger, agents, nodes)
            _write_logs(workspace, ids)
            _pass_for_a_supervisor(workspace)
            with closing(Show(lab)) as show:
                yield show, ledger, ids
        shutil.rmtree(workspace.sockets)


def _pass_for_a_supervisor(workspace: Workspace) -> None:
    """This process writes the record in its place. Nothing else ever writes one."""
    files.write(workspace.state / "supervisor.lock", f"{os.getpid()}\n".encode())
    files.write(workspace.sockets / "workspace", b"")


def _fill(ledger: Ledger, agents: int, nodes: int) -> list[str]:
    about = {"role": "researcher", "harness": "claude", "task": "Work.", "sandboxed": True}
    about |= {"branch": None, "approval": None}
    ids: list[str] = []
    with ledger.transaction():
        for _ in range(agents):
            cap = {"microusd": 10**7 if ids else 10**10, "tokens": None, "trials": None}
            ids.append(ledger.append(Entry("agent", "".join(ids[:1]), {**about, "cap": cap})).id)
            ledger.append(Entry("state", ids[-1], {"state": "running"}))
        for n in range(nodes - 2 * agents):
            spent = {"microusd": 50 * n, "tokens": Tokens(input=10 * n)._asdict()}
            ledger.append(Entry("charge", ids[n % agents], {"models": {"m": spent}}))
    return ids


def _write_logs(workspace: Workspace, ids: list[str]) -> None:
    """The page finds in its log what each agent is doing."""
    entries = (
        {"at": n, "kind": kind, "thread": "main", "text": f"python train.py --seed {n} " * 8}
        for n in range(100)
        for kind in ("called", "returned")
    )
    log = "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()
    for id_ in ids:
        files.write(workspace.agent_folder(id_) / "log.jsonl", log)


def _first_view(browser: Browser, show: Show, rows: int) -> float:
    """From asking for the address to its first paint, with an empty cache."""
    with closing(browser.new_page()) as page:
        page.goto(show.url)
        assert page.locator(".row .state").count() == rows
        painted = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"
        paint_ms = page.wait_for_function(painted).json_value()
        load_ms = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")
        return float(max(paint_ms, load_ms)) / 1000


def run() -> Iterator[Comparison]:
    with chromium() as browser, _served(3, 100) as small, _served(100, 100_000) as large:
        rounds = [
            (_first_view(browser, large[0], 100), _first_view(browser, small[0], 3))
            for _ in range(10)
        ]
        large_s, small_s = map(statistics.median, zip(*rounds, strict=True))
        yield Comparison("first view, 100 agents and 100,000 nodes / 3", large_s, small_s, "s", 2)

        (show, ledger, ids), page, delays = large, browser.new_page(), []
        page.goto(show.url)
        for n in range(_EVENTS):
            page.evaluate(f"text => void (window.seen = ({_SEEN_AT})(text))", f"event {n}.")
            time.sleep(0.3 + n / 2000)  # So that events fall on every part of the server's poll.
            ledger.append(Entry("state", ids[1], {"state": "waiting", "reason": f"event {n}."}))
            written = time.time()
            delays.append(page.evaluate("window.seen") / 1000 - written)
        yield Comparison(
            f"slowest of {_EVENTS} events to the page / its limit", max(delays), 0.25, "s", 1
        )
