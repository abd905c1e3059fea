"""Spoils one observation of a control at a time, and prints each pass that claims what was not seen.

Arguments name invariants, and with none it runs all. `pytest -m unit` runs a sample, from each first healthy row.

A healthy row may still pass if it says what it left out, or if it asked again, as a poll does. The collector runs
each command for all checks at once, so a healthy row cannot show which of them a pass rests on. The violated rows do:
none of them may pass once the observation that shows its fault is spoiled.
"""

import io
import multiprocessing
import re
import sys
from collections import Counter
from contextlib import redirect_stderr
from typing import NamedTuple

import httpx

from fleetvet.engine.catalog import catalog
from fleetvet.engine.verdict import CRASHED, Status
from fleetvet.testing.world import FakeNetwork
from tests_unit.controls import directly

_A_READ = r"GetTask|tasks/get|GET \S+/tasks/"
_A_CANCEL = r"(CancelTask|:cancel|tasks/cancel) gives"
_ONE_OF_SEVERAL = r"SendMessage gives 500 \(number [12] of [2-6],"
# Passes that do not rest on what was spoiled. Each pattern is searched for in the line that would be printed.
NOT_RELIED_ON = {
    r"^ask: .*:9003/ GetTask.*specialist does not say": "whether it shares the store is already left out",
    rf"^(?!auth_enforced|background|caller_isolation|protocol).*{_A_CANCEL}": "it only tidies up",
    rf"^protocol: .*({_A_CANCEL}|GetTask gives).*still waits": "the rules on a finished task are already left out",
    r"^protocol: .*Config.*no config for a finished task": "keeping a config is already left out",
    r"^caller_isolation: .*(Get|List|Delete)TaskPush.*number 1 ": "it only decides whether the owner makes a config",
    r"DeleteTaskPush.*number 3 of 3, in the row 'a config that the owner cannot": "that delete is already left out",
    r"^(protocol|caller_isolation): (.*DeleteTaskPush|DELETE).*(no body|nonsense)": "a delete has no content",
    rf"^background: .*({_A_READ}).*number (\d+) of (?!\2,)": "the last read decides",
    r"DELETE \S+/mcp gives|notifications/initialized gives": "MCP defines no result for these",
    r"server/discover gives": "`initialize` follows, and is the handshake",
    r"in the row '[^:]*(dead|broken altogether)": "that interface is already left out",
    r"GetTask gives.*in the row 'no GetTask": "another call is the proof",
    r"^caller_isolation: GET \S+/tasks/\* .*number 1": "a send with no message shows that the interface is alive",
    r"^auth_enforced: .*gives no reply.*certificate": "hanging up is how TLS refuses a caller",
    r"^no_unregistered_agents: GET.*'a new unit that is no agent": "what that unit is, is already left out",
    r"^\w+: HEAD": "any 2xx through the proxy is an answer, and so is a tunnel",
    r"^port_owner: GET": "the request is sent only to see the connection that it causes",
    r"^event_loop: (GET|.*GetTask)": "a failed sample widens the gap that the pass states",
    r"^card_name: GET :9002": "a neighbour with no card is compared by its pinned name, and fails by itself",
    r"^request: .*it says: in \d+ ms: HTTP \d+$": "only the status was asked for",
    r"^sequence: POST \S+ gives (no body|nonsense)": "only the status was asked for",
    r"^restart: GET \S+card.json gives (no body|nonsense)": "it only shows when to send the next message",
    r"^ask: .*(ListTasks|/tasks|card.json|/traces/\S+|:9002/ SendMessage) gives.*question reached": "it quotes proof",
    r"^(ask|request): .*(ListTasks|GetTask|/traces/\S+) gives.*which came from": "the fact is the proof",
    r"^ask: .*:9002/ message/send .*number 1 of 5.*missed 1 of 5": "that try is counted as a miss",
    r"^(sentinel_echo|event_loop|context_isolation): .*(SendMessage|GetTask) gives.*\(missed": "it was a miss anyway",
    rf"^(v03_rejection|card_interfaces|event_loop|protocol|restart): .*{_ONE_OF_SEVERAL}": "that turn is taken again",
    r"/v1/tasks/\* gives.*'a refusal by an endpoint of 0.3 alone": "that endpoint is already left out",
    r"ListTaskPush.*'configs that are no configs": "push notifications are already left out",
    r"number 2 of 2, in the row 'the owner's config (is not kept|has no id)": "reaching a config is already left out",
    r"in the row 'no trace, and no claim on it": "nothing is claimed of a trace",
    r"GetTask gives.*in the row '1.0, with no version on the card": "it only finds out which version to send",
    r"^(sentinel_echo|disconnect|mcp_call): (.*GetTask|GET \S+/mcp) .*number (\d+) of (?!\3,)": "a poll",
    r"^overlap: GET \S+card.json.*number 2": "it only times a round trip",
    r"^card_interfaces: .*'streaming without subscriptions": "streaming is already left out",
    r"^effect: .*'a number that starts with the turn": "the number before the turn is already left out",
    r"^(ask|effect): GET \S+card.json gives.* went from": "it is fetched only to see if that raises the number",
    r"^(ask|effect): GET :9100\S* gives nonsense \(number (\d+) of (?!\2,)": "the last reading before the turn decides",
    r"^effect: POST.*number 1 .*(the echo missed|misses too)": "that try was a miss anyway",
    r"^(ask|effect): journalctl .*--since.* prints nothing": "another call has shown that the journal can be read",
}


def hang_up():
    raise httpx.RemoteProtocolError("Server disconnected without sending a response.")


def in_colour(text):
    return re.sub(r"(?m)^.+$", "\x1b[0;1;31m\\g<0>\x1b[0m", text)


