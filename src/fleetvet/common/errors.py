"""The errors that fleetvet expects, and reports without a traceback."""


class InputError(Exception):
    """A file or an argument cannot be used. The message names it, and gives the cause."""


class NotObserved(Exception):
    """fleetvet itself could not look, so nothing is known of the target. The message says why."""
