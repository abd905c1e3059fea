"""Starting the probes before pytest is even imported, when the arguments can only select every case."""

import asyncio
import os
import re
import resource
import shlex
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetvet.engine.background import Background

_SELECTS_NOTHING = re.compile(
    r"-[qv]+|--recheck|--(junit-?xml|save|prometheus)=.+|--concurrency=[1-9]\d*|-ocache_dir=.+"
)
_FILES = 256  # with a lower limit on open files, the probes could leave pytest none to start with
_FIRST_WAVE = 0.5  # seconds that pytest's import waits for the first turns to be sent


class HeadStart:
    """A plugin object, by which the plugin finds the probes."""

    def __init__(self, background: "Background") -> None:
        self.__name__, self.background = "fleetvet-head-start", background


@contextmanager
def head_start(path: str, arguments: list[str]) -> Iterator["Background | None"]:
    """The plugin takes the probes over. If the run ends before it does, they are wound down here.

    Until the plugin handles signals itself, they are held back, so that none can leave a task open.
    """
    text = re.sub(r"(--junit-?xml|--save|--prometheus|--concurrency)\0(?!-)", r"\1=", "\0".join(arguments))
    given = [each for each in text.replace("-o\0cache_dir=", "-ocache_dir=").split("\0") if each]
    selects_all = all(map(_SELECTS_NOTHING.fullmatch, given)) and "PYTEST_TIMEOUT" not in os.environ
    is_short_of_files = 0 < resource.getrlimit(resource.RLIMIT_NOFILE)[1] < _FILES
    if not selects_all or is_short_of_files or threading.current_thread() is not threading.main_thread():
        yield None
        return
    from fleetvet.common import signals
    from fleetvet.common.scrub import printable
    from fleetvet.engine import catalog
    from fleetvet.engine.background import Background
    from fleetvet.engine.connections import Connections
    from fleetvet.engine.runner import Runner
    from fleetvet.engine.tuning import tuned
    from fleetvet.report.outputs import with_own_files

    named = dict(each.partition("=")[::2] for each in given)
    outputs = (named.get(key) for key in ("--junitxml", "--junit-xml", "--save", "--prometheus"))
    registry = with_own_files(catalog.load(os.path.expanduser(path)), *outputs)
    command = printable(f"fleetvet run --registry={shlex.quote(os.path.abspath(registry.path))}")
    concurrency = int(named.get("--concurrency") or registry.concurrency)
    with ExitStack() as stack:
        stack.enter_context(tuned())
        stack.enter_context(signals.held_back())
        background = Background(
            Runner(registry, Connections(registry), concurrency, "--recheck" in named, command),
            asyncio.new_event_loop,
        )
        stack.callback(background.stop)
        background.start([case for case in catalog.cases(registry) if case.invariant.kind != "drill"])
        background.await_turns(min(len(registry.agents), 8), _FIRST_WAVE)
        yield background
