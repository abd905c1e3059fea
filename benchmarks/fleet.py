"""`fleetvet run` on fleets of real SDK agents whose turns take 2 s.

python -m benchmarks.fleet eight [--rival PATH_TO_A2A_PROOF]
python -m benchmarks.fleet everything
python -m benchmarks.fleet requests
python -m benchmarks.fleet thousand [-n 2]
python -m benchmarks.fleet stall
python -m benchmarks.fleet load
python -m benchmarks.fleet workers
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx

from benchmarks import TURN, metered_run, spread
from fixtures import ROOT
from fixtures.harness import process, serve


def fleet(count, processes, planted=()):
    """`planted` maps ids to faults. An agent that blocks has a process to itself."""
    specs = {f"agent-{n}": {"seconds": TURN} | dict(planted).get(f"agent-{n}", {}) for n in range(count)}
    alone = [{id: specs.pop(id)} for id in list(specs) if specs[id].get("fault") == "blocking"]
    groups = (dict(list(specs.items())[n::processes]) for n in range(processes))
    return serve(
        *groups, *alone, command=(sys.executable, "-m", "fixtures.agents")
    )  # too many sockets for a fork


def run(served, *arguments, **defaults):
    ports = sorted(agent.port for agent in served.values())
    agents = [served[id].entry(card_name=id) for id in sorted(served, key=lambda id: int(id[6:]))]
    registry = {"watch_ports": [f"{ports[0]}-{ports[-1]}"], "defaults": defaults, "agents": agents}
    return metered_run(registry, *arguments)


def turns(served):
    return sum(agent.counts()["turns"] for agent in served.values())


def usage(agent):
    return httpx.get(f"http://127.0.0.1:{agent.port}/usage", trust_env=False, verify=False).json()


def servers_cpu(served):
    """The seconds of CPU that the agents' processes have used so far. The first eight agents are in all of them."""
    return sum({each["pid"]: each["cpu"] for each in map(usage, list(served.values())[:8])}.values())


def eight(options):
    """The tools take it in turns, so that a slow spell of the machine hits them all."""
    with fleet(8, 8) as served:
        run(served)  # fills the bytecode cache
        spent, runs, others = turns(served), [], {"bare httpx": bare}
        if options.rival:
            others["a2a-proof"] = lambda served: rival(options.rival, served)
            others["a2a-proof"](served)
        seconds = {name: [] for name in ("fleetvet", *others)}
        for _ in range(options.runs or 15):
            runs.append(run(served))
            seconds["fleetvet"].append(runs[-1].seconds)
            for name, tool in others.items():
                seconds[name].append(tool(served))
    for name, times in seconds.items():
        print(f"{name}: {spread(times)}, {statistics.median(times) / TURN:.2f} turns' time")
    print(f"fleetvet: {spent} turns a run, {len(runs[0].cases)} cases, exit codes {[e.code for e in runs]}")
    print(f"  peak {max(each.megabytes for each in runs):.0f} MB")


def bare(served):
    started, ports = time.monotonic(), [str(agent.port) for agent in served.values()]
    subprocess.run([sys.executable, ROOT / "benchmarks/bare.py", *ports], check=True)
    return time.monotonic() - started


def rival(program, served):
    """One process for each agent, all at once, each with one echo scenario."""
    scenario = {"name": "echo", "message": "Repeat after me: FV1", "expect": {"text": {"contains": "FV1"}}}
    with tempfile.TemporaryDirectory() as folder:
        for id, agent in served.items():
            contract = {
                "version": 1,
                "agent": {"url": f"http://127.0.0.1:{agent.port}"},
                "scenarios": [scenario],
            }
            Path(folder, f"{id}.yaml").write_text(json.dumps(contract))
        started, direct = time.monotonic(), os.environ | {"NO_PROXY": "127.0.0.1"}
        running = [
            subprocess.Popen([program, "run", f"{folder}/{id}.yaml"], stdout=subprocess.DEVNULL, env=direct)
            for id in served
        ]
        assert [each.wait() for each in running] == [0] * len(running)
        return time.monotonic() - started


