"""What a witness saw of one hand-over."""

from dataclasses import dataclass
from enum import Enum, auto

from fleetvet import Verdict


class Seen(Enum):
    DONE = auto()  # the call arrived, and the work ended well
    FAILED = auto()  # it arrived, and the work failed
    REFUSED = auto()  # it arrived, and no work began
    RUNNING = auto()  # it arrived, and the work outlasted the turn
    ANSWERED = auto()  # it arrived, and how the work ended is not known
    ABSENT = auto()  # a witness that sees every call saw none arrive
    NOTHING = auto()  # the witness cannot say


@dataclass(frozen=True)
class Sighting:
    what: Seen
    detail: str
    hint: str = ""
    may_hide_failure: bool = False  # the callee has a list, in which a failed task could have gone unseen
    blocked: Verdict | None = None  # if the witness could not look because a target is down
    untried: tuple[str, ...] = ()

    @property
    def has_arrived(self) -> bool:
        return self.what not in (Seen.ABSENT, Seen.NOTHING)
