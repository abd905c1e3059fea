"""registry/lab.yaml against the replica with 2 s turns, its two databases grown to 400 MB each.

python -m benchmarks.host    (as root, like the replica)
"""

import json
import sys

from benchmarks import TURN, spread
from fixtures.replica.build import DATABASE, LAB
from fixtures.replica.running import PYTEST, replica
from fixtures.sandbox import HOST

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


def main():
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
    main()
