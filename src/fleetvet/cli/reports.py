"""The commands that read saved runs: `report` and `diff`."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    report = command("report", "render a saved run as an evidence pack")
    report.add_argument("run", type=Path, metavar="RUN.json")
    report.add_argument("--markdown", type=Path, metavar="FILE", help="(default: standard output)")
    report.add_argument("--html", type=Path, metavar="FILE")
    report.add_argument("--since", type=Path, metavar="OLD.json", help="include what changed since that run")

    diff = command("diff", "list what changed between two saved runs")
    diff.add_argument("old", type=Path, metavar="OLD.json")
    diff.add_argument("new", type=Path, metavar="NEW.json")

    for each in (report, diff):
        each.set_defaults(execute=_report)


def _report(options: argparse.Namespace) -> None:
    from fleetvet.report import diff, outputs, pack, result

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
            outputs.publish(path, pack.render(saved, form, old).encode())
    if not options.markdown and not options.html:
        print(pack.render(saved, "markdown", old), end="")
