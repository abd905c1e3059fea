"""Where a run's targets were, read from its findings. Runs of the first releases record that nowhere else."""

import re
from collections.abc import Sequence

from fleetvet.engine.result import Result
from fleetvet.report.result import Run

_ADDRESS = re.compile(r"\S+:\d+")  # with which the finding of `test_listening` starts
_LOOPBACK = ("127.", "localhost:", "[::1]")


def dialled(results: Sequence[Result]) -> tuple[str, dict[str, str], dict[str, str]]:
    """The machine, if the addresses are local to it; the address of each agent; and that of each service."""
    ports = [result for result in results if result.invariant == "listening"]
    addresses = {port.target: found[0] for port in ports if (found := _ADDRESS.match(port.seen))}
    with_card = {result.target for result in results if result.invariant == "card_name"}
    agents = {id: address for id, address in addresses.items() if id in with_card}
    services = {id: address for id, address in addresses.items() if id not in with_card}
    is_local = addresses and all(address.startswith(_LOOPBACK) for address in (agents or services).values())
    return ports[0].observed_from if is_local else "", agents, services


def targets(run: Run) -> tuple[set[str], set[str]]:
    """The ids of the agents and of the services. A run names every case, as a result or as a gap."""
    names = (*(result.case for result in run.results), *(gap.what for gap in run.not_checked))
    cases = [name.removesuffix("]").partition("[") for name in names]
    agents = {target for test, _, target in cases if test == "test_card_name" and target}
    return agents, {target for test, _, target in cases if test == "test_listening" and target} - agents
