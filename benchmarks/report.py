"""`report` on 6,000 cases, and `history` on 5,000 runs. Both are the broken demo's run, repeated.

python -m benchmarks.report
"""

import datetime
import itertools
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import METER, reading, spread
from fixtures.harness import FLEETVET
from fleetvet.demo.fleet import NAMES

CASES, RUNS = 6000, 5000
BROKEN = {"status": "violated", "reason": "http_error"}


def copies(results):
    for n in itertools.count():
        text = json.dumps(results)
        for name in NAMES:
            text = text.replace(name, f"{name}-{n}")
        yield from (result for result in json.loads(text) if result["target"].startswith(NAMES))


def history(run, folder):
    """Each case that holds is red in one run of 500, so that incidents begin and end."""
    (runs := folder / "runs").mkdir()
    chance = random.Random(0)
    for hour in range(RUNS):
        started = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC) + datetime.timedelta(hours=hour)
        times = dict.fromkeys(("started", "finished"), started.isoformat())
        results = [
            each | BROKEN if each["status"] == "holds" and chance.random() < 0.002 else each
            for each in run["results"]
        ]
        (runs / f"{hour}.json").write_text(json.dumps(run | times | {"results": results}))
    command = [*METER, *FLEETVET, "history", runs, "--html", folder / "history.html"]
    seconds, cpu, megabytes = zip(
        *(reading(subprocess.check_output(command, text=True)) for _ in range(5)), strict=True
    )
    print(f"history of {RUNS} runs, as HTML: {spread(seconds)}, CPU {spread(cpu)}, {max(megabytes):.0f} MB")


def main(folder):
    path = folder / "run.json"
    subprocess.run([*FLEETVET, "demo", "--broken", f"--save={path}"], stdout=subprocess.DEVNULL, check=False)
    run = json.loads(path.read_text())
    history(run, folder)
    path.write_text(json.dumps(run | {"results": list(itertools.islice(copies(run["results"]), CASES))}))
    seconds, outputs = [], ["--html", folder / "pack.html", "--markdown", folder / "pack.md"]
    for _ in range(5):
        started = time.monotonic()
        subprocess.run([*FLEETVET, "report", path, "--since", path, *outputs], check=True)
        seconds.append(time.monotonic() - started)
    print(f"{CASES} cases, as HTML and Markdown with a diff: {spread(seconds)}")
    print(f"the page is {outputs[1].stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
