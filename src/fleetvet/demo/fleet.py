"""An orchestrator and eight other agents, each in a process of its own, and their registry."""

import json
import random
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

NAMES = (
    "planner",
    "researcher",
    "writer",
    "reviewer",
    "coder",
    "tester",
    "analyst",
    "concierge",
    "archivist",
)
_HAND_OVER = {
    "needs": ["archivist"],
    "asks": [
        {
            "id": "order",
            "prompt": "Where is order {token}",
            "text": {"contains": "on its way"},
            "via": "archivist",
        }
    ],
}
# The checks that a registry must ask for, where the broken fleet has a fault for them to find.
_ASKED_FOR: dict[str, dict[str, Any]] = {
    "researcher": {"extra_checks": ["task_readback"]},
    "writer": {"extra_checks": ["overlap"]},
    "tester": {"extra_checks": ["background"]},
    "archivist": {
        "asks": [
            {"id": "search", "prompt": "How many records mention {token}", "text": {"contains": "records"}}
        ]
    },
}


@contextmanager
def reserve(count: int) -> Iterator[list[socket.socket]]:
    """Consecutive loopback ports, bound but not listening, so that sweeping them meets nothing of anyone else's."""
    for _ in range(100):
        with ExitStack() as stack:
            first = random.randrange(15000, 32000 - count)  # below the ports that outgoing connections take
            sockets = [stack.enter_context(socket.socket(proto=socket.IPPROTO_TCP)) for _ in range(count)]
            try:
                for port, each in enumerate(sockets, first):
                    each.bind(("127.0.0.1", port))
            except OSError:
                continue
            yield sockets
            return
    raise OSError(f"found no {count} free ports in a row")


def _faults(ports: list[int]) -> list[dict[str, Any] | None]:
    """For each agent. The last one also listens on the spare port, and cannot answer what it is asked."""
    return [
        None,  # never started
        {"name": "Research Bot", "fault": "two_stores"},
        {"url": f"http://0.0.0.0:{ports[2]}", "fault": "shared_prompt"},
        {"fault": "silent"},
        {"fault": "provider_error"},
        {
            "serves_v03": True,
            "fault": "late_task",
            "seconds": 2,
        },  # long enough to show, on a busy machine too, that a send waits
        {"fault": "blocking", "seconds": 1.5},  # long enough to be measured on a busy machine too
        {"specialist": f"http://127.0.0.1:{ports[0]}"},  # a stale URL
        {},
    ]


@contextmanager
def demo_fleet(broken: bool = False, seconds: float = 0.6) -> Iterator[Path]:
    with ExitStack() as stack:
        sockets = stack.enter_context(reserve(len(NAMES) + 1))
        ports = [each.getsockname()[1] for each in sockets]
        specs = []
        for n, (name, fault) in enumerate(zip(NAMES, _faults(ports), strict=True)):
            if broken and fault is None:
                continue
            bindings = ["HTTP+JSON" if n % 2 else "JSONRPC"]
            spec = {
                "name": name.title(),
                "url": f"http://127.0.0.1:{ports[n]}",
                "seconds": seconds,
                "bindings": bindings,
                "specialist": f"http://127.0.0.1:{ports[-2]}" if name == "concierge" else "",
            }
            descriptors = [each.fileno() for each in (sockets[n:] if broken and not fault else [sockets[n]])]
            specs.append((spec | (fault if broken and fault else {}), descriptors))
        process = subprocess.Popen(
            [sys.executable, "-m", "fleetvet.demo.agent", json.dumps(specs)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[each.fileno() for each in sockets],
            start_new_session=True,
        )
        stack.enter_context(process)  # leaving it closes their standard input, which ends the agents
        if not process.stdout or len(process.stdout.readlines()) != len(specs):
            raise OSError("a demo agent did not start")
        agents = [
            {"id": name, "port": port, "card_name": name.title()}
            | (_HAND_OVER if name == "concierge" else {})
            | (_ASKED_FOR.get(name, {}) if broken else {})
            for name, port in zip(NAMES, ports, strict=False)
        ]
        watched = [f"{ports[0]}-{ports[-1]}"]
        registry = {"version": 1, "name": "demo", "watch_ports": watched, "agents": agents}
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetvet-demo-"))) / "demo.yaml"
        path.write_text(yaml.safe_dump(registry, sort_keys=False, default_flow_style=None))
        yield path
