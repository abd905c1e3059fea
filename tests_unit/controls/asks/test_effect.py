import asyncio

import httpx

from fleetvet.testing import DEAD_AGENT, declare, healthy, instead, says, unknown, violated
from fleetvet.testing.replies import direct, task
from tests_unit.controls.databases import COMMON
from tests_unit.controls.plants import broken, giving, on_host, table, unit
from tests_unit.controls.turns import misses, turns


def effect(**keys):
    return declare(effects=[{"id": "e", **keys}])


def each_turn(act, after=0):
    def plant(world):
        def reply(prompt, token):
            asyncio.get_running_loop().call_later(after, act, world, token)
            return direct(token)

        world.agent.reply = reply

    return plant


def logs(line, after=0):
    return each_turn(lambda world, token: world.host.log(line), after)


def counts(page, step=1, after=0):
    def plant(world):
        count = [7]
        each_turn(lambda world, token: count.append(count[-1] + step), after)(world)
        instead(
            "http", lambda request: httpx.Response(200, text=page(count[-1], request.url.params.get("agent")))
        )(world)

    return plant


def rises_at_readings(numbers):
    readings = []

    def page(count, agent):
        readings.append(len(readings) + 1 in numbers)
        return as_json(count + sum(readings), agent)

    return lambda world: readings.clear() or counts(page)(world)


def counts_cards(world):
    counts(lambda _, agent: as_json(world.agent.routes["card"].call_count, agent))(world)


def starts_with_its_reading(world):
    def page(count, agent):
        readings = world.service.routes["http"].call_count
        return as_json(readings, agent) if readings else "{}"

    counts(page)(world)


def rises_by_the_clock(*times):
    """By one at each of these times, which count from the first request for the card."""

    def plant(world):
        started, clock = [], lambda: asyncio.get_running_loop().time()

        async def serve(request):
            started.append(clock())
            return await world.agent(request)

        counts(lambda _, agent: as_json(sum(started[0] + at <= clock() for at in times), agent))(world)
        world.servers[9001] = serve

    return plant


def serves_its_own_number(world):
    world.agent.routes.get(path="/metrics").mock(
        side_effect=lambda _: httpx.Response(200, text=f"turns_total {7 + world.agent.turns}\n")
    )


def was_read_at(path):
    return lambda world: world.service.routes["http"].calls.last.request.url.path == path


def card_was_read_once(world):
    return world.agent.routes["card"].call_count == 1


def as_json(count, agent):
    return f'{{"turns": {count if agent == "a" else 0}}}'


def as_metrics(count, _):
    return f'turns_total{{agent="a"}} {count}\nturns_total{{agent="b"}} 5\n'


def stores(value):
    return each_turn(lambda world, token: world.host.database("data/main.db", notes=[value.format(token)]))


SILENT, LOUD = effect(journal="governor down", appears=False), effect(journal="billed")
BILLED = effect(service="s", path="/usage", query={"agent": "{agent}"}, grows="turns")
BOUNDED = effect(service="s", query={"agent": "{agent}"}, grows="turns", max=4)
ROW, OWN_ROW = effect(database="x", table="notes"), effect(database="x", table="notes", with_token=True)


def logs_and_works_on(world):
    world.agent.reply = lambda prompt, token: world.host.log("governor down") or task("WORKING")
    world.agent.polls = [lambda prompt, token: task(artifact=[token])]


def errors_go_to(stream):
    return lambda world: setattr(world.host, "error_stream", stream)


