"""Who pays, on the real Codex CLI. Every login here is made up, in a scratch home."""

import base64
import json
import time

import pytest

from tests.support.lab import CLIS
from tests.support.messages_api import shell, steps
from tests.support.token_service import TokenService

SPAWN = "agent spawn --role researcher --harness codex --budget-usd 1 --task Go"


def token(name, expires_in_s=28800):
    account = {"chatgpt_account_id": "account", "chatgpt_plan_type": "pro"}
    claims = {"email": "person@localhost", "exp": int(time.time() + expires_in_s)}
    claims["https://api.openai.com/auth"] = account
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{body}.{name}"


@pytest.fixture
def folder(lab, codex):
    """The person's own Codex folder. Their provider is the scripted one, and wants their login."""
    lab.configure(harness={"codex": {"command": [str(CLIS / "codex")]}})
    lab.env["OPENAI_API_KEY"] = "dummy-from-the-shell"
    folder = lab.home / ".codex"
    folder.mkdir()
    (folder / "config.toml").write_text(
        'model_provider = "mine"\n'
        f'[model_providers.mine]\nname = "mine"\nbase_url = "{codex.url}/v1"\n'
        "requires_openai_auth = true\n"
    )
    return folder


def bearers(codex):
    return {{k.lower(): v for k, v in r.headers.items()}["authorization"] for r in codex.requests}


def test_a_key_in_the_shell_never_pays_and_one_that_codex_was_logged_in_with_does(
    lab, codex, folder
):
    error = lab.refused(SPAWN)
    assert error["code"] == "no-login" and "pass_env" in error["fix"] and lab.agents() == []
    (folder / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy-logged-in"}))
    row = lab.wait(lab.spawn(harness="codex"))
    assert (row["state"], row["list_price"]) == ("done", False)
    assert bearers(codex) == {"Bearer dummy-logged-in"}


def test_one_agent_refreshes_the_token_and_nobody_is_logged_out(lab, codex, folder):
    tokens = {"id_token": token("id"), "access_token": token("access-0", -60)}
    tokens |= {"refresh_token": "refresh-0", "account_id": "account"}
    auth = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
    (folder / "auth.json").write_text(json.dumps(auth))
    service = TokenService(lab.home, "auth.openai.com", token)
    env = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": service.url}
    lab.configure(harness={"codex": {"command": [str(CLIS / "codex")], "env": env}})
    codex.script = steps(shell("true"))
    try:
        spawns = [lab.start(SPAWN, "--json") for _ in range(2)]
        rows = [lab.wait(json.loads(spawn.communicate()[0])["data"]["id"]) for spawn in spawns]
    finally:
        service.close()
    assert [(row["state"], row["list_price"]) for row in rows] == [("done", True)] * 2, rows
    assert (service.generation, service.reused) == (1, [])
    persons = json.loads((folder / "auth.json").read_text())["tokens"]
    assert bearers(codex) == {f"Bearer {persons['access_token']}"}
    assert persons["refresh_token"] == "refresh-1"
