"""`report` on 6,000 cases, and `history` on 720 runs. Both are the broken demo's run, repeated.

python -m benchmarks.report
"""

import datetime
import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import METER, reading, spread
from fixtures.harness import FLEETVET
from fleetvet.demo.fleet import NAMES

CASES = 6000


def copies(results):
    for n in itertools.count():
        text = json.dumps(results)
        for name in NAMES:
            text = text.replace(name, f"{name}-{n}")
        yield from (result for result in json.loads(text) if result["target"].startswith(NAMES))


def history(run, folder):
    (month := folder / "month").mkdir()
    for hour in range(720):
        started = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC) + datetime.timedelta(hours=hour)
        times = dict.fromkeys(("started", "finished"), started.isoformat())
        (month / f"{hour}.json").write_text(json.dumps(run | times))
    command = [*METER, *FLEETVET, "history", month, "--html", folder / "history.html"]
    seconds, _, megabytes = zip(
        *(reading(subprocess.check_output(command, text=True)) for _ in range(5)), strict=True
    )
    print(f"history of 720 runs, as HTML: {spread(seconds)}, {max(megabytes):.0f} MB")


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