def everything(options):
    able = {f"agent-{n}": {"push": "sends", "fault": "memory"} for n in range(8)}
    with fleet(8, 8, able) as served:
        runs = [run(served, extra_checks="all") for _ in range(options.runs or 3)]
        spent = sorted(agent.counts()["turns"] / len(runs) for agent in served.values())
    outcomes = Counter(case.outcome for each in runs for case in each.cases.values())
    print(
        f"{spread([each.seconds for each in runs])}, turns of each agent in a run: {spent}, cases: {dict(outcomes)}"
    )


def requests(_):
    """What one default run asks of each of eight healthy agents, as their servers count it."""
    with fleet(8, 8) as served:
        outcome = run(served)
        counted = sorted(usage(agent)["requests"] for agent in served.values())
        print(f"requests to each agent: {counted}; {turns(served)} turns; red: {outcome.red or 'none'}")


def thousand(options):
    """One run on 1,000 healthy agents, at a concurrency of 200."""
    with fleet(options.agents, 4) as served:
        before = servers_cpu(served)
        outcome = run(served, "--concurrency=200", *options.rest)
        theirs, second = servers_cpu(served) - before, turns(served) - len(served)
    print(
        f"{outcome.seconds:.1f} s, {outcome.megabytes:.0f} MB, {second} second turns, red: {outcome.red or 'none'}"
    )
    print(f"CPU on {os.cpu_count()} cores: fleetvet {outcome.cpu:.1f} s, the servers {theirs:.1f} s")


def stall(options):
    """Ten agents in ten runs. Each turn blocks its loop for 1.3 times the limit, at a random moment."""
    with serve(*({f"agent-{n}": {"seconds": TURN, "stall": 0.325}} for n in range(10))) as served:
        runs = [run(served, "-k", "event_loop") for _ in range(options.runs or 10)]
    print(dict(Counter(case.reason or "holds" for each in runs for case in each.cases.values())))


def load(options):
    """Eight healthy agents, and a ninth that blocks its loop for twice the limit."""
    with fleet(9, 8, {"agent-8": {"seconds": 0.5, "fault": "blocking"}}) as served, ExitStack() as stack:
        for _ in range(os.cpu_count()):
            stack.enter_context(process(sys.executable, "-c", "while True: pass"))
        before = servers_cpu(served)
        runs = [run(served) for _ in range(options.runs or 200)]
        theirs = (servers_cpu(served) - before) / len(runs)
        needed = 8 * len(runs)
        second = turns({id: agent for id, agent in served.items() if id != "agent-8"}) - needed
    print(f"{len(runs)} runs beside {os.cpu_count()} busy processes: {spread([e.seconds for e in runs])}")
    print(f"CPU in a run: fleetvet {spread([e.cpu for e in runs])}, the healthy servers {theirs:.2f} s")
    print(f"second turns on the healthy agents: {second} in {needed}, {second / needed:.2%}")
    blocked = Counter(each.cases.pop("test_event_loop[agent-8]").reason or "holds" for each in runs)
    others = Counter(case.reason or "holds" for each in runs for case in each.cases.values())
    print(f"the blocked loop: {dict(blocked)}; all other cases: {dict(others)}")


def workers(options):
    """How often a blocked worker is seen, when another goes on answering."""
    command = (sys.executable, "-m", "fixtures.interop.workers")
    with serve({"agent-0": {"seconds": 0.6, "fault": "blocking"}}, command=command) as served:
        runs = [run(served) for _ in range(options.runs or 200)]
    print(dict(Counter(each.cases["test_event_loop[agent-0]"].reason or "holds" for each in runs)))


BENCHMARKS = {each.__name__: each for each in (eight, everything, requests, thousand, stall, load, workers)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=BENCHMARKS)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--agents", type=int, default=1000, help="for `thousand`")
    parser.add_argument("--rival", help="the a2a-proof program, in an environment of its own")
    options, rest = parser.parse_known_args()
    options.rest = rest  # for `fleetvet run`, with `thousand`
    BENCHMARKS[options.what](options)
