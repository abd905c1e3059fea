import functools
import json
import shutil
import subprocess
import sys

import pytest

from fixtures import ROOT, Unavailable, require_program

UV = (sys.executable, "-m", "uv", "-q")


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs a PyPI or npm requirement in a folder of its own, and gives the command that serves agents."""

    @functools.cache
    def installed(requirement, is_npm):
        folder = tmp_path_factory.mktemp("sdk")
        if is_npm:
            npm = [require_program("npm"), "install", "--silent", "--no-audit", "--ignore-scripts"]
            subprocess.run([*npm, "--prefix", folder, *requirement.split(), "express@5"], check=True)
        else:
            subprocess.run([*UV, "venv", "-p", sys.executable, folder], check=True)
            subprocess.run([*UV, "pip", "install", "-p", folder, *requirement.split(), "uvicorn"], check=True)
        return folder

    def install(requirement, program):
        folder = installed(requirement, program.endswith(".mjs"))
        if program.endswith(".mjs"):
            return "node", shutil.copy(ROOT / program, folder)
        return "env", f"PYTHONPATH={ROOT / 'src'}", folder / "bin/python", "-m", program

    return install


@pytest.fixture(scope="session")
def jaeger(tmp_path_factory):
    """The program. It binds fixed ports on all addresses, so it must be run in a network namespace."""
    if subprocess.run(
        [require_program("unshare"), "--net", "--pid", "--fork", "true"], check=False
    ).returncode:
        raise Unavailable("a network namespace needs root")
    folder = tmp_path_factory.mktemp("store") / "jaeger"
    create = [require_program("micromamba"), "create", "-qy", "-p", folder, "-c", "conda-forge"]
    subprocess.run([*create, "jaeger-all-in-one=1.31"], check=True)
    return folder / "bin/jaeger-all-in-one"


@pytest.fixture(scope="session")
def ask(install):
    """Gives what an official client makes of each question. `client` is named as fleetvet's verdicts name it."""

    def ask(client, is_old, questions):
        command = (sys.executable, "-m", "fixtures.interop.ask")
        if client == "@a2a-js/sdk":
            command = install(f"@a2a-js/sdk@{'0.3' if is_old else '1'}", "fixtures/interop/ask.mjs")
        elif is_old:
            command = install("a2a-sdk[http-server]==0.3.*", "fixtures.interop.ask")
        lines = "".join(json.dumps(question) + "\n" for question in questions)
        done = subprocess.run(command, input=lines, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return ask
