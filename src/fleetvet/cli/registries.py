"""The commands about a registry that need no fleet: `check` and `schema`."""

import argparse
import contextlib
import io
import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fleetvet.common.errors import InputError

if TYPE_CHECKING:
    from fleetvet.engine.invariant import Case


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    check = command("check", "validate a registry offline, and list what a run would do")
    check.add_argument("--registry", metavar="PATH")
    check.add_argument("path", nargs="?", help="the same as --registry")
    check.add_argument(
        "--checks", action="append", default=[], metavar="PATH", help="also list your own checks"
    )
    check.set_defaults(execute=_check)
    command("schema", "print the registry's JSON Schema").set_defaults(execute=_schema)


def _check(options: argparse.Namespace) -> None:
    from fleetvet.engine import catalog
    from fleetvet.report.one_run.plan import describe

    if options.path and options.registry not in (None, options.path):
        raise InputError("give one registry, with or without --registry")
    if not (path := options.path or options.registry or os.environ.get("FLEETVET_REGISTRY")):
        raise InputError("no registry: give --registry=PATH, or set FLEETVET_REGISTRY")
    if options.checks and os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"{path}: with --checks the registry is read twice, so it must be a file")
    registry = catalog.load(path, more_checks=bool(options.checks))
    print(describe(registry, _collect(path, options.checks) if options.checks else catalog.cases(registry)))


def _collect(registry: str, checks: list[str]) -> list["Case"]:
    """Only pytest can say which cases a team's own checks make."""
    from fleetvet.cli.running import run_pytest
    from fleetvet.plugin.items import CASE

    cases: list[Case] = []

    class Listing:
        def pytest_collection_finish(self, session: Any) -> None:
            cases.extend(item.stash[CASE] for item in session.items)

    arguments = [
        "--collect-only",
        "-qq",
        "--drills",
        "-pno:cacheprovider",
        "-pno:unraisableexception",  # it would collect all garbage five times
        *(f"--checks={path}" for path in checks),
    ]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        code = run_pytest(registry, arguments, [Listing()])
    if code:
        print(output.getvalue())
        raise InputError("the checks could not be collected")
    return cases


def _schema(_: argparse.Namespace) -> None:
    from fleetvet.registry.schema import schema

    whole = schema()  # one definition to a line, so that a change to it shows as a short diff
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in whole.pop("$defs").items()]
    print(json.dumps(whole).removesuffix("}") + ', "$defs": {', ",\n".join(lines), "}}", sep="\n")
