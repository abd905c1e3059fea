"""The CPU time of a run whose trace has very many hand-overs, of which half are refused. The fleet and store are fakes.

python -m benchmarks.large_trace
"""

import time

from fleetvet import testing
from tests_unit.controls.calls import OWN_WORK, asks, model, sent, served, traced


def hand_over(id, is_refused):
    if is_refused:
        return [sent(id, 1, status=429)]
    return [sent(id, 1), served(id + 1, id), model(id + 2, id + 1, "b")]


def measure(calls):
    spans = [span for n in range(calls) for span in hand_over(10 + 3 * n, is_refused=n % 2)]
    with testing.World() as world:
        world.agent.seconds = (
            55  # on the virtual clock; spans that outlast their turn would be read again and again
        )
        testing.declare(timeout="90s")(world)
        traced(*OWN_WORK, *spans)(world)
        asks(via="b", tries=1, trace={"model_calls": {"max": 9}})(world)
        started = time.process_time()
        session = testing.run(world, "-k", "test_ask")
        seconds = time.process_time() - started
    assert f"model_calls is {calls // 2 + 1}" in session.cases["test_ask[a.q]"].body, session.output
    return seconds


if __name__ == "__main__":
    measure(20)  # the imports
    for calls in (2000, 16000):
        print(f"{calls} calls: {measure(calls):.1f} s")
