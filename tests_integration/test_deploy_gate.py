"""`run --wait --only` behind a deploy, on real systemd."""

import sys

from fixtures.sandbox import Sandbox

AGENT = """
import time, uvicorn
from fleetvet.demo import agent as demo

time.sleep(2)
spec = demo.Spec("inventory", "http://127.0.0.1:9010", seconds=0, fault={fault!r})
uvicorn.run(demo.application(demo.Executor(spec)), port=9010, log_level="error")
"""
REGISTRY = {
    "host": {},
    "agents": [{"id": "inventory", "port": 9010, "unit": "inventory"}, {"id": "unrelated", "port": 9011}],
}


def test_a_good_version_gives_0_and_a_bad_one_1(tmp_path):
    with Sandbox(tmp_path) as lab:
        lab.service("inventory", f"ExecStart={sys.executable} /home/lab/agent.py")

        def deploy(source, wait="2m"):
            lab.write("agent.py", source)
            lab.sh("systemctl --user -q enable inventory; systemctl --user restart inventory")
            return lab.run(REGISTRY, f"--wait={wait}", "--only=inventory", "-k", "not event_loop")

        good = deploy(AGENT.format(fault=""))
        assert (good.code, good.red) == (0, {}), good.output
        assert "Turns spent: 1." in good.output
        assert all(name.endswith("[inventory]") for name in good.cases)

        bad = deploy(AGENT.format(fault="silent"))
        assert (bad.code, bad.red) == (1, {"test_sentinel_echo[inventory]": "token_only_in_user_message"})

        crashing = deploy("import nothing_by_this_name", wait="1s")
        assert (crashing.code, crashing.red["test_listening[inventory]"]) == (1, "not_listening")
        assert "inventory is not ready after 1 s" in crashing.output
