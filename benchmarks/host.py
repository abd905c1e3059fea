"""The host checks on real systemd, with 2 s turns. Run it as root, like the replica.

python -m benchmarks.host [registry | audit | hosts]
"""

import json
import sys
import tempfile

from benchmarks import TURN, spread
from fixtures.replica.build import DATABASE, LAB
from fixtures.replica.running import PYTEST, replica
from fixtures.sandbox import HOST, Sandbox

RUNS = 5
# The bulk goes into a table that the registry counts, and the same rows into both, so nothing is skipped.
GROW = """
import os, sqlite3, sys
for path in sys.argv[1:]:
    database = sqlite3.connect(path)
    rows = ((n, f"{n:08}" * 240) for n in range(200_000))
    database.executemany("INSERT INTO memories VALUES ('a', ?, ?, '2026-09-01')", rows)
    database.commit()
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    database.close()
    print(os.path.getsize(path) // 10**6)
"""
MILLION_FILES = """
import os
for folder in range(10_000):
    os.makedirs(path := f"data/{folder // 100}/{folder}")
    for n in range(100):
        open(f"{path}/{n}.{('txt', 'json', 'py', 'jpg')[n % 4]}", "w").close()
"""
CACHED = {"PYTHONPYCACHEPREFIX": "/run/out/bytecode"}  # the sandbox's users cannot write to the checkout


def audit():
    with replica("audited", seconds=TURN) as lab:
        for home in ("as it is", "with a million more files"):
            runs = [lab.audit(**CACHED)[0] for _ in range(4)][1:]
            print(f"audit, {home}: {spread([r.seconds for r in runs])}, red: {[len(r.red) for r in runs]}")
            if home == "as it is":
                lab.sh('"$@"', sys.executable, "-c", MILLION_FILES)


def hosts():
    """Every host is the same machine, so they share its cores."""
    with tempfile.TemporaryDirectory() as folder, Sandbox(folder) as lab:
        lab.start_sshd("-o", "MaxStartups=100")
        lab.service("bot", "ExecStart=/bin/sleep 9999")
        lab.sh("systemctl --user -q enable --now bot")
        for latency in (0, 3):
            lab.write(".ssh/rc", f"sleep {latency}\n")
            for count in (1, 10):
                declared = {
                    "hosts": {f"h{n}": {"ssh": "the-lab"} for n in range(count)},
                    "services": [{"id": f"bot-{n}", "unit": "bot", "host": f"h{n}"} for n in range(count)],
                }
                runs = [lab.run(declared, user="laptop", **CACHED) for _ in range(RUNS + 1)][1:]
                assert not any(each.red for each in runs)
                print(f"{count} hosts, {latency} s to log in: {spread([each.seconds for each in runs])}")


def registry():
    """registry/lab.yaml against the replica, its two databases grown to 400 MB each."""
    with replica("audited", ssh=True, seconds=TURN) as lab:
        sizes = lab.sh('"$@"', sys.executable, "-c", GROW, DATABASE, LAB / ".solos/data/solos.db").split()
        print(f"databases of {' and '.join(sizes)} MB")
        for place, user in (("on the host", "lab"), ("over ssh", "laptop")):
            where = {"user": user, "LAB_ADDRESS": HOST, "PYTHONPYCACHEPREFIX": f"/run/out/{user}-bytecode"}
            collections = []
            for _ in range(RUNS + 1):  # the first run fills the bytecode cache
                lab.check("-m", "host", "--save=/run/out/run.json", program=PYTEST, **where)
                results = json.loads((lab.folder / "out/run.json").read_text())["results"]
                collections.append(max(result["duration"] for result in results))
            runs = [lab.check(program=PYTEST, **where) for _ in range(RUNS)]
            print(
                f"{place}: collection {spread(collections[1:])}, whole run {spread([r.seconds for r in runs])}"
            )
            print(f"  {len(runs[0].cases)} cases, red: {[len(each.red) for each in runs]}")


if __name__ == "__main__":
    for benchmark in (registry, audit, hosts):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
