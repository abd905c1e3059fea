"""pytest's private parts are used in one file."""

import re

from fixtures import ROOT


def test_no_other_file_uses_a_private_part_of_pytest():
    private = re.compile(r"\b_pytest\b|\._tw\b|_split_scope|_fixture(info|manager)")
    files = [path.name for path in (ROOT / "src").rglob("*.py") if private.search(path.read_text())]
    assert files == []
