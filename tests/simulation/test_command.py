import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from nextpick_tools.cli.main import main
from tests.simulation.samples import digits


@pytest.fixture
def simulate(monkeypatch, capsys):
    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["nextpick", "simulate", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        code, (out, err) = ended.value.code, capsys.readouterr()
        code, err = (1, err + code) if isinstance(code, str) else (code, err)
        return SimpleNamespace(exit_code=code, stdout=out, stderr=err, output=out + err)

    return run


@pytest.fixture
def invoke(simulate, tmp_path, monkeypatch):
    images, labels = digits()
    monkeypatch.chdir(tmp_path)
    # As a formula, this name would not parse.
    np.savez("digits.npz", images=images[:400], labels=np.where(labels == 0, "$^$", labels.astype(str))[:400])
    return lambda arguments: simulate(["digits.npz", *arguments.split()])


def test_a_table_json_and_plots_come_out(invoke, tmp_path):
    arm = "kcenter-greedy:space=pca"
    result = invoke(f"--strategies {arm} -k 10 --rounds 3 --seeds 2 --seed 4 --json out/r.json --plots plots")

    assert result.exit_code == 0, result.output
    document = json.loads((tmp_path / "out/r.json").read_text())
    assert list(document["strategies"]) == ["random", arm]
    assert document["settings"]["seeds"] == [4, 5]
    ours = document["strategies"][arm]
    assert ours["labels"] == [10, 20, 30]
    assert [[sum(step["histogram"]) for step in run] for run in ours["runs"]] == [[10] * 3] * 2
    assert "{mean:+.1f} ± {margin:.1f}".format(**ours["gain"]) in result.stdout
    for name in ("accuracy", "selection-time", "batch-entropy", "batch-classes"):
        with Image.open(tmp_path / "plots" / f"{name}.png") as image:
            assert image.getcolors(maxcolors=10) is None


def test_a_network_starts_from_one_random_batch(invoke, tmp_path):
    result = invoke("--strategies margin --learner vgg --epochs 2 --rounds 1 --seeds 1 --json r.json")

    assert "One seed gives no intervals" in result.stdout
    margin = json.loads((tmp_path / "r.json").read_text())["strategies"]["margin"]
    assert margin["labels"] == [20, 40]
    assert margin["gain"]["margin"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--strategies nope", "'nope' is no strategy"),
        ("--rounds 100", "need 2000 items"),
        ("--label-noise 10", "label noise must be"),
        ("--imbalance-ratio 0", "imbalance ratio must be"),
        ("--test-share nan", "test share must be"),
        ("--format jsonl", "UTF-8"),
        ("--model minilm", "an NPZ has none"),
        ("--json digits.npz", "would overwrite the data"),
        ("--json digits.npz/r.json", "digits.npz"),
    ],
)
def test_a_bad_argument_is_one_line_of_error(invoke, arguments, message):
    result = invoke(f"--strategies margin {arguments}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_the_round_without_labels_gives_no_warning(invoke):
    result = invoke("--strategies margin --rounds 2 --seeds 1")
    assert (result.exit_code, result.stderr) == (0, "")


def test_a_table_takes_the_flags_that_its_errors_name(simulate, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("size;kind\n" + "".join(f"1.{n}00;{'éa'[n // 6]}\n" for n in range(10)), "cp1252")
    arguments = [str(table), "--strategies", "coreset", "-k", "2", "--rounds", "2"]
    for flag, value in (("--encoding", "cp1252"), ("--decimal", "."), ("--label-column", "kind")):
        assert flag in simulate(arguments).stderr
        arguments += [flag, value]
    assert simulate(arguments).exit_code == 0


def test_missing_matplotlib_is_reported_before_any_work(invoke, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = invoke("--strategies margin --plots plots")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "nextpick[plots]" in result.stderr


def test_importing_the_command_loads_nothing_slow():
    code = "import sys, nextpick_tools.cli.simulate; "
    code += "print({'torch', 'matplotlib', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_team_that_slips_plays_a_goal_and_takes_more_answers(invoke, tmp_path):
    def answers(team):
        result = invoke(f"--goal finish --max-error 0.1 --seeds 1 --team {team} --json r.json")
        assert result.exit_code == 0, result.output
        (run,) = json.loads((tmp_path / "r.json").read_text())["runs"]
        assert run["value"] <= 0.1
        return run["labels"]

    assert answers("0.1,0.2,0.3") > answers("expert")
    assert "'often'" in invoke("--goal finish --team 0.1,often").output
    assert "needs a goal" in invoke("--team 0.1").output
