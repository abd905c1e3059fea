"""The `fleetvet` command. Each subcommand imports what it needs, since start-up time counts."""

import argparse
import gc
import hashlib
import importlib.util
import json
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from fleetvet import __version__

USAGE_ERROR = 4  # pytest's
_HERE = Path(__file__).parent


class Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        super().exit(status and USAGE_ERROR, message)  # argparse's own 2 means "interrupted" to pytest


def parser() -> Parser:
    top = Parser(prog="fleetvet", description="Check that a fleet of A2A agents is what its registry says.")
    top.add_argument("--version", action="version", version=f"fleetvet {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, what: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=what, description=what, epilog=epilog, allow_abbrev=False)

    run = command(
        "run",
        "check a fleet",
        "Also: --drills, --recheck, --concurrency=N, --save=RUN.json, --prometheus=FILE.prom, and any of "
        "pytest's arguments, such as -k, -m host, -x, --lf, -v, -n N and --junitxml=FILE.",
    )
    check = command("check", "validate a registry offline, and list what a run would do")
    for each in (run, check):
        each.add_argument("--registry", metavar="PATH", default=os.environ.get("FLEETVET_REGISTRY"))
    check.add_argument("path", nargs="?", help="the same as --registry")

    demo = command(
        "demo", "start eight local agents, check them and stop them", "Other arguments go to `run`."
    )
    demo.add_argument("--broken", action="store_true", help="plant a different fault in each agent")
    demo.add_argument("--serve", action="store_true", help="only serve them, until Ctrl-C")

    init = command("init", "write a registry from a running fleet, spending no turns")
    init.add_argument("urls", nargs="*", metavar="URL", help="an agent's base URL")
    init.add_argument("--address", help="the fleet's host (default: 127.0.0.1)")
    init.add_argument("--ports", metavar="LOW-HIGH", help="a range of ports to look at, and to watch")
    init.add_argument("--host", action="store_true", help="also find units, entry points and databases")
    init.add_argument("--ssh", metavar="DESTINATION", help="the same as --host, through this ssh destination")
    init.add_argument("-o", "--output", default="fleet.yaml", help="a new file, or - (default: fleet.yaml)")
    init.add_argument(
        "--unpinned", metavar="REGISTRY", help="only print the names and units that it leaves open"
    )

    report = command("report", "render a saved run as an evidence pack")
    report.add_argument("run", type=Path, metavar="RUN.json")
    report.add_argument("--markdown", type=Path, metavar="FILE", help="(default: standard output)")
    report.add_argument("--html", type=Path, metavar="FILE")
    report.add_argument("--since", type=Path, metavar="OLD.json", help="include what changed since that run")

    diff = command("diff", "list what changed between two saved runs")
    diff.add_argument("old", type=Path, metavar="OLD.json")
    diff.add_argument("new", type=Path, metavar="NEW.json")

    command("schema", "print the registry's JSON Schema")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    top = parser()
    options, rest = top.parse_known_args(argv)
    if rest and options.command not in ("run", "demo"):
        top.error(f"unrecognized arguments: {' '.join(rest)}")
    if options.command in ("run", "check") and not (options.registry or getattr(options, "path", None)):
        top.error("no registry: give --registry=PATH, or set FLEETVET_REGISTRY")
    try:
        if options.command == "run":
            return run(options.registry, rest)
        if options.command == "demo":
            return demo(options.broken, options.serve, rest)
        return _without_pytest(options)
    except KeyboardInterrupt:
        return 2


def run(registry: str, arguments: list[str]) -> int:
    # A sixth of start-up would go to collecting garbage among the imports, and to httpx's own command line.
    gc.set_threshold(20_000)
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # they are meant for some project's own tests
        os.environ.pop(name, None)
    import pytest

    # An editable install also holds a copy of the cases, which goes stale; the checkout's come first.
    is_checkout = _HERE.parent.name == "src" and (_HERE.parents[1] / "tests_live").is_dir()
    root = _HERE.parents[1] if is_checkout else _HERE
    key = hashlib.sha256(os.fsencode(os.path.abspath(registry))).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "fleetvet" / key
    plugins = ["fleetvet.plugin", "pytest_timeout"]
    if any(argument.startswith(("-n", "--numprocesses", "--dist", "--tx")) for argument in arguments):
        if not importlib.util.find_spec("xdist"):
            return _fail("several workers need fleetvet's `xdist` extra, which is not installed")
        plugins.append("xdist.plugin")
    fixed = ["-c", str(_HERE / "plugin/pytest.ini"), f"--rootdir={root}", "-o", f"cache_dir={cache}"]
    loading = ["--disable-plugin-autoload", *(f"-p{plugin}" for plugin in plugins)]
    return pytest.main([str(root / "tests_live"), *fixed, *loading, f"--registry={registry}", *arguments])


def demo(broken: bool, serve: bool, arguments: list[str]) -> int:
    if not all(map(importlib.util.find_spec, ("a2a", "uvicorn", "sse_starlette"))):
        return _fail("the demo needs fleetvet's `demo` extra: in a checkout, pip install '.[demo]'")
    from fleetvet.demo.fleet import demo_fleet

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its temporary registry is removed
    print(
        f"Starting eight agents on the official A2A SDK{', with a fault in each' if broken else ''}...",
        flush=True,
    )
    with demo_fleet(broken) as registry:
        if serve:
            print(
                f"Serving until Ctrl-C. Try: fleetvet run --registry={registry}\n\n{registry.read_text()}",
                flush=True,
            )
            signal.pause()
        return run(str(registry), arguments)


def _without_pytest(options: argparse.Namespace) -> int:
    from fleetvet import catalog
    from fleetvet.registry import RegistryError
    from fleetvet.report.result import RunFileError

    try:
        if options.command == "check":
            from fleetvet.report.plan import describe

            print(describe(catalog.load(options.path or options.registry)))
        elif options.command == "schema":
            from fleetvet.registry.schema import schema

            print(json.dumps(schema(), indent=2))
        elif options.command == "init":
            _init(options)
        else:
            _report(options)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RegistryError, RunFileError, OSError) as error:
        return _fail(str(error))
    return 0


