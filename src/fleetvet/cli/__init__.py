"""The `fleetvet` command. Each subcommand imports what it needs, since start-up time counts."""

import argparse
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from fleetvet import __version__
from fleetvet.cli import discovery, registries, reports, running
from fleetvet.cli.errors import USAGE_ERROR, fail
from fleetvet.cli.usage import Once, with_nearest
from fleetvet.common.errors import InputError

_TO_EXIT = 3.0  # seconds that Python has for its own ending


class Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        super().exit(status and USAGE_ERROR, message)  # argparse's own 2 means "interrupted" to pytest


def parser() -> Parser:
    top = Parser(prog="fleetvet", description="Check that a fleet of A2A agents is what its registry says.")
    top.add_argument("--version", action="version", version=f"fleetvet {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, what: str, epilog: str | None = None) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=what, description=what, epilog=epilog, allow_abbrev=False)
        made.set_defaults(parser=made)
        made.register("action", None, Once)  # for each option that names no action
        return made

    for module in (running, discovery, registries, reports):
        module.add_commands(command)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    sys.stdout, sys.stderr = (each or open(os.devnull, "w") for each in (sys.stdout, sys.stderr))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that is not UTF-8 must not crash a command
        sys.stdout.reconfigure(errors="backslashreplace")
    top = parser()
    options, rest = top.parse_known_args(argv)
    if rest and "rest" not in options:
        options.parser.error(
            with_nearest(f"unrecognized arguments: {' '.join(rest)}", options.parser.format_help())
        )
    options.rest = rest
    try:
        return int(options.execute(options) or 0)
    except KeyboardInterrupt:
        return 2
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE  # never 0: the command did not finish
    except (InputError, OSError) as error:
        return fail(str(error), *getattr(error, "__notes__", ()))


def console() -> int:
    """The process ends next. It need not collect its garbage first, and must not wait for a check's stuck thread."""
    code = main()
    gc.freeze()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    last_resort = threading.Timer(_TO_EXIT, os._exit, [code])
    last_resort.daemon = True
    last_resort.start()
    return code
