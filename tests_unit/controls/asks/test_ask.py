import httpx

from fleetvet.testing import DEAD_AGENT, agent, declare, healthy, instead, replies, says, violated
from fleetvet.testing.replies import direct, rpc_error, task
from tests_unit.controls.asking.conversations import CONVERSATIONS, ONLY_WHAT_IS_NEW
from tests_unit.controls.asking.effects import EFFECTS
from tests_unit.controls.asking.parts import CONTENT
from tests_unit.controls.asking.traces import SUMMARIES
from tests_unit.controls.calls import asks
from tests_unit.controls.facts import ASK_ROWS
from tests_unit.controls.plants import giving, table, with_findings
from tests_unit.controls.turns import edits, turns, was_cancelled
from tests_unit.controls.via.by_fact import BY_FACT
from tests_unit.controls.via.by_tasks import BY_TASKS
from tests_unit.controls.via.by_trace import BY_TRACE


def data(*parts):
    return says(lambda p, t: task(artifact=[{"data": part} for part in parts]))


test_controls = table(
    "ask",
    giving(healthy("the text", then=turns(1)), seconds=lambda seconds: 0.4 <= seconds["latency"] < 0.5),
    healthy(
        "the token in the expectation",
        asks(text={"matches": r"^\d+ of {token}$"}),
        says(lambda p, t: direct(f"3 of {t}")),
    ),
    healthy("one data part of two", asks(json={"count": {"min": 1}}), data({"count": 3}, {"unit": "box"})),
    healthy("a short prompt that is its own answer", asks("ping", text="ping"), says("ping")),
    healthy(
        "an error that is asked for",
        asks(text={"contains": "Error: no such item"}),
        says("Error: no such item"),
    ),
    healthy("a declared refusal", asks(state="rejected"), says(lambda p, t: task("REJECTED"))),
    healthy(
        "a question back",
        asks(state="input_required"),
        says(lambda p, t: task("INPUT_REQUIRED", status="Which?")),
        then=was_cancelled,
    ),
    healthy("longer than `timeout`, as declared", asks(within="3s"), agent(seconds=2.9)),
    DEAD_AGENT,
    violated("wrong_text", "one letter off", says("3 in stick"), says="wrong_text: the text does not meet"),
    violated(
        "wrong_text",
        "what it must not say",
        asks(text={"not": {"contains": "no tool"}}),
        says("I have no tool."),
    ),
    violated(
        "wrong_text",
        "the question, repeated",
        asks("Is it in stock?", text={"contains": "in stock"}),
        says("You said: Is it in stock?"),
        says='"You said: Is it in stock?" repeats the question',
    ),
    violated("wrong_text", "only in its reasoning", says("<think>in stock</think>No.")),
    violated("wrong_value", "zero", asks(json={"count": {"min": 1}}), data({"count": 0})),
    violated("nothing_selected", "text for data", asks(json={"count": 1})),
    healthy(
        "a value recorded from a data part, and one from the task",
        asks(json={"count": 3}, record={"model": "by.model", "state": "status.state"}),
        data({"by": {"model": "m-1"}}, {"count": 3}),
        says="recorded model: m-1; recorded state: TASK_STATE_COMPLETED",
    ),
    giving(
        healthy(
            "values recorded from the last data part that has them",
            asks(record={"model": "model", "cost": "cost"}),
            data({"model": 1, "cost": "none"}, {"model": "m-2", "cost": {"out": 2, "in": 1}}),
        ),
        facts={"recorded model": "m-2", "recorded cost": '{"in": 1, "out": 2}'},
    ),
    violated(
        "nothing_selected",
        "nothing to record",
        asks(record={"model": "metadata.model"}),
        data({"count": 3}),
        says='nothing in {"count": 3}',
    ),
    violated("wrong_state", "it complied", asks(state="rejected")),
    violated("too_slow", "just too late", asks(within="390ms")),
    violated(
        "provider_error",
        "an error meets a negation",
        asks(text={"not": {"contains": "x"}}),
        says("Error code: 401"),
    ),
    violated("no_answer", "nothing", says(lambda p, t: task())),
    violated("malformed_reply", "no id", asks(), edits(lambda task: task.pop("id"))),
    *(
        violated(reason, state, says(lambda p, t, state=state: task(state, status="in stock")))
        for reason, state in {
            "task_failed": "FAILED",
            "task_rejected": "REJECTED",
            "task_canceled": "CANCELED",
            "input_required": "INPUT_REQUIRED",
            "auth_required": "AUTH_REQUIRED",
        }.items()
    ),
    violated("deadline_exceeded", "a hang", instead("send", replies.hang)),
    violated("connection_failed", "a reset", instead("send", replies.reset)),
    violated("reply_too_large", "a flood", instead("send", replies.flood)),
    violated("http_error", "500", instead("send", httpx.Response(500))),
    violated("rpc_error", "an exception", instead("send", rpc_error(-32603))),
    violated("deadline_exceeded", "past a short `timeout`", declare(timeout="500ms"), agent(seconds=0.6)),
    healthy(
        "a failure that is asked for",
        asks(state="failed"),
        says(lambda p, t: task("FAILED", status="Error: no")),
    ),
    violated(
        "provider_error",
        "an error, for a question back",
        asks(state="input_required"),
        says(lambda p, t: task("INPUT_REQUIRED", status="Error code: 429")),
    ),
    healthy("two words that are their own answer", asks("all well", text="all well"), says("all well")),
    violated(
        "wrong_text",
        "three words that come back",
        asks("is all well", text={"contains": "well"}),
        says("is all well"),
    ),
    violated(
        "wrong_value",
        "the last data part is reported",
        asks(json={"count": 3}),
        data({"unit": "box"}, {"count": 2}),
    ),
    *BY_TASKS,
    *BY_TRACE,
    *BY_FACT,
    *ASK_ROWS,
    *SUMMARIES,
    *EFFECTS,
    *CONTENT,
    *CONVERSATIONS,
    *ONLY_WHAT_IS_NEW,
    with_findings(
        "wrong_text nothing_selected too_slow",
        "wrong words, no data, and late",
        asks(text="yes", json={"count": 1}, within="390ms"),
    ),
    *(
        healthy(
            f"the expected fact after everyday words: {words}",
            asks(text={"contains": "30 days"}),
            says(f"{words} You have 30 days."),
        )
        for words in (
            "Something went wrong with your order?",
            "Sorry, an error occurred in your invoice.",
            "Invalid API keys are deleted.",
        )
    ),
    violated(
        "provider_error",
        "the expected fact in a program's error",
        asks(text={"contains": "30 days"}),
        says("Error code: 402 - unpaid for 30 days"),
    ),
    violated(
        "provider_error",
        "everyday words without the expected fact",
        asks(text={"contains": "30 days"}),
        says("Something went wrong."),
    ),
    violated(
        "provider_error",
        "everyday words with a word of the question",
        asks("Is shipping free?", text={"contains": "shipping"}),
        says("Something went wrong in shipping."),
    ),
    *(
        violated("provider_error", f"a stock error: {words}", asks(), says(words))
        for words in (
            "Internal Server Error",
            "API key not valid. Please pass a valid API key.",
            "This model's maximum context length is 8192 tokens.",
            "Failed to connect to Ollama.",
            "All connection attempts failed",
            "Agent stopped due to iteration limit or time limit.",
            "<coroutine object Agent.run at 0x7f3a>",
        )
    ),
    common=[asks(text={"contains": "in stock"}), says("3 in stock")],
)