test_controls = table(
    "effect",
    healthy("another line", logs("governor up"), then=turns(1)),
    healthy("only a line from before", lambda world: world.host.journal.append((-1, "governor down"))),
    healthy("a line that must appear", LOUD, logs("billed 1"), then=card_was_read_once),
    giving(
        healthy(
            "a number in JSON",
            BILLED,
            counts(as_json),
            says="turns went from 7 to 8",
            then=was_read_at("/usage"),
        ),
        not_checked=(),
    ),
    giving(healthy("the agent's own metrics", effect(grows="turns"), serves_its_own_number), not_checked=()),
    healthy("a turn of its own, after the echo missed", BOUNDED, counts(as_json), misses(1), then=turns(6)),
    healthy("and that one misses too", BOUNDED, counts(as_json), misses(1, 6), says="missed 1 of 5"),
    unknown("blocked", "an echo that misses twice", BILLED, counts(as_json), misses(1, 2), then=turns(2)),
    healthy("a number that grows late", BILLED, counts(as_json, after=1.5)),
    healthy(
        "a number that starts with the turn",
        BILLED,
        counts(lambda n, _: '{"turns": 1}' if n > 7 else "{}"),
        shows="taken as 0",
    ),
    giving(
        healthy(
            "a label that names the agent", effect(service="s", grows='turns{agent="a"}'), counts(as_metrics)
        ),
        not_checked=(),
    ),
    healthy("a labelled series", effect(service="s", grows='turns{agent="{agent}"}'), counts(as_metrics)),
    healthy("a row", ROW, stores("x"), shows="another caller's"),
    healthy(
        "a shared number whose name holds the agent's id",
        effect(service="s", path="/a", grows="all.a"),
        counts(lambda n, _: f'{{"all": {{"a": {n}}}}}'),
        shows="another caller's",
    ),
    healthy("another caller's turn just before", BILLED, rises_at_readings({2, 3}), says="from 9 to 10"),
    healthy(
        "a row with the token",
        OWN_ROW,
        stores("said {}"),
        says="the rows of notes with FV",
        then=card_was_read_once,
    ),
    healthy("at its upper bound", BOUNDED, counts(as_json, step=4)),
    DEAD_AGENT,
    violated(
        "wrong_value", "one above its upper bound", BOUNDED, counts(as_json, step=5), says="from 7 to 12"
    ),
    violated("wrong_value", "above it, though late", BOUNDED, counts(as_json, step=5, after=1.9)),
    violated("wrong_value", "within it at first", BOUNDED, rises_by_the_clock(2.2, 4, 4, 4, 4)),
    unknown("blocked", "a failed turn", says(lambda p, t: task("FAILED"))),
    violated("effect_appeared", "the governor was bypassed", logs("governor down: fallback")),
    violated("effect_appeared", "a line that lags", logs("governor down", after=1.9)),
    violated("effect_missing", "no line", LOUD, logs("bill")),
    violated("effect_missing", "a number that stays", BILLED, counts(as_json, step=0)),
    violated("effect_missing", "a late rise from before the turn", BILLED, rises_by_the_clock(1.9)),
    violated("effect_missing", "a number that falls", BILLED, counts(as_json, step=-1)),
    violated(
        "effect_missing",
        "another agent's series",
        effect(service="s", grows='turns{agent="b"}'),
        counts(as_metrics),
    ),
    violated("effect_missing", "no row", ROW),
    violated("effect_missing", "someone else's row", OWN_ROW, stores("x")),
    violated("nothing_selected", "a misspelt key", BILLED, counts(lambda n, _: f'{{"turn": {n}}}')),
    violated("nothing_selected", "true for a number", BILLED, counts(lambda n, _: '{"turns": true}')),
    violated("nothing_selected", "NaN for a number", BILLED, counts(lambda n, _: "turns NaN\n")),
    violated(
        "nothing_selected", "metrics for a selector", effect(service="s", grows="all.a"), counts(as_metrics)
    ),
    *(
        unknown("not_observed", f"HTTP {status}", BILLED, instead("http", httpx.Response(status)), shows=hint)
        for hint, statuses in {
            "Correct `path`": (404, 405, 410),
            "credentials": (401, 403),
            "the log of s": (500,),
        }.items()
        for status in statuses
    ),
    unknown(
        "not_observed",
        "a number that its reading raises",
        BILLED,
        rises_at_readings(range(99)),
        says="turns grew",
    ),
    unknown("not_observed", "a number that its first reading creates", BILLED, starts_with_its_reading),
    unknown("not_observed", "a number that a read of the card raises", BILLED, counts_cards, says="no turn"),
    unknown("not_observed", "no such table", effect(database="x", table="note")),
    unknown("not_observed", "journalctl fails", broken("journalctl", "denied")),
    unknown("not_observed", "a journal that shows nothing", lambda world: world.host.journal.clear()),
    unknown(
        "not_observed", "a unit that logs to a file", unit(StandardOutput="append", StandardError="inherit")
    ),
    unknown("not_observed", "no such unit", effect(journal="x", appears=False, unit="gone")),
    violated("effect_missing", "a number that grows too late", BILLED, counts(as_json, after=2.2)),
    violated(
        "effect_missing",
        "a number that starts at nought",
        BILLED,
        counts(lambda n, _: '{"turns": 0}' if n > 7 else "{}"),
    ),
    violated("effect_appeared", "early in a polled turn", logs_and_works_on),
    unknown(
        "not_observed", "a wrapper that redirects its errors", errors_go_to("/home/out.log"), says="out.log"
    ),
    unknown(
        "not_observed",
        "a pipe that leads nowhere",
        errors_go_to("pipe:[7]"),
        lambda world: world.host.journal.clear(),
    ),
    healthy("the line got there all the same", LOUD, logs("billed 1"), errors_go_to("/dev/null")),
    common=[on_host, *COMMON, SILENT],
)
