import pexpect

from openlab.cli import help as pages
from openlab.cli.completion import candidates
from openlab.operations.table import PUBLIC


def test_help_fits_a_screen_and_names_every_command_once(lab):
    lines = lab.run("--help").stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    named = " ".join(pages.TASKS.values()).split()
    assert sorted(named) == sorted({name.split()[0] for name in PUBLIC})
    assert PUBLIC["watch"].summary.rstrip(".") in lab.run("help").stdout


def test_commands_flags_and_choices_are_completed():
    assert candidates(["prop"]) == ["propose"]
    assert candidates(["propose", "e"]) == ["execute"]
    assert candidates(["study", "run", "s", "--se"]) == ["--set"]
    assert candidates(["study", "new", "s", "--template", "te"]) == ["temporal"]
    assert candidates(["raid", "add", "--study", "s", "r"]) == ["risk"]
    assert candidates(["study", "new", "s", "--data", ""]) == []
    assert "trust" not in candidates(["key", ""])


def test_bash_completes_a_study_s_name(lab):
    lab.write("seattle/study.toml", "")
    env = {**lab.env, "PS1": "ready> "}
    shell = pexpect.spawn("bash", ["--norc"], cwd=lab.root, env=env, encoding="utf-8", timeout=120)
    shell.sendline('eval "$(openlab completion bash)"; echo lo""aded')
    shell.expect("loaded.*ready> ")
    shell.send("openlab stud\tstat\tsea\t")
    shell.expect("study status seattle ")
    shell.close()
