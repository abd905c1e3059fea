"""The recipe of docs/traces.md, by its own commands and registry, on agents that have no tracing code."""

import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from fixtures import ROOT
from fixtures.harness import FLEETVET, check, process

# When the first process of a PID namespace ends, so do all the others.
NAMESPACES = ("unshare", "--net", "--pid", "--fork", "--kill-child")
MODEL = (
    "from fixtures.interop.model import *; ThreadingHTTPServer(('127.0.0.1', 9002), Handler).serve_forever()"
)


@pytest.mark.timeout(600)
def test_a_pipeline_is_traced_with_no_change_of_code(install, jaeger, tmp_path):
    recipe = (ROOT / "docs/traces.md").read_text().partition("## Trace a fleet with no change of code")[2]
    pip, start, registry = re.findall(r"```\w+\n(.*?)```", recipe, re.DOTALL)
    packages = pip.removeprefix("pip install").replace("\\", "")
    python = install(f"a2a-sdk[http-server]==0.3.* openai {packages}", "pipeline")[2]
    for name in ("writer", "researcher"):
        shutil.copy(ROOT / "fixtures/interop/pipeline.py", tmp_path / f"{name}.py")

    registry = yaml.safe_load(registry)
    [ask] = asks = registry["agents"][0]["asks"]
    asks.append(ask | {"id": "skipped", "prompt": "Write from memory.", "tries": 1})
    asks.append(ask | {"id": "looping", "prompt": "Write twice.", "tries": 1})

    script = f'ip link set lo up; PYTHONPATH="$1" "$2" -c "$3" &\n{start}echo started; wait'
    command = (*NAMESPACES, "sh", "-ec", script, "sh", ROOT, sys.executable, MODEL)
    environment = os.environ | {"PATH": f"{python.parent}:{jaeger.parent}:{os.environ['PATH']}"}
    with process(*command, cwd=tmp_path, env=environment) as outer:
        assert outer.stdout.readline()
        pid = subprocess.check_output(["pgrep", "-P", str(outer.pid)], text=True).strip()
        run = ("nsenter", "-t", pid, "--net", *FLEETVET, "run")
        outcome = check(tmp_path, registry, "--wait=180s", "-k", "test_ask or listening", command=run)

    assert outcome.red == {
        "test_ask[writer.skipped]": "not_delegated",
        "test_ask[writer.looping]": "wrong_value",
    }, outcome.output
    assert "model_calls is 2" in outcome.cases["test_ask[writer.article]"].body
    assert "model_calls is 3" in outcome.cases["test_ask[writer.looping]"].message
