import socket
from types import SimpleNamespace

import pytest

from tests.support.browser import Show, chromium
from tests.support.busy import start_night
from tests.support.lab import CLIS, PATIENCE_S, Lab
from tests.support.messages_api import MessagesApi


@pytest.fixture(scope="module")
def browser():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through ./dev test"
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def night(tmp_path_factory, browser):
    """One live tree for a module's tests, which leave it running and unpaused."""
    lab, api = Lab(tmp_path_factory.mktemp("night")), MessagesApi()
    env = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "dummy"}
    lab.configure(harness={"claude": {"command": [str(CLIS / "claude")], "env": env}})
    show = Show(lab)
    try:
        yield SimpleNamespace(lab=lab, api=api, lead=start_night(lab, api), show=show)
    finally:
        printed, log = show.close(), lab.close()
        api.close()
    assert (printed, api.crashes) == ("", []) and "Traceback" not in log


@pytest.fixture
def page(browser):
    """It fails its test on a script's error, a breach of the policy, or a request elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1360, "height": 800}), []
    context.set_default_timeout(PATIENCE_S * 1000)
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said))
    page.on("request", lambda r: r.url.startswith(("http://127.", "file:")) or faults.append(r))
    yield page
    context.close()
    assert faults == []
