"""What `init` and `audit` tell the user: what was found, and what is left to decide."""

import re
import shlex

from fleetvet.common.text import shortened
from fleetvet.discover.drafts import Survey
from fleetvet.registry import RegistryError
from fleetvet.report.words import listed

ELSEWHERE = """\
Say where the fleet is:
  --ports LOW-HIGH          for agents that are plain processes, with --address for another machine
  --compose [PROJECT]       for a Compose project
  --kubernetes [NAMESPACE]  for a namespace of a cluster"""
_MAX_DECISIONS = 8


def nothing_found(tried: list[str]) -> RegistryError:
    error = RegistryError("found no agent. Tried:")
    for line in (*(f"  {each}" for each in tried), *ELSEWHERE.splitlines()):
        error.add_note(line)
    return error


def summary(survey: Survey, text: str, path: str) -> str:
    """`text` is the registry that was written to `path`."""
    agents, flagged = len(survey.agents), len(re.findall(r"^ *# CHECK ", text, re.MULTILINE))
    lines = [f"Also tried {each}" for each in survey.tried]
    lines.append(
        f"Wrote {path}. Agents: {agents}. Services: {len(survey.seen) - agents}. Marked CHECK: {flagged}."
    )
    return "\n".join(lines if agents else [*lines, f"No agent answered. {ELSEWHERE}"])


def next_steps(text: str, path: str) -> str:
    """The decisions that the registry marks and the hand-overs that it offers, by line, and then the command to run."""
    marked, target = dict[str, list[tuple[int, str]]](), ""
    facts, hand_overs = dict[str, int](), list[tuple[str, str, int]]()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.startswith("    "):
            target = line.removeprefix("  - id: ") if line.startswith("  - id: ") else ""
        if line.lstrip().startswith("# CHECK "):
            marked.setdefault(line.partition("# CHECK ")[2], []).append((number, target))
        elif line.startswith("    #   - {id: fact,"):
            facts[target] = number
        elif line.startswith("    #   - {id: session,"):
            marked.setdefault("its hand-overs need a session, so remove this `#` too", []).append(
                (number, target)
            )
        elif offer := re.match(r"    #   - \{id: via-([\w-]+)", line):
            hand_overs.append((target, offer[1], number))
    decisions = []
    for question, places in marked.items():
        ids = listed([id for _, id in places if id], 4)
        decisions.append(f"line {places[0][0]}{f' ({ids})' if ids else ''}: {shortened(question, 260)}")
    if more := decisions[_MAX_DECISIONS:]:
        decisions[_MAX_DECISIONS:] = [f"and {len(more)} more, each marked CHECK"]
    for caller, callee, number in hand_overs[:_MAX_DECISIONS]:
        decisions.append(
            f"lines {facts[callee]} and {number}: nothing proves that {caller} hands over to {callee}"
        )
    if unlisted := hand_overs[_MAX_DECISIONS:]:
        decisions.append(f"and {len(unlisted)} more hand-overs, each offered with `via`")
    if hand_overs:
        decisions.append(
            "To prove one, remove the `#` of both lines, and match a value that only the callee knows."
        )
    heading = f"Left to decide, in {path}:" if decisions else f"Nothing in {path} is left to decide."
    command = f"Next: fleetvet run --registry={shlex.quote(path)}"
    return "\n".join([heading, *(f"  {each}" for each in decisions), command])
