"""The errors that fleetvet expects, and reports without a traceback."""

import errno

_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class InputError(Exception):
    """A file or an argument cannot be used. The message names it, and gives the cause."""


class NotObserved(Exception):
    """fleetvet itself could not look, so nothing is known of the target. The message says why."""


class Throttled(NotObserved):
    """A rate limit refused a message, which may be sent again after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def causes(error: BaseException) -> list[BaseException]:
    """The error, and all that led to it."""
    chain = [error]
    for each in chain:
        behind = [each.__cause__ or each.__context__, *getattr(each, "exceptions", ())]
        chain += (cause for cause in behind if cause and cause not in chain)
    return chain


def raise_if_exhausted(error: BaseException) -> None:
    """Running out of descriptors or memory here says nothing of the target."""
    for cause in causes(error):
        if isinstance(cause, OSError) and cause.errno in _EXHAUSTED:
            advice = "raise `ulimit -n`, or lower --concurrency"
            raise NotObserved(f"this machine ran out of resources ({cause.strerror}): {advice}") from None
