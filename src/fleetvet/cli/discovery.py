"""The commands that describe a running fleet: `init`, and `audit`, which then checks it."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from fleetvet.common.errors import InputError

if TYPE_CHECKING:
    from fleetvet.discover.drafts import Survey

_MORE_TURNS = (
    " A miss or a stall is confirmed with more. An agent that never repeats the token gets one more,"
    " and then the audit runs once again. --no-turns spends none."
)
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    audit = command(
        "audit", "find a host's fleet, check it, and write an evidence pack", "Other arguments go to `run`."
    )
    audit.add_argument("--ssh", metavar="DESTINATION", help="audit that host, and not this machine")
    audit.add_argument("--no-turns", action="store_true", help="send no agent a message")
    audit.add_argument(
        "-o", "--output", metavar="FOLDER", help="for its files (default: fleetvet-audit-DATE)"
    )
    audit.set_defaults(execute=_audit, rest=[], urls=[], host=True)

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
        each.add_argument(
            "--ports",
            action="extend",
            type=lambda text: [span.strip() for span in text.split(",") if span.strip()],
            default=[],
            metavar="LOW-HIGH,...",
            help="ports and ranges to look at, and to watch; it may be repeated",
        )
        runtime = each.add_mutually_exclusive_group()
        runtime.add_argument(
            "--kubernetes",
            nargs="?",
            const="",
            metavar="NAMESPACE",
            help="look behind the Services of a namespace (default: kubectl's own)",
        )
        runtime.add_argument(
            "--compose",
            nargs="?",
            const="",
            metavar="PROJECT",
            help="look at the containers of a Compose project (default: the one started in this folder)",
        )


def _init(options: argparse.Namespace) -> None:
    from fleetvet.discover import advice, scaffold
    from fleetvet.discover.unpinned import unpinned
    from fleetvet.engine import catalog

    if options.unpinned:
        registry = catalog.load(options.unpinned)
        print(scaffold.unpinned(unpinned(registry), bool(registry.all_hosts)))
    elif options.output == "-":
        print(scaffold.registry(_survey(options)), end="")
    else:
        _, text = _write_registry(Path(options.output), options)
        print(advice.next_steps(text, options.output))


def _survey(options: argparse.Namespace) -> "Survey":
    """A bare `audit` tries each kind of host in turn, starting with the Compose project of its folder."""
    from fleetvet.discover.survey import Source, survey

    sources = []
    if options.kubernetes is not None:
        sources = [Source("kubernetes", options.kubernetes)]
    elif options.compose is not None:
        sources = [Source("compose", options.compose)]
    elif options.command == "audit" and not options.ports:
        is_in_project = not options.ssh and any(map(os.path.isfile, _COMPOSE_FILES))
        sources = [*([Source("compose")] if is_in_project else []), Source("units"), Source("containers")]
    elif options.command == "audit" and not options.ssh:  # the machine need not have systemd
        sources = [Source("units"), Source("ports")]
    elif options.host or options.ssh:
        sources = [Source("units")]
    return survey(options.urls, options.address, options.ports, options.ssh, sources)


def _write_registry(path: Path, options: argparse.Namespace) -> tuple["Survey", str]:
    from fleetvet.discover import advice, scaffold
    from fleetvet.report import outputs

    def require_free() -> None:
        if os.path.lexists(path):
            raise FileExistsError(
                f"{path} exists, and {options.command} overwrites nothing; choose another --output"
            )

    require_free()
    found = _survey(options)
    text = scaffold.registry(found)
    path.parent.mkdir(parents=True, exist_ok=True)
    require_free()  # again, since the survey takes a while
    outputs.publish(path, text.encode())
    print(advice.summary(found, text, str(path)), flush=True)
    return found, text


def _audit(options: argparse.Namespace) -> int:
    from fleetvet.cli.running import run_pytest
    from fleetvet.discover import advice, echoes, scaffold
    from fleetvet.engine import catalog, cost
    from fleetvet.report import outputs, result
    from fleetvet.report.one_run import pack

    if given := {"--registry", "--save"} & {argument.partition("=")[0] for argument in options.rest}:
        raise InputError(
            f"audit takes no {min(given)}: it writes its own, into the folder that --output names"
        )
    folder = Path(os.path.expanduser(options.output or time.strftime("fleetvet-audit-%Y%m%d-%H%M%S")))
    path, saved, page = folder / "fleet.yaml", folder / "run.json", folder / "pack.html"
    found, text = _write_registry(path, options)
    outputs.remove_earlier_page(page)
    registry = catalog.load(path)
    turns = 0 if options.no_turns else cost.of(catalog.cases(registry)).healthy
    print(f"Turns to be spent: {turns}.{_MORE_TURNS if turns else ''}", flush=True)
    arguments = [f"--save={saved}", *options.rest, *(["--no-turns"] if options.no_turns else [])]
    if not any(argument.startswith("--junit") for argument in options.rest):
        arguments.append(f"--junitxml={folder / 'junit.xml'}")
    code = run_pytest(str(path), arguments)
    if (
        code == 1
        and saved.exists()
        and (fitted := echoes.fit_answers(found, registry, result.load(saved).results))
    ):
        text = scaffold.registry(found)
        outputs.publish(path, text.encode())
        print(f"\nWrote an `echo` that fits the answers of {', '.join(fitted)}. Checking again.", flush=True)
        code = run_pytest(str(path), arguments)
    if saved.exists():
        outputs.publish(page, pack.render(result.load(saved), "html", None).encode())
        print(f"Wrote {page}\n\n{advice.next_steps(text, str(path))}")
    return code
