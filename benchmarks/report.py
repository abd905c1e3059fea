"""`fleetvet report` on a run of 6,000 cases: that of the broken demo, repeated under new names.

python -m benchmarks.report
"""

import itertools
import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import spread
from fixtures.harness import FLEETVET
from fleetvet.demo.fleet import NAMES

CASES = 6000


def copies(results):
    for n in itertools.count():
        text = json.dumps(results)
        for name in NAMES:
            text = text.replace(name, f"{name}-{n}")
        yield from (result for result in json.loads(text) if result["target"].startswith(NAMES))


def main(folder):
    path = folder / "run.json"
    subprocess.run([*FLEETVET, "demo", "--broken", f"--save={path}"], stdout=subprocess.DEVNULL, check=False)
    run = json.loads(path.read_text())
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
