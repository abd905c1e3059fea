"""The files that commands write: none is lost, and none is stale."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.runs import agent, run
from fleetvet import cli
from fleetvet.report import outputs, result


def test_runs_that_end_together_each_keep_a_file(tmp_path):
    contents = [str(n).encode() for n in range(12)]
    with ThreadPoolExecutor(len(contents)) as pool:
        paths = list(pool.map(lambda data: outputs.publish_dated(tmp_path, 0, data), contents))
    assert [path.read_bytes() for path in paths] == contents
    assert sorted(tmp_path.iterdir()) == sorted(paths)


@pytest.mark.parametrize(
    "command",
    [
        "report gone.json --html page",
        "report gone.json --markdown page",
        "report run.json --since gone.json --html page",
        "history gone.json --html page",
    ],
)
def test_a_command_that_fails_leaves_no_earlier_page(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result.save(run(agent("a")), tmp_path / "run.json")
    assert cli.main(command.replace("gone", "run").split()) == 0
    assert (tmp_path / "page").exists()
    assert cli.main(command.split()) == 4
    assert not (tmp_path / "page").exists()


def test_arguments_in_the_wrong_order_cost_no_file(tmp_path):
    result.save(saved := run(agent("a")), path := tmp_path / "run.json")
    assert cli.main(["report", str(tmp_path / "pack.html"), "--html", str(path)]) == 4
    assert result.load(path) == saved
