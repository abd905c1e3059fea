"""The demo's fleet, with its registry and its planted faults."""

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

NAMES = ("concierge", "stock", "billing", "shipping", "returns", "catalog", "reviews", "pricing", "reports")
SERVICES = ("web", "warehouse")
_NUMBER = {"matches": "[0-9]{3,}"}
_QUESTIONS = {
    "stock": "How many SKU-17 are in stock?",
    "billing": "What is due on my invoice?",
    "shipping": "Which number has my parcel?",
}


def _ask(topic: str, **more: Any) -> dict[str, Any]:
    return {"id": "number", "prompt": _QUESTIONS[topic], "text": dict(_NUMBER), **more}


# What the registry says of each, besides its port. The shop is web -> concierge -> specialists -> warehouse.
_DECLARED: dict[str, dict[str, Any]] = {
    "concierge": {"needs": [*_QUESTIONS], "asks": [_ask(id, id=id, via=f"{id}.number") for id in _QUESTIONS]},
    "stock": {"needs": ["warehouse"], "asks": [_ask("stock", via="warehouse.level")]},
    "billing": {"asks": [_ask("billing", record={"model": "artifacts[0].metadata.model"})]},
    "shipping": {"asks": [_ask("shipping")]},
    "web": {
        "needs": ["concierge"],
        "requests": [
            {"id": "chat", "method": "POST", "path": "/chat", "body": {"question": _QUESTIONS["stock"]}}
            | {"via": "concierge.stock"}
        ],
    },
    "warehouse": {"requests": [{"id": "level", "path": "/level", "json": {"left": {"min": 1}}}]},
}
# The checks that a registry must ask for, where the broken fleet has a fault for them to find.
_EXTRA_CHECKS = {"catalog": "task_readback", "reviews": "overlap", "pricing": "background"}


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


def _specs(urls: dict[str, str], broken: bool) -> dict[str, dict[str, Any]]:
    """What each server is started with. The long turns are those that must show on a busy machine too."""
    calls = {
        "web": {"chat": urls["concierge"]},
        "concierge": {"SKU": urls["stock"], "invoice": urls["billing"], "parcel": urls["shipping"]},
        "stock": {"SKU": f"{urls['warehouse']}/level"},
    }
    specs: dict[str, dict[str, Any]] = {
        id: {"name": id.title(), "url": url, "calls": calls.get(id, {})}
        | {"bindings": ["HTTP+JSON" if n % 2 else "JSONRPC"]}
        for n, (id, url) in enumerate(urls.items())
    }
    if broken:
        del specs["returns"]
        specs["concierge"]["calls"]["parcel"] = urls["returns"]  # a stale URL
        specs["billing"] |= {"fault": "provider_error"}
        specs["catalog"] |= {"name": "Catalog Bot", "fault": "two_stores"}
        specs["reviews"] |= {"url": urls["reviews"].replace("127.0.0.1", "0.0.0.0"), "fault": "shared_prompt"}
        specs["pricing"] |= {"serves_v03": True, "fault": "late_task", "seconds": 2}
        specs["reports"] |= {"fault": "blocking", "seconds": 1.5}
    return specs


def _registry(ports: dict[str, int], spare: int, broken: bool) -> dict[str, Any]:
    entries = {id: {"id": id, "port": port, **_DECLARED.get(id, {})} for id, port in ports.items()}
    for id in NAMES:
        entries[id]["card_name"] = id.title()
        if broken and id in _EXTRA_CHECKS:
            entries[id]["extra_checks"] = [_EXTRA_CHECKS[id]]
    return {
        "version": 1,
        "name": "demo",
        "watch_ports": [f"{min(ports.values())}-{spare}"],
        "agents": [entries[id] for id in NAMES],
        "services": [entries[id] for id in SERVICES],
    }


@contextmanager
def demo_fleet(broken: bool = False) -> Iterator[Path]:
    with ExitStack() as stack:
        *sockets, spare = stack.enter_context(reserve(len(NAMES) + len(SERVICES) + 1))
        by_id = dict(zip((*NAMES, *SERVICES), sockets, strict=True))
        ports = {id: each.getsockname()[1] for id, each in by_id.items()}
        descriptors = {id: [each.fileno()] for id, each in by_id.items()}
        if broken:  # it also listens where nothing should
            descriptors["shipping"].append(spare.fileno())
        specs = _specs({id: f"http://127.0.0.1:{port}" for id, port in ports.items()}, broken)
        process = subprocess.Popen(
            [sys.executable, "-m", "fleetvet.demo.shop"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=[each.fileno() for each in (*sockets, spare)],
            start_new_session=True,
        )
        stack.enter_context(process)  # leaving it closes their standard input, which ends the servers
        servers = [(id, spec, descriptors[id]) for id, spec in specs.items()]
        print(json.dumps(servers), file=process.stdin, flush=True)
        if not process.stdout or len(process.stdout.readlines()) != len(servers):
            raise OSError("a demo agent did not start")
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleetvet-demo-"))) / "demo.yaml"
        registry = _registry(ports, spare.getsockname()[1], broken)
        path.write_text(yaml.safe_dump(registry, sort_keys=False, default_flow_style=None))
        yield path