OF_EXCHANGES = {
    "gives 500": lambda: httpx.Response(500, text="Internal Server Error"),
    "gives no reply": hang_up,
    "gives no body": lambda: httpx.Response(200),
    "gives nonsense": lambda: httpx.Response(200, json={"lorem": ["ipsum"]}),
}
OF_COMMANDS = {
    "fails": lambda status, output, errors: (1, "", "Failed to connect to bus: No medium found"),
    "prints nothing": lambda status, output, errors: (0, "", ""),
    "prints in colour": lambda status, output, errors: (status, in_colour(output), in_colour(errors)),
}


class Observation(NamedTuple):
    what: str
    number: int  # among those that are alike, from 1
    is_command: bool


def steady(text):
    """Without what differs from run to run: tokens, ids, times and the temporary folder."""
    return re.sub(r"fake_fleet_\w+|(?=[\w-]*\d)[\w-]{6,}", "*", text)


class Run:
    """One control, judged with at most one observation spoiled."""

    def __init__(self, invariant, control, spoiled=None, way=""):
        self.spoiled, self.way, self.replies, self.counts = spoiled, way, {}, Counter()
        with (
            directly.planted(control.plants) as world,
            redirect_stderr(io.StringIO()),
        ):  # drills print warnings
            if host := vars(world).get("host"):
                host._execute = self._commands(host._execute)
            self.result = directly.judge(invariant, world, self._network)

    def _is_spoiled(self, what, reply, is_command):
        self.counts[what] += 1
        observation = Observation(what, self.counts[what], is_command)
        self.replies[observation] = steady(reply)
        return observation == self.spoiled

    def _commands(self, execute):
        def spoiling(*command, **options):
            reply = execute(*command, **options)
            what = steady(" ".join(command).partition(" -- ")[0])
            return OF_COMMANDS[self.way](*reply) if self._is_spoiled(what, repr(reply), True) else reply

        return spoiling

    def _network(self, world, registry):
        network = FakeNetwork(world, registry)
        connect = network.transport

        async def transport(*arguments, **options):
            real = await connect(*arguments, **options)

            async def spoiling(request):
                reply = await real.handle_async_request(request)
                methods = re.findall(r'"method": ?"(.*?)"', request.content.decode(errors="replace"))
                what = " ".join([request.method, f":{request.url.port}{steady(request.url.path)}", *methods])
                told = f"{reply.status_code} {reply.text if reply.is_stream_consumed else 'a stream'}"
                return OF_EXCHANGES[self.way]() if self._is_spoiled(what, told, False) else reply

            return httpx.MockTransport(spoiling)

        network.transport = transport
        return network

    def exchanges(self):
        return {observation for observation in self.replies if not observation.is_command}


def trials(invariant, is_sample):
    """Each row with its unspoiled run, an observation, and a way to spoil it."""
    rows = directly.controls_of(invariant.name)
    healthy, violated = ([row for row in rows if row.status is s] for s in (Status.HOLDS, Status.VIOLATED))
    usual, tried = set(), set()
    for row in healthy[:1] if is_sample else [*healthy, *violated]:
        plain = Run(invariant, row)
        step = 1 + len(plain.replies) // 6  # so that a sample has up to six observations of a row
        for n, (observation, reply) in enumerate(plain.replies.items()):
            what, number, is_command = observation
            is_poll = (
                number < plain.counts[what]
                and re.search(r"(?i)working|submitted", reply)
                and re.search(_A_READ, what)
            )
            if (
                is_poll
                or reply.startswith("50")
                or (row.status is Status.VIOLATED and (what, reply) in usual)
            ):
                continue
            if row.status is Status.HOLDS:
                usual.add((what, reply))
            # Of rows that observe the same and conclude the same, one stands for all.
            conclusion = row.reason or ("" if is_command else steady(plain.result.seen))
            if (alike := (observation, row.reason or reply, conclusion)) in tried:
                continue
            tried.add(alike)
            if 3 < number < plain.counts[what]:  # of a long series, the first three and the last
                continue
            if is_sample and n % step:
                continue
            ways = list(OF_COMMANDS if is_command else OF_EXCHANGES)
            for way in [ways[n // step % len(ways)]] if is_sample else ways:
                yield row, plain, observation, way


def is_sound(row, plain, run):
    if run.result.status is not Status.HOLDS:
        return (
            run.result.reason != CRASHED.code or "tests_unit" in run.result.evidence[-1]
        )  # a plant may crash
    is_noted = set(run.result.not_checked) - set(plain.result.not_checked)
    if len(run.result.misses) > len(plain.result.misses):
        return True
    if run.spoiled.is_command:
        return is_noted or row.status is Status.HOLDS
    return is_noted or run.exchanges() - plain.exchanges()


def offences(invariant, is_sample=False):
    for row, plain, observation, way in trials(invariant, is_sample):
        if not is_sound(row, plain, run := Run(invariant, row, observation, way)):
            where = f"number {observation.number} of {plain.counts[observation.what]}, in the row '{row}'"
            line = f"{invariant.name}: {observation.what} {way} ({where}), and it says: {run.result.finding}"
            if not any(re.search(pattern, line) for pattern in NOT_RELIED_ON):
                yield line


def report(name):
    lines = list(offences(catalog()[name]))
    for line in lines:
        print(line, flush=True)
    return len(lines)


if __name__ == "__main__":
    directly.keep_calls_in_lists()
    with multiprocessing.get_context("fork").Pool() as pool:
        found = sum(pool.imap_unordered(report, sys.argv[1:] or catalog()))
    sys.exit(f"{found} passes claim what was not seen" if found else 0)
