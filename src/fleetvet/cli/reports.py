"""The commands that read saved runs: `report`, `diff`, `history` and `notify`."""

import argparse
import importlib.util
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from fleetvet.cli.errors import fail


def add_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    report = command("report", "render a saved run as an evidence pack")
    report.add_argument("run", type=Path, metavar="RUN.json")
    report.add_argument("--markdown", type=Path, metavar="FILE", help="(default: standard output)")
    report.add_argument("--html", type=Path, metavar="FILE")
    report.add_argument("--since", type=Path, metavar="OLD.json", help="include what changed since that run")
    report.set_defaults(execute=_report)

    diff = command("diff", "list what changed between two saved runs")
    diff.add_argument("old", type=Path, metavar="OLD.json")
    diff.add_argument("new", type=Path, metavar="NEW.json")
    diff.add_argument("--exit-code", action="store_true", help="exit with 1 if any claim changed")
    diff.add_argument(
        "--regressions",
        action="store_true",
        help="exit with 1 if NEW did not check all that OLD did, a case got worse, or a card lost something",
    )
    diff.set_defaults(execute=_diff)

    history = command("history", "rank the agents by reliability, and list their incidents")
    history.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="saved runs, or folders of them")
    history.add_argument("--html", type=Path, metavar="FILE", help="write a page with timelines and evidence")
    history.set_defaults(execute=_history)

    notify = command(
        "notify",
        "tell someone of the incidents that began or ended since the last notice",
        "It sends to the Apprise URLs in FLEETVET_NOTIFY.",
    )
    notify.add_argument("runs", type=Path, metavar="RUNS", help="the folder that `run --save` writes to")
    notify.add_argument(
        "--max-age", default="150m", metavar="DURATION", help="an older newest run is news (default: 150m)"
    )
    notify.set_defaults(execute=_notify)


def _report(options: argparse.Namespace) -> None:
    _remove_earlier(options.markdown, options.html)
    from fleetvet.report import result
    from fleetvet.report.one_run import pack

    saved, old = result.load(options.run), options.since and result.load(options.since)
    for form in ("markdown", "html"):
        if output := getattr(options, form):
            _write(output, pack.render(saved, form, old), filter(None, [options.run, options.since]))
    if not options.markdown and not options.html:
        print(pack.render(saved, "markdown", old), end="")


def _diff(options: argparse.Namespace) -> int:
    from fleetvet.report import result
    from fleetvet.report.many_runs import diff, gate

    old, new = result.load(options.old), result.load(options.new)
    if old.started > new.started and options.regressions:
        print("The baseline is dated after the run that is compared with it. The order given is kept.")
    elif old.started > new.started:
        print(diff.WRONG_ORDER)
        old, new = new, old
    print(diff.text(old, new))
    if options.regressions:
        if not (old.results and new.results):
            return fail(
                f"{options.new if old.results else options.old} checked nothing, so nothing can be compared"
            )
        has_passed, text = gate.judge(old, new)
        print(f"\n{text}")
        if not has_passed:
            return 1
    return int(options.exit_code and diff.has_changed(old, new))


def _history(options: argparse.Namespace) -> int:
    _remove_earlier(options.html)
    from fleetvet.report.many_runs import history, history_pages

    files = [
        file for path in options.runs for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])
    ]
    found = history.read(files)
    if found.fleets and options.html:
        _write(options.html, history_pages.html(found), filter(Path.exists, files))
    elif found.fleets:
        print(history_pages.text(found))
    problems = [f"left out {problem}" for problem in found.damaged]
    if not found.fleets:
        problems.append("there is no saved run to read")
    return max(map(fail, problems), default=0)


def _notify(options: argparse.Namespace) -> int:
    from fleetvet.registry.values import Duration

    try:
        max_age = Duration.parse(options.max_age)
    except ValueError as error:
        return fail(f"--max-age: {error}")
    if "://" not in (urls := os.environ.get("FLEETVET_NOTIFY", "")):
        return fail("set FLEETVET_NOTIFY to one or more Apprise URLs, such as ntfys://HOST/TOPIC")
    if not (folder := options.runs.expanduser()).is_dir():
        return fail(f"{folder} is not a folder: give the one that `run --save=FOLDER/` writes to")
    if not importlib.util.find_spec("apprise"):
        return fail("notify needs fleetvet's `notify` extra: in a checkout, pip install '.[notify]'")
    from fleetvet.report.many_runs.notices import delivery

    code = 0
    for destination, notice, problem in delivery.notify(folder, urls, max_age):
        if problem:
            fail(f"nothing was delivered to {destination}, which is tried again later: {problem}")
            code = 1
        elif notice:
            print(f"Sent to {destination}: {notice.title}\n{notice.body}")
        else:
            print(f"No news for {destination}.")
    return code


def _remove_earlier(*pages: Path | None) -> None:
    """If the command then fails, yesterday's page does not stand for today's."""
    from fleetvet.report import outputs

    for page in pages:
        if page and str(page) != "-":
            outputs.remove_earlier_page(page)


def _write(path: Path, text: str, sources: Iterable[Path]) -> None:
    from fleetvet.report import outputs

    if str(path) == "-":
        print(text, end="")
        return
    if path.exists() and any(map(path.samefile, sources)):
        raise FileExistsError(f"{path} is a saved run, and will not be overwritten")
    path.parent.mkdir(parents=True, exist_ok=True)
    outputs.publish(path, text.encode())
