"""What `plugin/internals.py` assumes of pytest. If one of these fails, pytest has moved it."""

import re
from xml.etree import ElementTree

import pytest

from fixtures import ROOT
from fleetvet.plugin.internals import JunitWriter, WorkOrder


def test_the_junit_writer_can_be_taken_over(tmp_path, capsys):
    class TakeOver:
        def pytest_sessionstart(self, session):
            self.writer = JunitWriter(session.config)

        @pytest.hookimpl(tryfirst=True)
        def pytest_sessionfinish(self):
            text = WorkOrder("the headline\nthe rest")
            self.writer.add(
                pytest.TestReport("file::case", ("file", None, "case"), {}, "failed", text, "call")
            )
            self.writer.write(str(tmp_path / "ours.xml"))

    theirs = tmp_path / "theirs.xml"
    pytest.main([str(tmp_path), "--disable-plugin-autoload", f"--junitxml={theirs}"], [TakeOver()])
    assert not theirs.exists(), "the writer's path is no longer its `logfile`"
    assert "generated xml" not in capsys.readouterr().out, "the writer is still registered"
    failure = ElementTree.parse(tmp_path / "ours.xml").find(".//testcase[@name='case']/failure")
    assert failure.get("message") == "the headline", "the message no longer comes from `reprcrash`"
    assert failure.text == "the headline\nthe rest"


def test_no_other_file_uses_a_private_part_of_pytest():
    private = re.compile(r"\b_pytest\b|\._tw\b|_split_scope|_fixture(info|manager)")
    files = [path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text())]
    assert files == ["internals.py"]
