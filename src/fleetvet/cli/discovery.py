"""The commands that describe a running fleet: `init`, and `audit`, which then checks it."""

import argparse
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    audit = command(
        "audit", "find a host's fleet, check it, and write an evidence pack", "Other arguments go to `run`."
    )
    audit.add_argument("--ssh", metavar="DESTINATION", help="audit that host, and not this machine")
    audit.add_argument("--no-turns", action="store_true", help="send no agent a message")
    audit.add_argument(
        "-o", "--output", metavar="FOLDER", help="for its files (default: fleetvet-audit-DATE)"
    )
    audit.set_defaults(execute=_audit, rest=[])

    init = command("init", "write a registry from a running fleet, spending no turns")
    init.add_argument("urls", nargs="*", metavar="URL", help="an agent's base URL")
    init.add_argument(
        "--host", action="store_true", help="also find the user's units, code, databases and timers"
    )
    init.add_argument("--ssh", metavar="DESTINATION", help="the same as --host, through this ssh destination")
    init.add_argument("-o", "--output", default="fleet.yaml", help="a new file, or - (default: fleet.yaml)")
    init.add_argument(
        "--unpinned", metavar="REGISTRY", help="only print the names and units that it leaves open"
    )
    init.set_defaults(execute=_init)

    for each in (audit, init):
        each.add_argument(
            "--address", help="where the fleet is dialled (default: the ssh host, or 127.0.0.1)"
        )
        each.add_argument("--ports", metavar="LOW-HIGH", help="a range of ports to look at, and to watch")


def _init(options: argparse.Namespace) -> None:
    from fleetvet.discover import scaffold, survey
    from fleetvet.engine import catalog

    if options.unpinned:
        registry = catalog.load(options.unpinned)
        print(scaffold.unpinned(survey.unpinned(registry), bool(registry.all_hosts)))
    elif options.output == "-":
        found = survey.survey(options.urls, options.address, options.ports, options.host, options.ssh)
        print(scaffold.registry(found), end="")
    else:
        _write_registry(Path(options.output), options.urls, options, options.host)
        print(f"Read it, then: fleetvet run --registry={shlex.quote(options.output)}")


def _write_registry(path: Path, urls: list[str], options: argparse.Namespace, with_host: bool) -> None:
    from fleetvet.discover import scaffold, survey

    if os.path.lexists(path):
        raise FileExistsError(
            f"{path} exists, and {options.command} overwrites nothing; choose another --output"
        )
    found = survey.survey(urls, options.address, options.ports, with_host, options.ssh)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "x", encoding="utf-8") as file:
        file.write(scaffold.registry(found))
    print(scaffold.summary(found, str(path)), flush=True)


def _audit(options: argparse.Namespace) -> int:
    from fleetvet.cli.running import run_pytest
    from fleetvet.engine import catalog
    from fleetvet.report import outputs, pack, result

    folder = Path(os.path.expanduser(options.output or time.strftime("fleetvet-audit-%Y%m%d-%H%M%S")))
    registry, saved, page = folder / "fleet.yaml", folder / "run.json", folder / "pack.html"
    _write_registry(registry, [], options, with_host=True)
    turns = 0 if options.no_turns else catalog.turns(catalog.cases(catalog.load(registry)))
    more = " A stall to confirm, or a 0.3 send that is let in, costs one more each. --no-turns spends none."
    print(f"Turns to be spent: {turns}.{more * bool(turns)}", flush=True)
    arguments = [f"--junitxml={folder / 'junit.xml'}", f"--save={saved}", *["--no-turns"] * options.no_turns]
    code = run_pytest(str(registry), [*arguments, *options.rest])
    if saved.exists():
        outputs.publish(page, pack.render(result.load(saved), "html", None).encode())
        print(f"Wrote {page}\nReview {registry}, then: fleetvet run --registry={shlex.quote(str(registry))}")
    return code
