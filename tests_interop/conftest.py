import functools
import shutil
import subprocess
import sys

import pytest

from fixtures import ROOT, require_program

UV = (sys.executable, "-m", "uv", "-q")


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs a PyPI or npm requirement in a folder of its own, and gives the command that serves agents."""

    @functools.cache
    def install(requirement, program):
        folder = tmp_path_factory.mktemp("sdk")
        if program.endswith(".mjs"):
            npm = [require_program("npm"), "install", "--silent", "--no-audit", "--ignore-scripts"]
            subprocess.run([*npm, "--prefix", folder, requirement, "express@5"], check=True)
            return "node", shutil.copy(ROOT / program, folder)
        subprocess.run([*UV, "venv", "-p", sys.executable, folder], check=True)
        subprocess.run([*UV, "pip", "install", "-p", folder, requirement, "uvicorn"], check=True)
        return "env", f"PYTHONPATH={ROOT / 'src'}", folder / "bin/python", "-m", program

    return install
