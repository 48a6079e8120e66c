"""A script gets rows and gives predictions, which are scored elsewhere."""

import json

from tests.support.scripts import script_study


def artifact(lab, result, path):
    ref = next(n for n in lab.nodes("result") if n.id == result["result"]).data["artifacts"][path]
    return (lab.root / ".openlab/objects" / ref[7:9] / ref[9:]).read_text()


def test_a_command_is_scored_by_its_predictions_and_never_holds_the_scored_targets(lab):
    script_study(lab)
    start = lab.ok("study run s")
    look_around = (
        "import json; json.dump({'train': train, 'rows': rows, 'argv': sys.argv[1:3], "
        "'seed': os.environ['OPENLAB_SEED'], 'sees': [os.path.exists(p) for p in "
        f"['data/table.csv', '{lab.root}/data/table.csv', '{lab.root}/.openlab/ledger.sqlite']]}}, "
        "open(out + '/seen.json', 'w')); os.mkdir('runs'); open('runs/best.pt', 'w').write('w'); "
        "open('runs/scratch.txt', 'w'); os.symlink('/etc/passwd', out + '/plot.png')"
    )
    text = "a b; touch $HOME/x `id` {seed}"
    result = lab.ok(
        "study run s --set slope=2", "--set", f"t={text}", "--set", f"then={look_around}"
    )
    assert result["metrics"]["mae"]["high"] < 0.6 < 4 < start["metrics"]["mae"]["value"]
    assert result["baselines"]["start"] == start["metrics"] and result["sandboxed"]
    assert set(result["baselines"]) == {"constant", "start"}

    seen = json.loads(artifact(lab, result, "seen.json"))
    assert (len(seen["train"]), len(seen["rows"])) == (180, 60)
    assert list(seen["train"][0]) == ["id", "x", "y"] and list(seen["rows"][0]) == ["id", "x"]
    assert not {row["x"] for row in seen["train"]} & {row["x"] for row in seen["rows"]}
    assert f"t={text}" in seen["argv"] and seen["seed"] == "0" and seen["sees"] == [False] * 3
    assert set(lab.nodes("result")[-1].data["artifacts"]) == {"seen.json", "runs/best.pt"}
    assert "plot.png is a link" in lab.nodes("result")[-1].data["notes"][0]
    assert not (lab.root / "runs").exists()

    lab.write("NOTES.md", "A note is no new trial.")
    assert lab.ok("study run s")["cached"]
    lab.write("conf/model.yaml", "width: 3")
    assert lab.ok("study run s")["trial"] == 3
    assert lab.ok("study verify")["files"]
