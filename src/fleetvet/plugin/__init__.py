"""The pytest side: options, cases from the registry, and verdicts as pytest outcomes.

There is no `pytest11` entry point, so other projects never meet these options. The checkout's conftest.py
and `fleetvet run` load it by name. It holds no assertions: PYTEST_DONT_REWRITE.
"""

import functools
import os
import re
import signal
import threading
from pathlib import Path
from typing import Any, NoReturn

import pytest

from fleetvet.common.scrub import printable
from fleetvet.engine import catalog
from fleetvet.engine.result import Result
from fleetvet.engine.verdict import Status
from fleetvet.plugin.probes import Probes
from fleetvet.plugin.record import Record
from fleetvet.registry import RegistryError

_STOPS = (signal.SIGINT, signal.SIGTERM)  # a service manager sends the second
MARKERS = {
    "live": "checks the fleet that the registry describes",
    "host": "a live case that needs access to the fleet's host",
    "drill": "a live case that disturbs the fleet; collected only with --drills",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fleetvet").addoption
    add("--registry", metavar="PATH", help="the fleet's registry (default: $FLEETVET_REGISTRY)")
    add("--drills", action="store_true", help="also run the drills, which stop units and write data")
    add("--recheck", action="store_true", help="probe the red cases once more at the end")
    add("--concurrency", type=int, metavar="N", help="agents checked at once (default: the registry's)")
    add("--save", type=Path, metavar="PATH", help="save the run as JSON, for `fleetvet report` and `diff`")
    add("--prometheus", type=Path, metavar="PATH", help="write the verdicts and latencies as a textfile")
    parser.addini("fleetvet_registry", "the registry to use when none is given", type="paths")
    parser.addini("fleetvet_command", "how a failure says to rerun its case", default="pytest -m live")


def named_markers(config: pytest.Config) -> set[str]:
    """The markers that `-m` asks for by name."""
    return set(re.findall(r"\w+", re.sub(r"\bnot\s+(\w+|\(.*?\))", "", config.option.markexpr)))


def is_live(config: pytest.Config) -> bool:
    """Only a run that asks for it reads a registry or dials a fleet."""
    if named := named_markers(config):
        return bool(named & MARKERS.keys()) or (bool(config.option.registry) and "unit" not in named)
    return bool(config.option.registry) or any("tests_live" in argument for argument in config.args)


def pytest_configure(config: pytest.Config) -> None:
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    if config.option.help or not is_live(config):
        return
    option, default = config.option, next(iter(config.getini("fleetvet_registry")), None)
    if not (path := option.registry or os.environ.get("FLEETVET_REGISTRY") or default):
        raise pytest.UsageError("no registry: give --registry=PATH, or set FLEETVET_REGISTRY")
    try:
        registry = catalog.load(os.path.expanduser(path))
    except RegistryError as error:
        raise pytest.UsageError(printable(str(error))) from None
    if option.concurrency is not None and option.concurrency < 1:
        raise pytest.UsageError("--concurrency must be at least 1")
    if option.drills and getattr(option, "dist", "no") != "no":
        raise pytest.UsageError("drills run alone: use --drills without -n or --dist")
    for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
        config.add_cleanup(functools.partial(_restore, number, signal.signal(number, _interrupt)))
    probes = Probes(config, registry)
    config.pluginmanager.register(probes, "fleetvet-probes")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Record(config, probes), "fleetvet-record")


def _interrupt(*_: object) -> NoReturn:
    """Only once: a second Ctrl-C must not cut short cancelling tasks, restoring units or writing the outputs."""
    for number in _STOPS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _restore(number: int, handler: Any) -> None:
    signal.signal(number, handler)


def require(verdict: Result) -> None:
    """The body of every live case."""
    if verdict.status is not Status.HOLDS:
        pytest.fail(verdict.text(), pytrace=False)
