"""The oldest versions that fleetvet says it works with. Each runs a part of the other suites."""

import os
import subprocess
import sys

from fixtures import ROOT, Unavailable, require_program

UV = (sys.executable, "-m", "uv", "-q")
PYTEST = ("-m", "pytest", "-q", "-pno:cacheprovider", "--tb=short")


def passes(*command):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]


def test_the_lowest_version_of_each_dependency(tmp_path):
    passes(*UV, "venv", "-p", sys.executable, tmp_path)
    for_tests = ("hypothesis>=6.100", "markdown-it-py>=3", "slipcover>=1.1", "trustme>=1.2")
    passes(*UV, "pip", "install", "-p", tmp_path, "--resolution=lowest-direct", "-e", ROOT, *for_tests)
    names = ("floors", "junit", "own_checks", "releases", "reports")
    files = [f"tests_unit/test_{name}.py" for name in names]
    passes(tmp_path / "bin/python", *PYTEST, *files, "tests_unit/controls/core/test_card_signature.py")


def test_systemd_247(tmp_path):
    require_program("debootstrap")
    if os.geteuid():
        raise Unavailable("debootstrap needs root")
    tests = ("-m", "integration", "tests_integration/test_host.py", f"--basetemp={tmp_path}/inner")
    passes(ROOT / "fixtures/debian11.sh", sys.executable, *PYTEST, *tests)
