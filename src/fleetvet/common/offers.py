"""What a card offers to callers, as facts of a run: its skills, modes, capabilities and interfaces.

Each is a fact of its own, so that no list is cut short. Saved runs hold their names, so those must stay as they are.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

OFFERED = "offered"
_MODE = re.compile(r"(input|output) mode (\S*)(?: of (skill .*))?")


def of_card(card: dict[str, Any], interfaces: Iterable[tuple[str, str]]) -> dict[str, str]:
    """`interfaces` are bindings with their versions. An address is left out, since callers take it from the card."""
    names = [f"interface {binding} {'.'.join(version.split('.')[:2])}" for binding, version in interfaces]
    capabilities = card["capabilities"] if isinstance(card.get("capabilities"), dict) else {}
    names += (f"capability {name}" for name, is_on in capabilities.items() if is_on is True)
    if card.get("supportsAuthenticatedExtendedCard") is True:  # its name in A2A 0.3
        names.append("capability extendedAgentCard")
    names += (f"extension {each.get('uri')}" for each in _listed(capabilities.get("extensions"), dict))
    names += _modes(card.get("defaultInputModes"), card.get("defaultOutputModes"))
    for skill in _listed(card.get("skills"), dict):
        names.append(name := f"skill {skill.get('id') or skill.get('name')}")
        names += (f"{mode} of {name}" for mode in _modes(skill.get("inputModes"), skill.get("outputModes")))
    return dict.fromkeys(sorted(names), OFFERED)


def input_modes(card: dict[str, Any]) -> set[str]:
    """Those of the card and of all its skills."""
    found = filter(None, map(_MODE.fullmatch, of_card(card, ())))
    return {mode[2] for mode in found if mode[1] == "input"}


def among(facts: Mapping[str, str]) -> set[str]:
    return {name for name, value in facts.items() if value == OFFERED}


def interfaces(facts: Mapping[str, str]) -> list[str]:
    """Each as its binding and version."""
    return [name.removeprefix("interface ") for name in among(facts) if name.startswith("interface ")]


def lost(old: set[str], new: set[str]) -> list[str]:
    """What callers could rely on before, and no longer can. A skill with no modes of its own has the card's."""
    gone = {name for name in old - new if not _MODE.fullmatch(name)}
    before, after = _modes_by_owner(old), _modes_by_owner(new)
    for direction in ("input", "output"):
        defaults, new_defaults = (modes.get((direction, ""), set()) for modes in (before, after))
        gone |= {f"{direction} mode {mode}" for mode in _uncovered(defaults, new_defaults)}
        for skill in (name for name in old & new if name.startswith("skill ")):
            was, now = before.get((direction, skill)), after.get((direction, skill))
            if was or now:
                modes = _uncovered(was or defaults, now or new_defaults)
                gone |= {f"{direction} mode {mode} of {skill}" for mode in modes}
    return sorted(gone)


def _listed(value: Any, kind: type) -> list[Any]:
    return [each for each in value if isinstance(each, kind)] if isinstance(value, list) else []


def _modes(inputs: Any, outputs: Any) -> Iterator[str]:
    """Media types, without case or parameters. Many cards write `text` for text/plain."""
    for direction, modes in (("input", inputs), ("output", outputs)):
        for mode in _listed(modes, str):
            media = "".join(mode.partition(";")[0].lower().split())
            yield f"{direction} mode {'text/plain' if media == 'text' else media}"


def _modes_by_owner(names: set[str]) -> dict[tuple[str, str], set[str]]:
    found: dict[tuple[str, str], set[str]] = {}
    for mode in filter(None, map(_MODE.fullmatch, names)):
        found.setdefault((mode[1], mode[3] or ""), set()).add(mode[2])
    return found


def _uncovered(old: set[str], new: set[str]) -> set[str]:
    return {mode for mode in old if not new & {mode, f"{mode.partition('/')[0]}/*", "*/*"}}
