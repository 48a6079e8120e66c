"""A gain from changing a seed that the code has written into it is luck."""

import pytest

from openlab.ledger.objects import Objects
from openlab.studies.plans.seal import Code
from openlab.studies.trials import written_seeds
from tests.support.objectives import NEW, SOLVE, UNSEEN, change, write_project


def changed(tmp_path, old, new, params=({}, {})):
    objects = Objects(tmp_path)
    entries = ({"content": objects.put(text.encode()), "executable": False} for text in (old, new))
    snapshots = (objects.put_json({"train.py": entry}) for entry in entries)
    return written_seeds.changed(objects, *map(Code, snapshots, params))


@pytest.mark.parametrize(
    "line",
    [
        "torch.manual_seed(%d)",
        "SEED = %d",
        "    seed: int = %d",
        "seed: %d",
        '{"random_seed": %d}',
        "python train.py --seed %d",
        'parser.add_argument("--seed", type=int, default=%d)',
        "rng = np.random.default_rng(%d)",
        "key = jax.random.PRNGKey(%d)",
        "L.seed_everything(%d)",
        "SEED_VALUE   = %d",
        "seed: Optional[int] = %d",
        "SEEDS = [%d]",
        "random.Random(%d)",
        "jax.random.key(%d)",
        "torch.cuda.manual_seed_all(%d)",
        "seed <- %d",
        'config["seed"] = %d',
        'config.get("seed", %d)',
        'parser.add_argument(\n    "--random-seed",\n    type=int,\n    default=%d,\n)',
        "Forest(\n    max(1, n),\n    random_state=%d,\n)",
    ],
)
def test_a_changed_seed_is_found_among_other_changes(tmp_path, line):
    assert "from 0 to 7 in train.py" in changed(tmp_path, line % 0, f"lr = 2\n{line % 7}")
    assert changed(tmp_path, line % 0, f"lr = 2\n{line % 0}") is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Forest(random_state=0)", "Boosting(random_state=42)"),
        ("manual_seed(0)", "manual_seed(int(os.environ['OPENLAB_SEED']))"),
        ("Forest(random_state=0)", "Forest(random_state=0), Forest(random_state=1)"),
        ("n_seeds = 3; num_seed = 3", "n_seeds = 5; num_seed = 5"),
        ("trials_per_seed = 3; nseed = 3; seeds = 3", "trials_per_seed = 5; nseed = 5; seeds = 5"),
        ("use_seed = 0; maxSeed = 3", "use_seed = 1; maxSeed = 5"),
        ("seed_fraction = 0.5", "seed_fraction = 1.0"),
        ('print("seed 1")', 'print("seed 2")'),
        ("x = 1; // seed = 3", "x = 2; // seed = 4"),
        ("x = 1  # best with seed 3", "x = 2  # best with seed 4"),
    ],
)
def test_another_model_or_more_seeds_are_no_changed_seed(tmp_path, old, new):
    assert changed(tmp_path, old, new) is None


@pytest.mark.parametrize("key", ["model.seed", "model__random_state", "seed_value", "random-seed"])
def test_a_parameter_can_be_a_seed_too(tmp_path, key):
    assert f"{key} from 1 to 2" in changed(tmp_path, "", "", [{key: n} for n in (1, 2)])
    assert changed(tmp_path, "", "", [{"n_seeds": n} for n in (1, 2)]) is None


def test_a_lucky_seed_on_both_sides_is_neither_best_nor_supported(lab):
    def run(seed, offset):
        guess = f"str(random.Random(x=seed).random() * 3 + {offset})"
        code = f"import random\nseed = {seed}\n" + SOLVE.replace('params.get("guess", "0")', guess)
        lab.write("solve.py", code)
        return lab.ok("study run o")

    def verdict(ran):
        lab.ok("study repeat", ran["result"])
        return lab.ok("study claim o Better --result", ran["result"])

    write_project(lab)
    lab.ok(f"study new o --template objective {NEW} {UNSEEN}")
    change(lab, "o/study.toml", run={"confirm_seeds": 3})
    run(seed=1, offset=0)
    lucky = run(seed=2, offset=0.001)
    assert lucky["against"]["start"]["gain"]["value"] > 2 and not lucky["is_best"]
    judged = verdict(lucky)
    assert judged["verdict"] == "inconclusive" and "seed from 1 to 2" in judged["doubt"]
    assert not run(seed=2, offset=0.002)["is_best"]
    real = run(seed=1, offset=2)
    assert real["is_best"] and verdict(real)["verdict"] == "supported"
