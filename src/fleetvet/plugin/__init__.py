"""The pytest side: options, cases from the registry, and verdicts as pytest outcomes.

There is no `pytest11` entry point, so other projects never meet these options. The checkout's conftest.py
and `fleetvet run` load it by name. It holds no assertions: PYTEST_DONT_REWRITE.
"""

import argparse
import os
import re
import sys
import traceback
from collections.abc import Generator, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from fleetvet.common.errors import InputError
from fleetvet.common.scrub import printable
from fleetvet.plugin.interrupts import Interrupts
from fleetvet.plugin.progress import TolerantOutput
from fleetvet.report import outputs

EXIT_CODE = pytest.StashKey[int]()  # of the run's record, once that is written
JUNIT = pytest.StashKey[str | None]()  # the path that --junitxml gave
_DRY = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "markers",
    "cacheshow",
)
_ONE_VALUE = (
    *("--registry", "--wait", "--concurrency", "--timeout", "-k", "-m", "-n --numprocesses"),
    *("--save", "--prometheus", "--junitxml --junit-xml"),
)
MARKERS = {
    "live": "checks the fleet that the registry describes",
    "host": "a live case that needs access to the fleet's host",
    "drill": "a live case that disturbs the fleet; collected only with --drills",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fleetvet").addoption
    add("--registry", metavar="PATH", help="the fleet's registry (default: $FLEETVET_REGISTRY)")
    add(
        "--checks",
        action="append",
        default=[],
        metavar="PATH",
        help="add a file or folder of your own checks",
    )
    add(
        "--only",
        action="append",
        default=[],
        metavar="ID",
        help="only the cases of this agent or service, and the asks that go via it",
    )
    add("--wait", metavar="DURATION", help="first wait up to this long for the selected targets to be ready")
    add("--drills", action="store_true", help="also run the drills, which stop units and write data")
    add("--no-turns", action="store_true", help="leave out the cases that send an agent a message")
    add("--recheck", action="store_true", help="probe the red cases once more at the end")
    add("--concurrency", type=int, metavar="N", help="agents checked at once (default: the registry's)")
    add(
        "--save", metavar="PATH", help="save the run as JSON: in this file, or under its date in this FOLDER/"
    )
    add("--prometheus", metavar="PATH", help="write the verdicts and latencies as a textfile")
    parser.addini("fleetvet_registry", "the registry to use when none is given", type="paths")
    parser.addini("fleetvet_rerun", "the same, for a command that takes no --registry")
    parser.addini("fleetvet_command", "how a failure says to rerun its case", default="pytest -m live")


def named_markers(config: pytest.Config) -> set[str]:
    """The markers that `-m` asks for by name."""
    return set(re.findall(r"\w+", re.sub(r"\bnot\s+(\w+|\(.*?\))", "", config.option.markexpr)))


def is_live(config: pytest.Config) -> bool:
    """Only a run that asks for it reads a registry or dials a fleet."""
    is_asked = bool(config.option.registry or config.option.checks)
    if named := named_markers(config):
        return bool(named & MARKERS.keys()) or (is_asked and "unit" not in named)
    return is_asked or any("tests_live" in argument for argument in config.args)


def _is_dry(config: pytest.Config) -> bool:
    return any(getattr(config.option, name, None) for name in _DRY)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """A check, a fixture or a hook can make pytest end with 0. A run ends so only if its record says so."""
    if config.option.help or config.option.version or _is_dry(config) or not is_live(config):
        return (yield)
    # The JUnit file is made from the run, like every other output. Without a path, pytest sets up no writer of its own.
    config.stash[JUNIT], config.option.xmlpath = getattr(config.option, "xmlpath", None), None
    if getattr(config.option, "numprocesses", None) or getattr(config.option, "tx", None):
        _keep_in_one_process_if_needed(config)
    try:
        with redirect_stdout(TolerantOutput(sys.stdout)):  # type: ignore[type-var]
            code = yield
    except (SystemExit, pytest.exit.Exception):
        code = pytest.ExitCode.INTERRUPTED
    except pytest.UsageError:
        raise
    except Exception:  # as from a team's hook at the end of the session, which pytest lets through
        from fleetvet.plugin.masking import as_log

        print(as_log(traceback.format_exc()), file=sys.stderr)
        code = pytest.ExitCode.INTERNAL_ERROR
    if EXIT_CODE in config.stash or hasattr(config, "workerinput"):
        return config.stash.get(EXIT_CODE, 0) or code
    return code if code in range(1, pytest.ExitCode.NO_TESTS_COLLECTED) else pytest.ExitCode.INTERRUPTED


def _keep_in_one_process_if_needed(config: pytest.Config) -> None:
    """A team's checks may share a fixture, a variable or a turn. A pipe can be read only once, and only here."""
    from fleetvet.plugin import checks

    if checks.own_paths(config) and not config.option.tx:
        config.option.numprocesses = 0
        print("-n is not used: with checks of your own, a run stays in one process", file=sys.stderr)
    elif (path := _registry_path(config)) and outputs.is_stream(Path(path)):
        config.option.numprocesses, config.option.tx, config.option.dist = 0, [], "no"
        print("no workers are used: they cannot read a registry that is piped", file=sys.stderr)


@pytest.hookimpl(trylast=True)  # after pytest has set up its terminal
def pytest_configure(config: pytest.Config) -> None:
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    if config.option.help or not is_live(config):
        return
    try:
        _set_up(config)
    except InputError as error:
        raise pytest.UsageError(printable(str(error))) from None


def _registry_path(config: pytest.Config) -> str | None:
    given = config.option.registry or os.environ.get("FLEETVET_REGISTRY")
    return given or next(map(str, config.getini("fleetvet_registry")), None)


def _refuse_repeats(arguments: Sequence[str]) -> None:
    """Of two values on the command line, pytest would silently drop the first, and check less than was asked."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in _ONE_VALUE:
        parser.add_argument(*names.split(), dest=names.split()[0], action="append", nargs="?", default=[])
    for name, values in vars(parser.parse_known_args(arguments)[0]).items():
        if len(set(values)) > 1:
            advice = "; join them with `and` or `or`" if name in ("-k", "-m") else ""
            raise InputError(f"{name} takes one value, but was given {len(values)}{advice}")


def _set_up(config: pytest.Config) -> None:
    option, is_worker = config.option, hasattr(config, "workerinput")
    path = _registry_path(config)
    is_dry = _is_dry(config)
    interrupts = Interrupts(config)
    if not is_dry and not is_worker:
        outputs.clear(path, config.stash.get(JUNIT, None), option.save, option.prometheus)
    _refuse_repeats(config.invocation_params.args)
    option.only = [id.strip() for ids in option.only for id in ids.split(",")]
    if not path:
        raise InputError("no registry: give --registry=PATH, or set FLEETVET_REGISTRY")
    if path in ("/dev/stdin", "/dev/fd/0") and option.capture == "fd":
        raise InputError("pytest's capture closes standard input: to pipe the registry, add --capture=sys")
    if option.concurrency is not None and option.concurrency < 1:
        raise InputError("--concurrency must be at least 1")
    if option.drills and getattr(option, "dist", "no") != "no":
        raise InputError("drills run alone: use --drills without -n or --dist")

    # Only a live run pays for these imports, and only once the old outputs are gone.
    from fleetvet.engine import catalog
    from fleetvet.plugin import checks, fixtures, selection
    from fleetvet.plugin.collection import Collection
    from fleetvet.plugin.deadlines import Deadlines
    from fleetvet.plugin.masking import mask_terminal, own_secrets
    from fleetvet.plugin.outcomes import Outcomes
    from fleetvet.plugin.probes import PROBES, Probes
    from fleetvet.plugin.record import Record
    from fleetvet.report.masking import public_names

    own = checks.add_to_run(config)
    if own and getattr(option, "dist", "no") != "no" and option.tx:
        raise InputError("your own checks run in one process: use them without --tx")
    registry = catalog.load(os.path.expanduser(path), more_checks=bool(own))
    registry = outputs.with_own_files(registry, config.stash.get(JUNIT, None), option.save, option.prometheus)
    selection.require_known(registry, option.only)
    collection, probes = Collection(config, registry, own), Probes(config, registry, own)
    scrub = probes.runner.network.scrub
    for secret in own_secrets() if own else ():
        scrub.add(secret)
    scrub.make_public(public_names(registry, catalog.catalog(registry)))
    mask_terminal(config, scrub.mask)
    config.stash[PROBES] = probes
    config.pluginmanager.register(fixtures, "fleetvet-fixtures")
    parts = [
        interrupts,
        collection,
        probes,
        Deadlines(probes.runner.deadlines),
        Outcomes(config, probes),
    ]
    if option.wait is not None and not is_dry:
        from fleetvet.plugin.waiting import Waiting

        parts.append(Waiting(config, probes, interrupts))
    for part in parts if is_worker else [*parts, Record(config, collection, probes, is_dry=is_dry)]:
        config.pluginmanager.register(part, f"fleetvet-{type(part).__name__.lower()}")
