"""A whole run of pytest against a World, in this process, read back from its JUnit file."""

import contextlib
import functools
import io
import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fleetvet.cli.running import FOR_PLAIN_TESTS, SETTINGS, WITHOUT_THEM, own_plugins
from fleetvet.engine import catalog
from fleetvet.engine.verdict import Status
from fleetvet.plugin.probes import SURROUNDINGS, Surroundings
from fleetvet.testing.clock import VirtualLoop
from fleetvet.testing.world import FakeNetwork, World

_STATUSES = {"failure": Status.VIOLATED, "error": Status.UNKNOWN, "skipped": Status.SKIPPED}
# Plugins that the surrounding run has already, or that serve no check. Each costs time, and `unraisableexception` would
# collect the whole process's garbage five times.
_LEFT_OUT = (
    "faulthandler",
    "pastebin",
    "terminalprogress",
    "unraisableexception",
    "cacheprovider",
    "stepwise",
    "doctest",
)
_FOR_OWN_CHECKS_ONLY = ("threadexception", "debugging", "logging")


@dataclass(frozen=True)
class Outcome:
    """One case, as JUnit has it."""

    status: Status
    reason: str
    message: str  # of a pass, the first line of its evidence
    body: str


@dataclass(frozen=True)
class Session:
    code: int
    output: str
    cases: dict[str, Outcome]


def run(world: World, *arguments: str | Path, plugins: tuple[object, ...] = ()) -> Session:
    """The arguments are those of `fleetvet run`. With no path among them, it runs all the built-in cases."""

    class Fakes:
        @pytest.hookimpl(tryfirst=True)
        def pytest_configure(self, config: pytest.Config) -> None:
            network = functools.partial(FakeNetwork, world)
            no_tuning = contextlib.nullcontext  # no pause of this process shows on a virtual clock
            config.stash[SURROUNDINGS] = Surroundings(network, VirtualLoop, no_tuning)

    registry, junit = world.folder / "fleet.yaml", world.folder / "junit.xml"
    registry.write_text(json.dumps(world.declared))
    given = list(map(str, arguments))
    paths = [argument for argument in given if Path(argument.partition("::")[0]).is_absolute()]
    has_own = any(not path.startswith(str(catalog.FOLDER)) for path in paths)
    has_own |= any(argument.startswith("--checks") for argument in given)
    command = [
        *([] if paths else [str(catalog.FOLDER)]),
        *(*SETTINGS, f"--rootdir={catalog.FOLDER.parent}", f"--registry={registry}", f"--junitxml={junit}"),
        *(FOR_PLAIN_TESTS if has_own else WITHOUT_THEM),
        *(f"-pno:{name}" for name in (*_LEFT_OUT, *(() if has_own else _FOR_OWN_CHECKS_ONLY))),
        *("--capture=sys", *given),
    ]
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        code = pytest.main(command, [*own_plugins(), Fakes(), *plugins])
    elements = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
    return Session(int(code), output.getvalue(), {each.attrib["name"]: _outcome(each) for each in elements})


def _outcome(case: ElementTree.Element) -> Outcome:
    ending = next((child for child in case if child.tag in _STATUSES), None)
    if ending is None:
        body = case.findtext("system-out", "")
        return Outcome(Status.HOLDS, "", body.partition("\n")[0], body)
    status = Status.WAIVED if ending.get("type") == "pytest.xfail" else _STATUSES[ending.tag]
    message = ending.get("message", "")
    reason = ending.get("type", "") if status.is_red else [*message.split(": "), ""][1]
    return Outcome(status, reason, message, ending.text or "")
