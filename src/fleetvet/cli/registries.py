"""The commands about a registry that need no fleet: `check` and `schema`."""

import argparse
import json
import os
from collections.abc import Callable

from fleetvet.common.errors import InputError


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    check = command("check", "validate a registry offline, and list what a run would do")
    check.add_argument("--registry", metavar="PATH", default=os.environ.get("FLEETVET_REGISTRY"))
    check.add_argument("path", nargs="?", help="the same as --registry")
    check.set_defaults(execute=_check)
    command("schema", "print the registry's JSON Schema").set_defaults(execute=_schema)


def _check(options: argparse.Namespace) -> None:
    from fleetvet.engine import catalog
    from fleetvet.report.plan import describe

    if not (path := options.path or options.registry):
        raise InputError("no registry: give --registry=PATH, or set FLEETVET_REGISTRY")
    print(describe(catalog.load(path)))


def _schema(_: argparse.Namespace) -> None:
    from fleetvet.registry.schema import schema

    print(json.dumps(schema(), indent=2))
