"""The commands that run pytest: `run` and `demo`."""

import argparse
import gc
import importlib.util
import os
import re
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

from fleetvet.cli.usage import with_nearest
from fleetvet.common.errors import InputError
from fleetvet.report import outputs
from fleetvet.report.many_runs import attempts

_HERE = Path(__file__).resolve().parents[1]
_DRY = {"--collect-only", "--collectonly", "--co", "--setup-only", "--setup-plan", "--fixtures", "--markers"}
_DRY |= {"--fixtures-per-test", "--cache-show"}
USAGE = """\
fleetvet run --registry=PATH [--only=ID] [--wait=DURATION] [--checks=PATH]
           [--drills] [--no-turns] [--recheck] [--concurrency=N] [--timeout=SECONDS]
           [--junitxml=FILE] [--save=FILE|FOLDER/] [--prometheus=FILE]
           [-k WORDS] [-m host] [-x] [-v] [-n N] [--lf] [--collect-only] [--tb=short]"""
SETTINGS = ("-c", str(_HERE / "plugin/pytest.ini"), "--disable-plugin-autoload")
PLUGINS = ("fleetvet.plugin", "pytest_timeout")
# For a team's own checks alone, since they slow the start.
FOR_PLAIN_TESTS = (
    *("-ppytest_asyncio.plugin", "--assert=rewrite"),
    *("-o", "asyncio_mode=auto", "-o", "asyncio_default_fixture_loop_scope=function"),
)
# The built-in cases are no test functions, so they use none of the plugins that serve those. `unraisableexception`
# collects garbage five times at the end, and capturing descriptors takes a dozen system calls a case.
_UNUSED = (
    "unraisableexception",
    "doctest",
    "unittest",
    "legacypath",
    "tmpdir",
    "monkeypatch",
    "recwarn",
    "subtests",
)
WITHOUT_THEM = ("--assert=plain", "--capture=sys", *(f"-pno:{name}" for name in _UNUSED))


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    run = command("run", "check a fleet", "Any of pytest's other arguments may be given too.")
    run.usage = USAGE
    # With no value, or with two, it is refused later, once the old outputs are gone.
    run.add_argument("--registry", metavar="PATH", nargs="?", action="append")
    run.set_defaults(execute=_run_command, rest=[])

    demo = command(
        "demo", "start nine local agents, check them and stop them", "Other arguments go to `run`."
    )
    demo.add_argument("--broken", action="store_true", help="plant faults in them")
    demo.add_argument("--serve", action="store_true", help="only serve them, until Ctrl-C")
    demo.set_defaults(execute=lambda options: run_demo(options.broken, options.serve, options.rest), rest=[])


def _run_command(options: argparse.Namespace) -> int:
    registry, *others = options.registry or [os.environ.get("FLEETVET_REGISTRY")]
    return run_pytest(registry, [*(f"--registry={other}" for other in others), *options.rest])


def _outputs(arguments: list[str]) -> argparse.Namespace:
    """The files that the run is to write. A dry run writes none."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for names in (["--junitxml", "--junit-xml"], ["--save"], ["--prometheus"]):
        parser.add_argument(*names, nargs="?")
    return parser.parse_known_args([] if _DRY.intersection(arguments) else arguments)[0]


def clear_outputs(registry: str | None, arguments: list[str]) -> None:
    """Before anything slow is imported, so that however the run ends, no earlier run's file stands for it."""
    named = _outputs(arguments)
    outputs.clear(registry, named.junitxml, named.save, named.prometheus)


def run_pytest(registry: str | None, arguments: list[str], plugins: Sequence[object] = ()) -> int:
    save = outputs.expand(_outputs(arguments).save or "")
    with attempts.marked(Path(save) if outputs.is_folder(save) else None) as note_error:
        try:
            clear_outputs(registry, arguments)
            return _run(registry, arguments, plugins, note_error)
        except InputError as error:
            note_error(str(error))
            raise