def _init(options: argparse.Namespace) -> None:
    from fleetvet import catalog, discovery, scaffold

    if options.unpinned:
        print(scaffold.unpinned(discovery.survey_registry(catalog.load(options.unpinned))))
        return
    if options.output != "-" and os.path.lexists(options.output):
        raise FileExistsError(
            f"{options.output} exists, and init overwrites nothing; choose another --output"
        )
    survey = discovery.survey(options.urls, options.address, options.ports, options.host, options.ssh)
    if options.output == "-":
        print(scaffold.registry(survey), end="")
        return
    with open(options.output, "x", encoding="utf-8") as file:
        file.write(scaffold.registry(survey))
    print(scaffold.summary(survey, options.output))


def _report(options: argparse.Namespace) -> None:
    from fleetvet.report import diff, pack, result

    if options.command == "diff":
        print(diff.text(result.load(options.old), result.load(options.new)))
        return
    saved, old = result.load(options.run), options.since and result.load(options.since)
    for form in ("markdown", "html"):
        if str(path := getattr(options, form)) == "-":
            print(pack.render(saved, form, old), end="")
        elif path:
            if path.exists() and any(
                path.samefile(source) for source in filter(None, [options.run, options.since])
            ):
                raise FileExistsError(f"{path} is a saved run, and will not be overwritten")
            path.parent.mkdir(parents=True, exist_ok=True)
            result.write_atomically(path, pack.render(saved, form, old).encode())
    if not options.markdown and not options.html:
        print(pack.render(saved, "markdown", old), end="")


def _fail(message: str) -> int:
    from fleetvet.report.scrub import printable

    print(f"ERROR: {printable(message)}", file=sys.stderr)
    return USAGE_ERROR
