"""The commands that run pytest: `run` and `demo`."""

import argparse
import gc
import hashlib
import importlib.util
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from fleetvet.common.errors import InputError

_HERE = Path(__file__).parents[1]


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    run = command(
        "run",
        "check a fleet",
        "Also: --drills, --recheck, --concurrency=N, --save=RUN.json, --prometheus=FILE.prom, and any of "
        "pytest's arguments, such as -k, -m host, -x, --lf, -v, -n N and --junitxml=FILE.",
    )
    run.add_argument("--registry", metavar="PATH", default=os.environ.get("FLEETVET_REGISTRY"))
    run.set_defaults(execute=lambda options: run_pytest(options.registry, options.rest), rest=[])

    demo = command(
        "demo", "start eight local agents, check them and stop them", "Other arguments go to `run`."
    )
    demo.add_argument("--broken", action="store_true", help="plant a different fault in each agent")
    demo.add_argument("--serve", action="store_true", help="only serve them, until Ctrl-C")

    demo.set_defaults(execute=lambda options: run_demo(options.broken, options.serve, options.rest), rest=[])


def run_pytest(registry: str | None, arguments: list[str]) -> int:
    if not registry:
        raise InputError("no registry: give --registry=PATH, or set FLEETVET_REGISTRY")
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
            raise InputError("several workers need fleetvet's `xdist` extra, which is not installed")
        plugins.append("xdist.plugin")
    fixed = ["-c", str(_HERE / "plugin/pytest.ini"), f"--rootdir={root}", "-o", f"cache_dir={cache}"]
    loading = ["--disable-plugin-autoload", *(f"-p{plugin}" for plugin in plugins)]
    return pytest.main([str(root / "tests_live"), *fixed, *loading, f"--registry={registry}", *arguments])


def run_demo(broken: bool, serve: bool, arguments: list[str]) -> int:
    if not all(map(importlib.util.find_spec, ("a2a", "uvicorn", "sse_starlette"))):
        raise InputError("the demo needs fleetvet's `demo` extra: in a checkout, pip install '.[demo]'")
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
        return run_pytest(str(registry), arguments)
