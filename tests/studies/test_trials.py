from tests.support.studies import QUICK_MODEL, quick_study


def test_the_sealed_code_is_scored_once_as_start_and_is_no_trial(lab):
    quick_study(lab)
    shifted = lab.ok("study run s --set offset=5")
    assert (shifted["trial"], shifted["audit"]) == (1, "passed")
    assert set(shifted["baselines"]) == {"persistence", "seasonal", "start"}

    as_sealed = lab.ok("study run s")
    assert as_sealed["trial"] == 2
    assert as_sealed["metrics"] == shifted["baselines"]["start"] != shifted["metrics"]
    assert len(lab.nodes("start")) == 1


def test_a_study_whose_sealed_code_fails_has_no_start_and_goes_on(lab):
    quick_study(lab, template="tabular")
    lab.write("s/model.py", "raise ValueError('not yet')")
    assert "not yet" in lab.refused("study run s")["message"]
    lab.write("s/model.py", QUICK_MODEL)
    assert set(lab.ok("study run s")["baselines"]) == {"constant"}
    assert lab.nodes("result")[0].data["model"].startswith("sha256:")
