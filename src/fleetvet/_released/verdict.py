"""`fleetvet.verdict`."""

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote, span  # noqa: F401
from fleetvet.engine.verdict import *  # noqa: F403


def not_observed(why: str) -> NotObserved:
    return NotObserved(why)
