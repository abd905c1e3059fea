"""What fleetvet itself costs on a large fleet, with no real agent to share the cores.

python -m benchmarks.large dead
python -m benchmarks.large stubs [AGENTS...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import METER, metered_run, reading, spread
from fixtures.harness import process
from fleetvet.demo.fleet import reserve

RUNS = 3
EMPTY_CASES = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test_nothing(n): pass\n"


def dead():
    """1,000 ports that refuse connections, beside bare pytest on as many empty cases."""
    with reserve(1000) as held:
        agents = [{"id": f"agent-{n}", "port": each.getsockname()[1]} for n, each in enumerate(held)]
        runs = [metered_run({"agents": agents}) for _ in range(RUNS)]
    cases, lines = len(runs[0].cases), runs[0].output.count("\n")
    print(f"fleetvet, {cases} cases: CPU {spread([each.cpu for each in runs])}, {lines} lines of output")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_empty.py").write_text(EMPTY_CASES.format(cases))
        command = [
            *METER,
            sys.executable,
            "-m",
            "pytest",
            "--disable-plugin-autoload",
            "--junitxml=junit.xml",
        ]
        outputs = [subprocess.check_output(command, cwd=folder, text=True) for _ in range(RUNS)]
    print(f"bare pytest: CPU {spread([reading(output)[1] for output in outputs])}")


def stubs(*counts):
    with process(sys.executable, "-m", "benchmarks.stub") as server:
        url = f"http://127.0.0.1:{server.stdout.readline().strip()}"
        for count in map(int, counts or (1000, 10_000)):
            agents = [{"id": f"agent-{n}", "url": f"{url}/agent-{n}"} for n in range(count)]
            run = metered_run({"agents": agents})
            print(
                f"{count} agents, {len(run.cases)} cases, {len(run.red)} red: "
                f"{run.seconds:.1f} s, CPU {run.cpu:.1f} s, {run.megabytes:.0f} MB",
                *list(run.red.items())[:5],
                flush=True,
            )


if __name__ == "__main__":
    if not (benchmark := {"dead": dead, "stubs": stubs}.get("".join(sys.argv[1:2]))):
        sys.exit(__doc__)
    benchmark(*sys.argv[2:])
