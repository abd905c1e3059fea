"""`fleetvet run` on eight SDK agents, each of which hands one ask to the next. A turn takes 2 s in each agent.

python -m benchmarks.calls [RUNS]

An agent's echo takes one turn and its ask two, so 6 s is the least.
The store is a folder of files that the agents write.
"""

import sys
import tempfile

from benchmarks import TURN, metered_run, spread
from fixtures.harness import serve
from fixtures.static import files

COUNT = 8


def main(runs=5):
    with tempfile.TemporaryDirectory() as folder, files(folder) as port:
        # The last one hands over to the first.
        specs = {
            f"agent-{n}": {"seconds": TURN, "converses": True, "spans": folder, "next": (n + 1) % COUNT - n}
            for n in range(COUNT)
        }
        with serve(*({id: spec} for id, spec in specs.items())) as served:
            agents = [
                agent.entry(
                    asks=[{"id": "q", "prompt": "Where is order {token}", "via": f"agent-{(n + 1) % COUNT}"}]
                )
                for n, agent in enumerate(served.values())
            ]
            traced = {
                "traces": {"service": "store", "path": "/{trace}"},
                "services": [{"id": "store", "port": port}],
            }
            for name, more in (("without traces", {}), ("with traces, and a delay of 5 s", traced)):
                outcomes = [metered_run({"agents": agents} | more) for _ in range(int(runs) + 1)][1:]
                assert all(outcome.code == 0 for outcome in outcomes), outcomes[-1].output
                print(f"{name}: {spread([each.seconds for each in outcomes])}, of which turns {3 * TURN:g} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
