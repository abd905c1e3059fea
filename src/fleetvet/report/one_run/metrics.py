"""A run as a Prometheus textfile."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from fleetvet.report.many_runs.sightings import misses_and_tries
from fleetvet.report.one_run import usage
from fleetvet.report.result import Run

_MEASURES = {
    "turn": "How long the echo turn took.",
    "stall": "The worst stall seen during the echo turn.",
    "latency": "How long a declared request or tool call took.",
    "certificate": "How long it is until the first certificate of the chain ends.",
}


def textfile(run: Run) -> bytes:
    metrics = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"fleetvet_{name}", meaning, labels, registry=metrics)

    gauge("run_timestamp_seconds", "When the run finished.").set(run.finished.timestamp())
    gauge("run_duration_seconds", "How long the run took.").set((run.finished - run.started).total_seconds())
    gauge("run_success", "1 if the run exited with 0.").set(run.exit_code == 0)
    gauge("run_turns", "The turns that the run spent.").set(run.turns)
    gauge("run_cases_left_out", "The cases that the run did not select or reach.").set(run.left_out)
    red = gauge(
        "case_red", "1 if the case is violated or could not be told, and not waived.", "invariant", "target"
    )
    verdict = gauge(
        "case_verdict", "The case's verdict, as labels.", "invariant", "target", "status", "reason"
    )
    tries = gauge("case_tries", "The turns that the case was judged on.", "invariant", "target")
    misses = gauge("case_misses", "Those of them that missed, even if the case holds.", "invariant", "target")
    measures = {
        name: gauge(f"{name}_seconds", meaning, "invariant", "target") for name, meaning in _MEASURES.items()
    }
    used = gauge(
        "headroom_used", "How much of a resource is in use. Sizes are in bytes.", "target", "resource"
    )
    limit = gauge("headroom_limit", "The limit that this use is nearest to.", "target", "resource")
    of_turn = ("invariant", "target", "step")
    counts = {
        "model_calls": gauge("turn_model_calls", "The model calls in the turn's trace.", *of_turn),
        "tokens": gauge("turn_tokens", "The tokens of those calls.", *of_turn),
    }
    served = gauge("turn_model", "1 for each model that served the turn.", *of_turn, "model")
    for result in run.results:
        for each in usage.of(result.facts):
            if each.kind in counts and each.value.isdecimal():  # it may hold a masked secret
                counts[each.kind].labels(result.invariant, result.target, each.step).set(int(each.value))
            elif each.kind == "models":
                for model in each.value.split(", "):
                    served.labels(result.invariant, result.target, each.step, model).set(1)
        for resource, (amount, most) in result.gauges.items():
            used.labels(result.target, resource).set(amount)
            limit.labels(result.target, resource).set(most)
        red.labels(result.invariant, result.target).set(result.status.is_red)
        verdict.labels(result.invariant, result.target, result.status, result.reason).set(1)
        if result.tries:
            missed, tried = misses_and_tries(result)
            tries.labels(result.invariant, result.target).set(tried)
            misses.labels(result.invariant, result.target).set(missed)
        for name in measures.keys() & result.seconds.keys():
            measures[name].labels(result.invariant, result.target).set(result.seconds[name])
    return generate_latest(metrics)
