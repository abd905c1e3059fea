"""The command that describes a running fleet: `init`."""

import argparse
import os
from collections.abc import Callable


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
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

    init.set_defaults(execute=_init)


def _init(options: argparse.Namespace) -> None:
    from fleetvet.discover import scaffold
    from fleetvet.discover import survey as discovery
    from fleetvet.engine import catalog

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
