from openlab.operations.checks import programs
from openlab.operations.checks.finding import Site


def test_a_mac_is_not_sent_to_apt(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    site = Site(None, {"PATH": str(tmp_path)})
    git, latex = (finding.fix for finding in (*programs.git(site), *programs.latex(site)))
    assert git == "xcode-select --install" and latex.startswith("brew install")
