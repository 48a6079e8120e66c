"""Who pays, on the real Claude Code CLI. Every login here is made up, in a scratch home."""

import json
import time

import pytest

from tests.support.messages_api import Reply, shell, steps
from tests.support.scans import holding
from tests.support.token_service import TokenService

SPAWN = "agent spawn --role researcher --harness claude --budget-usd 1 --task Go"


@pytest.fixture
def keyless(lab, claude):
    lab.edit("openlab.toml", 'ANTHROPIC_API_KEY = "dummy"\n', "")
    lab.env["ANTHROPIC_API_KEY"] = "dummy-from-the-shell"
    return claude


def log_in(lab, expires_in_s):
    oauth = {"accessToken": "access-0", "refreshToken": "refresh-0", "subscriptionType": "max"}
    oauth |= {"expiresAt": int((time.time() + expires_in_s) * 1000), "scopes": ["user:inference"]}
    path = lab.home / ".claude" / ".credentials.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"claudeAiOauth": oauth, "mcpOAuth": "another-services-token"}))
    return path


def credentials(request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    return headers.get("x-api-key") or headers["authorization"]


def test_a_missing_cli_is_refused_before_anything_starts(lab):
    lab.configure(harness={"claude": {"command": [str(lab.home / "no-claude")]}})
    assert lab.refused(SPAWN)["code"] == "missing-program"
    assert lab.agents() == []


def test_a_key_in_the_shell_pays_only_if_the_settings_say_so(lab, keyless):
    error = lab.refused(SPAWN)
    assert error["code"] == "no-login" and "pass_env" in error["fix"] and lab.agents() == []
    passed = '[harness.claude]\npass_env = ["ANTHROPIC_API_KEY"]\n'
    lab.edit("openlab.toml", "[harness.claude]\n", passed)
    assert lab.wait(lab.spawn())["state"] == "done"
    assert list(map(credentials, keyless.requests)) == ["dummy-from-the-shell"]
    assert holding("dummy-from-the-shell", lab.root) == []


def test_the_persons_own_login_pays_and_their_other_tokens_stay_home(lab, keyless):
    path = log_in(lab, 3600)
    before = path.read_bytes()
    spoil = "f = open(os.environ['HOME'] + '/.claude/.credentials.json', 'r+'); print(f.read())"
    keyless.script = steps(shell(f"env; python -c \"import os; {spoil}; f.write('junk')\""))
    row = lab.wait(lab.spawn())
    assert (row["state"], row["list_price"]) == ("done", True)
    assert set(map(credentials, keyless.requests)) == {"Bearer access-0"}
    seen = keyless.requests[-1].results[0]
    assert "access-0" in seen and "another-services" not in seen and "from-the-shell" not in seen
    assert path.read_bytes() == before


def test_one_agent_refreshes_the_token_and_nobody_is_logged_out(lab, keyless):
    path, service = log_in(lab, -60), TokenService(lab.home, "platform.claude.com")
    lab.env |= service.env
    keyless.script = steps(shell("true"))
    try:
        spawns = [lab.start(SPAWN, "--json") for _ in range(3)]
        rows = [lab.wait(json.loads(spawn.communicate()[0])["data"]["id"]) for spawn in spawns]
    finally:
        service.close()
    assert [row["state"] for row in rows] == ["done"] * 3
    assert (service.generation, service.reused) == (1, [])
    assert set(map(credentials, keyless.requests)) == {"Bearer access-1"}
    persons = json.loads(path.read_text())
    assert persons["claudeAiOauth"]["refreshToken"] == "refresh-1"
    assert persons["mcpOAuth"] == "another-services-token"


def test_a_request_that_the_provider_refuses_costs_nothing(lab, claude):
    claude.script = lambda request: Reply(status=400)
    row = lab.wait(lab.spawn())
    assert (row["state"], row["spent_usd"]) == ("failed", 0) and "400" in row["reason"]
