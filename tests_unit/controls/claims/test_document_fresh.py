import datetime

from fleetvet.testing import healthy, violated
from tests_unit.controls.plants import NO_SSH, claim, file, table


def stamped(days, text="status: verified {}"):
    day = datetime.datetime.now(datetime.UTC).date() - datetime.timedelta(days)
    return file("doc.md", text.format(day))


test_controls = table(
    "document_fresh",
    healthy("a recent stamp", lambda world: stamped(4)(world), says="only this stamp was read"),
    healthy("with Markdown around it", lambda world: stamped(0, "\ufeff**Verified:** {}\r\n")(world)),
    NO_SSH,
    violated("document_missing", "no such file"),
    violated("stale_document", "one day too old", stamped(6)),
    violated("stale_document", "a newer note further down", stamped(0, "verified 2020-01-01\nverified {}")),
    healthy("with who did it", lambda world: stamped(0, "verified by ops on {}")(world)),
    violated("no_stamp", "not yet", stamped(0, "Not yet verified: {}")),
    violated("no_stamp", "unverified", stamped(0, "unverified {}")),
    violated("no_stamp", "no such day", file("doc.md", "verified 2026-13-45")),
    violated("no_stamp", "a date in the future", stamped(-3)),
    healthy("just old enough", lambda world: stamped(5)(world)),
    violated("stale_document", "one second too old", stamped(5), claim("documents", max_age="431999s")),
    healthy("tomorrow, as in another time zone", stamped(-1)),
    violated("no_stamp", "the day after", lambda world: stamped(-2)(world)),
    common=[claim("documents", path="~/doc.md", max_age="5d")],
)