def _run(
    registry: str | None, arguments: list[str], plugins: Sequence[object], note_error: Callable[[str], None]
) -> int:
    # A sixth of start-up would go to collecting garbage among the imports.
    threshold = gc.get_threshold()
    gc.set_threshold(500_000)
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):  # they are meant for some project's own tests
        os.environ.pop(name, None)
    # httpx imports its own command line, with click and rich, wherever those are installed. This marks it as absent.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        import pytest

        class OwnUsage:
            @pytest.hookimpl(wrapper=True)
            def pytest_cmdline_parse(self) -> Generator[None, object, object]:
                try:
                    return (yield)
                except pytest.UsageError as error:
                    if not (found := re.search(r"(?s)^usage: .*?: error: ([^\n]*)", str(error))):
                        raise
                    print(f"usage: {USAGE}", file=sys.stderr)
                    raise InputError(with_nearest(found[1], USAGE)) from None

            @pytest.hookimpl(wrapper=True)
            def pytest_cmdline_main(self) -> Generator[None, object, object]:
                try:
                    return (yield)
                except pytest.UsageError as error:
                    note_error(str(error))
                    raise

        settings = _settings(registry or "", arguments)
        return pytest.main([*settings, *arguments], [*own_plugins(), *plugins, OwnUsage()])
    finally:
        gc.set_threshold(*threshold)


def own_plugins() -> list[object]:
    """As modules, since pytest would search every installed package for each name."""
    return [importlib.import_module(name) for name in PLUGINS]


def _settings(registry: str, arguments: list[str]) -> list[str]:
    import hashlib

    # An editable install also holds a copy of the cases, which goes stale; the checkout's come first.
    is_checkout = _HERE.parent.name == "src" and (_HERE.parents[1] / "tests_live").is_dir()
    root = _HERE.parents[1] if is_checkout else _HERE
    key = hashlib.sha256(os.fsencode(os.path.abspath(registry))).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "fleetvet" / key
    settings = [str(root / "tests_live"), *SETTINGS, f"--rootdir={root}", "-o", f"cache_dir={cache}"]
    if any(argument.startswith(("-n", "--numprocesses", "--dist", "--tx")) for argument in arguments):
        if not importlib.util.find_spec("xdist"):
            raise InputError("several workers need fleetvet's `xdist` extra, which is not installed")
        settings += [f"-p{name}" for name in (*PLUGINS, "xdist.plugin")]  # workers load them by name
    has_checks = any(a.startswith("--checks") or os.path.exists(a.partition("::")[0]) for a in arguments)
    return [*settings, *(FOR_PLAIN_TESTS if has_checks else WITHOUT_THEM), f"--registry={registry}"]


def run_demo(broken: bool, serve: bool, arguments: list[str]) -> int:
    clear_outputs(None, arguments)
    if not all(map(importlib.util.find_spec, ("a2a", "uvicorn", "sse_starlette"))):
        raise InputError("the demo needs fleetvet's `demo` extra: in a checkout, pip install '.[demo]'")
    from fleetvet.demo.fleet import demo_fleet

    for number in (signal.SIGTERM, signal.SIGHUP):  # so that its temporary registry is removed
        signal.signal(number, signal.default_int_handler)
    print(
        f"Starting nine agents on the official A2A SDK, a web front and a tool{', with faults' if broken else ''}...",
        flush=True,
    )
    with demo_fleet(broken) as registry:
        if serve:
            print(
                f"Serving until Ctrl-C. Try: fleetvet run --registry={registry}\n\n{registry.read_text()}",
                flush=True,
            )
            signal.pause()
        # Its agents and its registry are gone when it ends, so a failure says how to start them again.
        again = f"fleetvet_rerun=fleetvet demo{' --broken' if broken else ''}"
        # One case is named after the watched ports, which are new each time.
        arguments = [
            re.sub(r"(test_no_unregistered_listeners)\[\d+-\d+\]", r"\1", each) for each in arguments
        ]
        return run_pytest(str(registry), ["-o", again, *arguments])
