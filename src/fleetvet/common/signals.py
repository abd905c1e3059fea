"""The signals that end a run, and holding them back until something can end it in order."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Held:
    """A handler that only notes the signal, for whichever handler replaces it."""

    has_come = False

    def __call__(self, *_: object) -> None:
        self.has_come = True


def stops() -> list[signal.Signals]:
    """Under nohup, a hang-up stays ignored."""
    return [each for each in STOPS if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN]


@contextmanager
def held_back() -> Iterator[None]:
    held = Held()
    with ExitStack() as undo:
        for number in stops():
            undo.callback(signal.signal, number, signal.signal(number, held))
        yield
